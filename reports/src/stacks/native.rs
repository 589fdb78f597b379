//! Recognises the runtimes of C and C++.

use heapsift_profile::Module;

/// The starts of the file names of the C runtime's libraries.
const C_LIBRARIES: &[&str] = &[
    "libc.",
    "libc-",
    "ld-",
    "libpthread",
    "libsystem_",
    "dyld",
    "ntdll",
    "kernel32",
];

/// The same for the C++ standard library.
const CPP_LIBRARIES: &[&str] = &["libstdc++", "libc++", "msvcp"];

/// The starts of the names in its namespaces, demangled and not. `St` stands for `std::`, and `Sa`
/// to `Ss` for its allocator, strings and streams.
const CPP_NAMES: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "__cxxabiv1::",
    "_ZSt",
    "_ZNS",
    "_ZNKS",
    "_ZN9__gnu_cxx",
    "_ZNK9__gnu_cxx",
    "operator new",
    "_Znw",
    "_Zna",
];

/// The functions that start a process or a thread.
const ENTRY_POINTS: &[&str] = &[
    "main",
    "start",
    "start_thread",
    "clone",
    "clone3",
    "RtlUserThreadStart",
    "BaseThreadInitThunk",
];

/// Whether it is the C library, the loader or the C++ standard library, whose frames are hidden.
pub(super) fn is_language_runtime(module: &Module) -> bool {
    let name = file_name(&module.path);
    is_one_of(C_LIBRARIES, name) || is_one_of(CPP_LIBRARIES, name)
}

/// `module` is a file name.
pub(super) fn is_c_runtime(function: &str, module: &str) -> bool {
    function.starts_with('_') && !function.starts_with("_Z")
        || function.starts_with("libc_start_main")
        || ENTRY_POINTS.contains(&function)
        || is_one_of(C_LIBRARIES, module)
}

/// For a function that is not Rust's. Templates are compiled into the module that uses them.
pub(super) fn is_cpp_library(function: &str, file: &str, module: &str) -> bool {
    CPP_NAMES.iter().any(|start| function.starts_with(start))
        || file.contains("/include/c++/")
        || is_one_of(CPP_LIBRARIES, module)
}

/// Whether a path is that of a source file in C or C++.
pub(super) fn is_source(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    matches!(extension, "c" | "h" | "cc" | "hh" | "cpp" | "hpp" | "cxx")
}

fn is_one_of(libraries: &[&str], module: &str) -> bool {
    let module = module.to_ascii_lowercase();
    libraries.iter().any(|start| module.starts_with(start))
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
