//! A library with the profiler inside it.

mod work;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

#[unsafe(no_mangle)]
extern "C" fn work() {
    work::on_this_thread();
}
