#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod static_glibc;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Decided here, since a static build gives its flag to this crate alone.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        static_glibc::prepare();
    }
    understudy::main()
}
