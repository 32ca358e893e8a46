//! An upstream that reads and records a whole request, and then injects the fault that the request names.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::{ServerConnection, StreamOwned};

use super::*;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
pub const END_STREAM: u8 = 1;
pub const END_HEADERS: u8 = 4;
const ACK: u8 = 1;
const STATUS_200: u8 = 0x88;
pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

type Tls = BufReader<StreamOwned<ServerConnection, TcpStream>>;

pub struct FaultyUpstream {
    /// Each request's title, or `read` if it has no body.
    received: Arc<Mutex<Vec<String>>>,
}

impl FaultyUpstream {
    /// Takes the place of `other.test`, where the tools `faulty_read` and `faulty_write` go.
    pub fn start(setup: &mut Setup, protocol: Protocol) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        setup.config["egress"]["connect_to"]["other.test:443"] = listener.local_addr().unwrap().to_string().into();
        setup.connector["hosts"] = json!(["api.test", "other.test"]);
        setup.add_tool(json!({"name": "faulty_read", "method": "GET", "url": "https://other.test/"}));
        let input = json!({"properties": {"title": {"type": "string"}}});
        setup.add_tool(json!({"name": "faulty_write", "method": "POST", "url": "https://other.test/", "input": input}));
        let tls = setup.ca.server(&["other.test"], if protocol == Protocol::Http2 { "h2" } else { "http/1.1" });
        let faulty = Self { received: Arc::default() };
        let received = Arc::downgrade(&faulty.received);
        std::thread::spawn(move || {
            while let (Ok((socket, _)), Some(received)) = (listener.accept(), received.upgrade()) {
                socket.set_nodelay(true).unwrap();
                let stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket));
                std::thread::spawn(move || serve(stream, protocol, &received).ok());
            }
        });
        faulty
    }

    pub fn received(&self) -> Vec<String> {
        self.received.lock().unwrap().clone()
    }
}

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn serve(mut tls: Tls, protocol: Protocol, received: &Mutex<Vec<String>>) -> io::Result<()> {
    if protocol == Protocol::Http2 {
        tls.read_exact(&mut [0; PREFACE.len()])?;
        send(&mut tls, &frame(SETTINGS, 0, 0, &[]))?;
    }
    loop {
        let (stream, body) =
            if protocol == Protocol::Http2 { read_http2(&mut tls)? } else { (0, read_http1(&mut tls)?) };
        let title = serde_json::from_slice(&body).map_or("read".into(), |body: Value| body["title"].clone());
        let title = title.as_str().unwrap();
        let is_over = title.ends_with(" once") && received.lock().unwrap().iter().any(|earlier| earlier == title);
        received.lock().unwrap().push(title.into());
        let healthy = match protocol {
            Protocol::Http2 => frame(HEADERS, END_HEADERS | END_STREAM, stream, &[STATUS_200]),
            _ => b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".into(),
        };
        let response = match title.split(' ').next().unwrap() {
            _ if is_over => healthy,
            "healthy" | "read" => healthy,
            "close" => return send(&mut tls, &healthy),
            "reset" => return Ok(rustix::net::sockopt::set_socket_linger(&tls.get_ref().sock, Some(Duration::ZERO))?),
            // Like a connection that a firewall has forgotten: it never sends anything again.
            "stall" => return io::copy(&mut tls.get_mut().sock, &mut io::sink()).map(drop),
            "trickle" => {
                let start = frame(HEADERS, END_HEADERS, stream, &[STATUS_200; 9000]);
                send(
                    &mut tls,
                    if protocol == Protocol::Http2 { &start[..10] } else { b"HTTP/1.1 200 OK\r\nX-Slow: " },
                )?;
                return (0..1000).try_for_each(|_| send(&mut tls, b"a").map(|()| pause(100)));
            }
            "garbage" => vec![0xff; 100],
            "data-on-stream-0" => frame(DATA, 0, 0, b"x"),
            "bad-hpack" => frame(HEADERS, END_HEADERS, stream, &[0xff; 8]),
            "oversized-frame" => frame(DATA, 0, stream, &[0; 1 << 20])[..100].into(),
            "goaway-after" => return send(&mut tls, &frame(GOAWAY, 0, 0, &[stream.to_be_bytes(), [0; 4]].concat())),
            // These two say that the request was not acted on.
            "refused-stream" => frame(RST_STREAM, 0, stream, &7u32.to_be_bytes()),
            "goaway" => frame(GOAWAY, 0, 0, &[0; 8]),
            other => panic!("there is no fault {other}"),
        };
        send(&mut tls, &response)?;
    }
}

fn send(tls: &mut Tls, bytes: &[u8]) -> io::Result<()> {
    tls.get_mut().write_all(bytes).and_then(|()| tls.get_mut().flush())
}

fn read_http1(tls: &mut Tls) -> io::Result<Vec<u8>> {
    let mut length = 0;
    loop {
        let line = tls.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??.to_lowercase();
        length = line.strip_prefix("content-length: ").map_or(length, |length| length.parse().unwrap());
        if line.is_empty() {
            let mut body = vec![0; length];
            return tls.read_exact(&mut body).map(|()| body);
        }
    }
}

/// One request at a time, which is how the tests send them.
fn read_http2(tls: &mut Tls) -> io::Result<(u32, Vec<u8>)> {
    let mut body = Vec::new();
    loop {
        let mut head = [0; 9];
        tls.read_exact(&mut head)?;
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        tls.read_exact(&mut payload)?;
        let (kind, flags, stream) = (head[3], head[4], u32::from_be_bytes(head[5..].try_into().unwrap()));
        match kind {
            SETTINGS if flags != ACK => send(tls, &frame(SETTINGS, ACK, 0, &[]))?,
            DATA => body.extend(payload),
            _ => {}
        }
        if [DATA, HEADERS].contains(&kind) && flags & END_STREAM != 0 {
            return Ok((stream, body));
        }
    }
}
