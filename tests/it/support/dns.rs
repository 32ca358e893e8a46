//! A DNS server that records its queries.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Default)]
struct Zone {
    records: HashMap<String, (Vec<Ipv4Addr>, u32)>,
    asked: Vec<String>,
    is_silent: bool,
}

pub struct Dns {
    pub address: SocketAddr,
    zone: Arc<Mutex<Zone>>,
}

impl Dns {
    /// A name that starts with `silent` is never answered.
    pub fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
        let dns = Self { address: socket.local_addr().unwrap(), zone: Arc::default() };
        let zone = Arc::downgrade(&dns.zone);
        std::thread::spawn(move || {
            let mut packet = [0; 1500];
            while let (received, Some(zone)) = (socket.recv_from(&mut packet), zone.upgrade()) {
                let Ok((length, from)) = received else { continue };
                if let Some(reply) = answer(&packet[..length], &mut zone.lock().unwrap()) {
                    socket.send_to(&reply, from).unwrap();
                }
            }
        });
        dns
    }

    pub fn set(&self, name: &str, addresses: &[&str], ttl: u32) {
        let addresses: Vec<Ipv4Addr> = addresses.iter().map(|address| address.parse().unwrap()).collect();
        assert!(addresses.iter().all(Ipv4Addr::is_loopback), "tests stay on loopback");
        self.zone.lock().unwrap().records.insert(name.into(), (addresses, ttl));
    }

    pub fn set_silent(&self, is_silent: bool) {
        self.zone.lock().unwrap().is_silent = is_silent;
    }

    /// The names whose IPv4 addresses were asked for.
    pub fn asked(&self) -> Vec<String> {
        self.zone.lock().unwrap().asked.clone()
    }
}

/// RFC 1035, section 4.1.
fn answer(query: &[u8], zone: &mut Zone) -> Option<Vec<u8>> {
    let (mut labels, mut at) = (Vec::new(), 12);
    while query[at] != 0 {
        labels.push(String::from_utf8_lossy(&query[at + 1..][..query[at].into()]).to_lowercase());
        at += 1 + usize::from(query[at]);
    }
    let (name, wants_ipv4) = (labels.join("."), query[at + 1..at + 3] == [0, 1]);
    zone.asked.extend(wants_ipv4.then(|| name.clone()));
    if zone.is_silent || name.starts_with("silent") {
        return None;
    }
    let known = zone.records.get(&name);
    let (addresses, ttl) = known.filter(|_| wants_ipv4).cloned().unwrap_or_default();
    let mut reply = query[..at + 5].to_vec();
    reply[2..12].copy_from_slice(&[
        0x81,
        if known.is_some() { 0x80 } else { 0x83 },
        0,
        1,
        0,
        addresses.len() as u8,
        0,
        0,
        0,
        0,
    ]);
    for address in addresses {
        reply.extend([&[0xc0, 12, 0, 1, 0, 1][..], &ttl.to_be_bytes(), &[0, 4], &address.octets()].concat());
    }
    Some(reply)
}
