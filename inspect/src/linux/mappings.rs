//! The process's mappings.
//!
//! `smaps` would give each one's RSS too. But the kernel locks a mapping while it adds that up, for
//! over 10 ms a GiB, and the program's `malloc` waits if it needs to grow it.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::process::{Backing, Mapping};

/// The accessible mappings, in order of address.
pub(super) fn mappings(maps: &File) -> Option<Vec<Mapping>> {
    parse(BufReader::new(maps))
}

fn parse(mut text: impl BufRead) -> Option<Vec<Mapping>> {
    let (mut mappings, mut line, mut guard_end) = (Vec::<Mapping>::new(), Vec::new(), 0);
    while text.read_until(b'\n', &mut line).ok()? > 0 {
        // The fields are `start-end perms offset device inode path`.
        let mut fields = line.trim_ascii_end().splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let address = |hex| u64::from_str_radix(hex, 16).ok();
        let range = address(start)?..address(end)?;
        let permissions = fields.next()?;
        if permissions.starts_with(b"---") {
            guard_end = range.end;
        // A mapping that changes while the file is read may be listed twice.
        } else if mappings
            .last()
            .is_none_or(|last| last.range.end <= range.start)
        {
            let path = fields.nth(3).unwrap_or_default().trim_ascii_start();
            mappings.push(Mapping {
                is_guarded: range.start == guard_end,
                is_writable: permissions.starts_with(b"rw"),
                is_own_copy: permissions.ends_with(b"p"),
                is_device: path.starts_with(b"/dev/")
                    && !path.starts_with(b"/dev/shm/")
                    && backing(path) == Backing::File,
                backing: backing(path),
                range,
            });
        }
        line.clear();
    }
    Some(mappings)
}

fn backing(path: &[u8]) -> Backing {
    match path {
        b"[heap]" => Backing::Break,
        b"[stack]" => Backing::MainStack,
        b"/dev/zero (deleted)" => Backing::Shared,
        _ if path.starts_with(b"[anon_shmem:") => Backing::Shared,
        _ if path.is_empty() || path.starts_with(b"[anon:") => Backing::Private,
        _ => Backing::File,
    }
}

#[test]
fn a_path_may_be_any_bytes_and_a_stack_lies_above_its_guard() {
    let text = b"1000-2000 r-xp 00000000 fe:00 7    /a b/\xff [heap]\n\
        a000-b000 ---p 00000000 00:00 0 \n\
        b000-f000 rw-p 00000000 00:00 0 \n\
        b000-10000 rw-p 00000000 00:00 0 \n\
        10000-14000 rw-p 00000000 00:00 0    [anon:pool]\n";
    let mappings = parse(&text[..]).unwrap();
    assert_eq!(
        Vec::from_iter(mappings.iter().map(|it| (
            it.range.end,
            it.backing,
            it.is_guarded,
            it.is_writable
        ))),
        [
            (0x2000, Backing::File, false, false),
            (0xf000, Backing::Private, true, true),
            (0x14000, Backing::Private, false, true)
        ]
    );
}
