//! jemalloc's own statistics, in a build that has them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    #[cfg_attr(not(feature = "jemalloc-for-c"), link_name = "_rjem_mallctl")]
    fn mallctl(name: *const c_char, old: *mut c_void, length: *mut usize, new: *mut c_void, new_length: usize) -> c_int;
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
