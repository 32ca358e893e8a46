//! An upstream that reads and records a whole request, and then injects the fault that the request names.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use http::{HeaderMap, HeaderName, Version};
use loona_hpack::Decoder;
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
    received: Arc<Mutex<Vec<ReceivedRequest>>>,
}

impl FaultyUpstream {
    /// Takes the place of `other.test`, where the tools `faulty_read` and `faulty_write` go.
    pub fn start(setup: &mut Setup, protocol: Protocol) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        setup.config["egress"]["connect_to"]["other.test:443"] = listener.local_addr().unwrap().to_string().into();
        setup.connector["hosts"].as_array_mut().unwrap().push("other.test".into());
        let url = "https://other.test/";
        setup.add_tool(with_mark(json!({"name": "faulty_read", "method": "GET", "url": url})));
        let input = json!({"properties": {"title": {"type": "string"}}});
        setup.add_tool(with_mark(json!({"name": "faulty_write", "method": "POST", "url": url, "input": input})));
        let tls = setup.ca.server(&["other.test"], if protocol == Protocol::Http2 { "h2" } else { "http/1.1" });
        let faulty = Self { received: Arc::default() };
        let received = Arc::downgrade(&faulty.received);
        std::thread::spawn(move || {
            for (connection, socket) in listener.incoming().enumerate() {
                let (Ok(socket), Some(received)) = (socket, received.upgrade()) else { return };
                socket.set_nodelay(true).unwrap();
                let stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket));
                std::thread::spawn(move || serve(stream, protocol, connection, &received).ok());
            }
        });
        faulty
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.received.lock().unwrap().clone()
    }

    /// The title of each request but the neighbour's.
    pub fn received(&self) -> Vec<String> {
        let is_neighbour = |mark: &str| mark.contains("neighbour");
        self.requests()
            .iter()
            .filter(|seen| !seen.header(MARK_HEADER).is_some_and(is_neighbour))
            .map(title_of)
            .collect()
    }
}

/// `read` if it has no body.
fn title_of(seen: &ReceivedRequest) -> String {
    serde_json::from_slice(&seen.body).map_or("read".into(), |body: Value| body["title"].as_str().unwrap().into())
}

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn serve(
    mut tls: Tls,
    protocol: Protocol,
    connection: usize,
    received: &Mutex<Vec<ReceivedRequest>>,
) -> io::Result<()> {
    if protocol == Protocol::Http2 {
        tls.read_exact(&mut [0; PREFACE.len()])?;
        send(&mut tls, &frame(SETTINGS, 0, 0, &[]))?;
    }
    let mut decoder = Decoder::new();
    loop {
        let (version, (stream, headers, body)) = match protocol {
            Protocol::Http2 => (Version::HTTP_2, read_http2(&mut tls, &mut decoder)?),
            _ => (Version::HTTP_11, read_http1(&mut tls)?),
        };
        let (method, host, target) =
            (if body.is_empty() { "GET" } else { "POST" }.into(), "other.test".into(), "/".into());
        let seen = ReceivedRequest { method, host, target, version, headers, body: body.into(), connection };
        let (title, answer) = (title_of(&seen), marked_answer(&seen));
        let is_over = title.ends_with(" once") && received.lock().unwrap().iter().any(|it| title_of(it) == title);
        received.lock().unwrap().push(seen);
        let healthy = match protocol {
            Protocol::Http2 => {
                [frame(HEADERS, END_HEADERS, stream, &[STATUS_200]), frame(DATA, END_STREAM, stream, answer.as_bytes())]
                    .concat()
            }
            _ => format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).into(),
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

/// A request's stream, which is 0 in HTTP/1.1, its headers, and its body.
type Request = (u32, HeaderMap, Vec<u8>);

fn read_http1(tls: &mut Tls) -> io::Result<Request> {
    let mut headers = HeaderMap::new();
    loop {
        let line = tls.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
        if let Some((name, value)) = line.split_once(": ") {
            headers.append(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        } else if line.is_empty() {
            let length = headers.get("content-length").map_or(0, |length| length.to_str().unwrap().parse().unwrap());
            let mut body = vec![0; length];
            return tls.read_exact(&mut body).map(|()| (0, headers, body));
        }
    }
}

/// One request at a time, which is how the tests send them.
fn read_http2(tls: &mut Tls, decoder: &mut Decoder<'_>) -> io::Result<Request> {
    let (mut headers, mut body) = (HeaderMap::new(), Vec::new());
    loop {
        let mut head = [0; 9];
        tls.read_exact(&mut head)?;
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        tls.read_exact(&mut payload)?;
        let (kind, flags, stream) = (head[3], head[4], u32::from_be_bytes(head[5..].try_into().unwrap()));
        match kind {
            SETTINGS if flags != ACK => send(tls, &frame(SETTINGS, ACK, 0, &[]))?,
            HEADERS => {
                let fields = decoder.decode(&payload).unwrap().into_iter().filter(|(name, _)| !name.starts_with(b":"));
                headers.extend(
                    fields.map(|(name, value)| (HeaderName::try_from(name).unwrap(), value.try_into().unwrap())),
                );
            }
            DATA => body.extend(payload),
            _ => {}
        }
        if [DATA, HEADERS].contains(&kind) && flags & END_STREAM != 0 {
            return Ok((stream, headers, body));
        }
    }
}
