//! Compiles a static library in C++.

fn main() {
    println!("cargo::rerun-if-changed=src/cache.cpp");
    cc::Build::new()
        .cpp(true)
        .file("src/cache.cpp")
        .flag("-Wpedantic")
        .warnings_into_errors(true)
        .compile("cache");
}
