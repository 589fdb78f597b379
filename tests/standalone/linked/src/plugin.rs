//! A library with the profiler inside it.

mod work;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

#[unsafe(no_mangle)]
extern "C" fn work() {
    work::on_this_thread();
}

#[unsafe(no_mangle)]
extern "C" fn is_installed() -> bool {
    heapsift::is_enabled()
}
