//! Leaks 20 MB through C++'s `new`, in a static library.

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

#[link(name = "cache", kind = "static")]
#[link(name = "stdc++")]
unsafe extern "C" {
    safe fn cache_remember(bytes: usize);
}

#[inline(never)]
fn serve() {
    (0..50).for_each(|_| cache_remember(1000));
    std::thread::sleep(std::time::Duration::from_millis(1));
}

fn main() {
    (0..400).for_each(|_| serve());
}
