//! A TCP proxy between one replica and the database, into which a test injects faults.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

#[derive(Default)]
pub struct Relay {
    pub port: u16,
    /// Connections stay open, and nothing passes.
    pub is_stalled: AtomicBool,
    /// The next commit is made, and its answer is lost.
    pub lose_commit: AtomicBool,
    /// It stalls in place of passing the next commit on, and so with the write lock held.
    pub stall_commit: AtomicBool,
}

impl Relay {
    pub fn start(database_port: u16) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Arc::new(Self { port: listener.local_addr().unwrap().port(), ..Self::default() });
        let shared = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", database_port)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (relay, from, to) = (shared.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || relay.pass(from, to));
                }
            }
        });
        relay
    }

    fn pass(&self, mut from: TcpStream, mut to: TcpStream) {
        to.set_nodelay(true).unwrap();
        let mut piece = [0; 16384];
        while let Ok(length @ 1..) = from.read(&mut piece) {
            let is_commit = piece[..length].starts_with(b"Q\0\0\0\x0bCOMMIT");
            if is_commit && self.lose_commit.swap(false, SeqCst) {
                from.shutdown(Shutdown::Both).ok();
            }
            if is_commit && self.stall_commit.swap(false, SeqCst) {
                self.is_stalled.store(true, SeqCst);
            }
            while self.is_stalled.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(10));
            }
            if to.write_all(&piece[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    }
}
