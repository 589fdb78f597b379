//! jemalloc's own statistics, in a build that has them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    #[cfg_attr(not(feature = "jemalloc-for-c"), link_name = "_rjem_mallctl")]
    fn mallctl(
        name: *const c_char,
        old: *mut c_void,
        length: *mut usize,
        new: *mut c_void,
        new_length: usize,
    ) -> c_int;
}

/// Its allocated bytes, its active bytes and its dirty bytes, with a space between them.
pub(crate) fn statistics() -> String {
    let read = |name: &CStr| {
        let (mut value, mut length) = (0_usize, size_of::<usize>());
        // SAFETY: the name is a C string, and its value is a `size_t`.
        let code = unsafe {
            mallctl(
                name.as_ptr(),
                (&raw mut value).cast(),
                &mut length,
                null_mut(),
                0,
            )
        };
        assert_eq!(code, 0, "{name:?}");
        value
    };
    let mut epoch = 1_u64;
    // SAFETY: the name is a C string, and its value has 8 bytes.
    unsafe {
        mallctl(
            c"epoch".as_ptr(),
            null_mut(),
            null_mut(),
            (&raw mut epoch).cast(),
            8,
        )
    };
    // Arena 4096 stands for all of them.
    let dirty = read(c"stats.arenas.4096.pdirty") * read(c"arenas.page");
    format!(
        "{} {} {dirty}",
        read(c"stats.allocated"),
        read(c"stats.active")
    )
}

/// The same, but it purges the dirty pages, and gives by how many bytes that has lowered RSS.
#[allow(dead_code, reason = "only the trials use it")]
pub(crate) fn purge() -> String {
    let rss = || {
        let text = std::fs::read_to_string("/proc/self/status").unwrap();
        let kib = text
            .split("VmRSS:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next();
        kib.unwrap().parse::<u64>().unwrap() << 10
    };
    let (figures, before) = (statistics(), rss());
    // SAFETY: the name is a C string, and it takes no value.
    unsafe {
        mallctl(
            c"arena.4096.purge".as_ptr(),
            null_mut(),
            null_mut(),
            null_mut(),
            0,
        )
    };
    format!(
        "{} {}",
        figures.rsplit_once(' ').unwrap().0,
        before.saturating_sub(rss())
    )
}
