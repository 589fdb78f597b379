//! Where each thread has the executable's thread-locals.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// Their distance from a thread's descriptor, which is the same for every thread, and their size.
static PLACE: OnceLock<(u64, u64)> = OnceLock::new();

fn own_descriptor() -> u64 {
    // SAFETY: it takes nothing.
    unsafe { libc::pthread_self() as usize as u64 }
}

/// It takes the loader's lock, so call it at start-up.
pub(crate) fn find() {
    unsafe extern "C" fn visit(module: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, which has that many headers.
        let (start, headers) = unsafe {
            let module = &*module;
            (
                module.dlpi_tls_data.addr() as u64,
                std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()),
            )
        };
        if let Some(header) = headers
            .iter()
            .find(|it| it.p_type == libc::PT_TLS && start != 0)
        {
            _ = PLACE.set((start.wrapping_sub(own_descriptor()), header.p_memsz as _));
        }
        // The first module is the executable.
        1
    }
    // Only glibc's threads can be found again in a report.
    if cfg!(target_env = "gnu") {
        // SAFETY: `visit` takes no data.
        unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::null_mut()) };
    }
}

/// Their distance from any address in a thread's descriptor, given that of this thread; and their size.
pub(super) fn relative_to(own_address: u64) -> Option<(u64, u64)> {
    let &(distance, size) = PLACE.get()?;
    Some((
        distance
            .wrapping_add(own_descriptor())
            .wrapping_sub(own_address),
        size,
    ))
}
