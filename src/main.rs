#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod static_glibc;

#[cfg(debug_assertions)]
mod allocations;

#[cfg(debug_assertions)]
#[global_allocator]
static ALLOCATOR: allocations::Counting = allocations::Counting;

#[cfg(not(debug_assertions))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Decided here, since a static build gives its flag to this crate alone.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        static_glibc::prepare();
    }
    // What a burst of work has freed goes back to the system after this many milliseconds, not after seconds.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 20);
    #[cfg(debug_assertions)]
    allocations::publish();
    understudy::main()
}
