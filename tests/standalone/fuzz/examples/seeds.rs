//! Writes each target's first inputs, into its own folder under the given one.

#![allow(dead_code, reason = "the seeds use a part of each file")]

#[path = "../../../../allocator/src/unwind/linux/cfi/assembler.rs"]
mod assembler;
#[path = "../../../../reports/tests/reports/builder.rs"]
mod builder;

use std::path::PathBuf;
use std::{env, fs, io};

use heapsift_profile::{Format, Span};

/// x86-64's instructions for a plain frame, one with an early return, a realigned one and the last.
fn tables() -> Vec<Vec<u8>> {
    const ENTRY: &[u8] = &[0x0c, 7, 8, 0x90, 1];
    const BODIES: [&[u8]; 4] = [
        &[0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6],
        &[
            0x41, 0x0e, 16, 0x86, 2, 0x44, 0x0a, 0x0e, 8, 0xc6, 0x41, 0x0b,
        ],
        &[0x41, 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0],
        &[0x07, 16],
    ];
    let offset = (assembler::FUNCTION as u16 + 16).to_le_bytes();
    let input = |flags, body| [&offset[..], &assembler::assemble(flags, ENTRY, body)].concat();
    let with_flags = |flags| BODIES.map(|body| input(flags, body));
    ["", "S", "BG"].map(with_flags).concat()
}

/// Rules that save the frame pointer or use it, and then walks from several depths.
fn stacks() -> Vec<Vec<u8>> {
    let rules = [[0; 4], [8, 1, 0, 0xff], [9, 1, 0, 0xff], [0; 4]].repeat(2);
    let walks = |depths: [u8; 3]| depths.map(|depth| [3, 0, 1, depth, 0]);
    let input = |depths| [rules.as_flattened(), walks(depths).as_flattened()].concat();
    vec![input([120, 100, 110]), input([0, 130, 200])]
}

fn profiles() -> Vec<Vec<u8>> {
    let mut brief = builder::ordinary();
    builder::add_holding(&mut brief);
    brief.timeline.truncate(4);
    for site in brief.heaps.rust_mut() {
        *site = builder::holding(Span::levels(&site.spans, 4), site.clone());
    }
    let written = |profile| builder::written(&profile, Format::Json).into_bytes();
    let promised = include_bytes!("../../../promises/version-1.json");
    vec![
        written(brief),
        written(builder::ordinary()),
        promised.to_vec(),
    ]
}

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).expect("which folder?"));
    for (target, seeds) in [
        ("cfi", tables()),
        ("walk", stacks()),
        ("profile", profiles()),
    ] {
        fs::create_dir_all(root.join(target))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(root.join(target).join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}
