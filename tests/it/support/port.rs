use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};

/// For a server that cannot be told to use port 0. It lies below those that the kernel hands out, so that no other
/// socket takes it while its server starts or restarts.
pub fn free_port() -> u16 {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    let next = || (10_000 + (std::process::id() % 20 * 1000 + GIVEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
