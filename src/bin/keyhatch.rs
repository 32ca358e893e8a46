//! The entry point of the `keyhatch` program.

/// jemalloc reuses the most recently freed memory first, which is still in the processor's caches.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    keyhatch::main()
}
