//! `--publish`: an HTTP reverse proxy from the user's loopback to a server in the sandbox.
//!
//! Cookies ignore ports, so a browser sends the console's cookie to every port of `localhost`. A request is therefore
//! passed on only under a name that the console does not answer to. The name is new for each run, so no guest gets the
//! cookies, storage or service worker of another.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::serve::ListenerExt;
use http::header::{CONTENT_LENGTH, COOKIE, Entry, HOST, REFRESH, SET_COOKIE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpSocket, TcpStream};

use crate::admin::CONSOLE_COOKIE;
use crate::model::host::{Origin, is_loopback};
use crate::model::published_port::PublishedPort;
use crate::model::route::is_get_or_head;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that listens on `0.0.0.0` or `::` answers at one of these too.
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Opens a TCP socket of the address's family in the sandbox's network, where alone it can connect. It blocks.
pub type OpenSocket = Arc<dyn Fn(IpAddr) -> Result<OwnedFd> + Send + Sync>;

/// A port that is bound on the user's machine, and not yet served.
pub struct Publication {
    name: Arc<str>,
    port: PublishedPort,
    listeners: Vec<TcpListener>,
}

struct Site {
    name: Arc<str>,
    inside: u16,
    open_socket: OpenSocket,
}

impl Publication {
    /// The ports share one name, so that a page finds its API at another port of its own host.
    pub fn bind_all(ports: &[PublishedPort]) -> Result<Vec<Self>> {
        let name: Arc<str> = format!("run-{:012x}.localhost", rand::random::<u64>() >> 16).into();
        ports.iter().map(|port| Self::bind(name.clone(), *port)).collect()
    }

    /// A browser tries both loopback addresses, so another program must have neither.
    fn bind(name: Arc<str>, mut port: PublishedPort) -> Result<Self> {
        let mut listeners = Vec::new();
        for address in LOOPBACK {
            let PublishedPort { outside, inside } = port;
            match TcpListener::bind((address, outside)) {
                Ok(listener) => {
                    port.outside = listener.local_addr()?.port();
                    listeners.push(listener);
                }
                Err(error) if error.kind() == ErrorKind::AddrInUse => bail!(
                    "cannot publish port {outside}: it is in use on this machine\nhint: --publish 0:{inside} picks a free one."
                ),
                // This machine has no IPv6.
                Err(_) if address.is_ipv6() => {}
                Err(error) => return Err(error).context(format!("cannot publish port {outside}")),
            }
        }
        Ok(Self { name, port, listeners })
    }

    /// Tells the user where to go.
    pub fn describe(&self) -> String {
        format!("port {} is at http://{}:{}/", self.port.inside, self.name, self.port.outside)
    }

    /// Call it in a runtime.
    pub fn serve(self, open_socket: OpenSocket) -> Result<()> {
        let site = Arc::new(Site { name: self.name, inside: self.port.inside, open_socket });
        let router = Router::new().fallback(respond).with_state(site);
        for listener in self.listeners {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|socket| drop(socket.set_nodelay(true)));
            tokio::spawn(axum::serve(listener, router.clone()).into_future());
        }
        Ok(())
    }
}

async fn respond(State(site): State<Arc<Site>>, request: Request) -> Response {
    let host = request.headers().get(HOST).filter(|_| request.uri().authority().is_none());
    match host.and_then(|host| Origin::of_authority(false, host.to_str().ok()?)) {
        Some(origin) if origin.host == site.name => match site.connect().await {
            Some(socket) => forward(socket, request).await.unwrap_or_else(|_| {
                (StatusCode::BAD_GATEWAY, "The server in the sandbox sent no valid HTTP response.\n").into_response()
            }),
            None => {
                let text = format!("Nothing listens on port {} in the sandbox yet.\n", site.inside);
                (StatusCode::BAD_GATEWAY, [(REFRESH, "2")], text).into_response()
            }
        },
        // A dev server prints its address as `localhost`, and the user follows that link.
        Some(origin) if is_loopback(&origin.host) && is_navigation(&request) => {
            let target = request.uri().path_and_query().map(|all| all.as_str()).filter(|all| all.starts_with('/'));
            let own = Origin { host: site.name.clone(), ..origin };
            Redirect::temporary(&format!("{own}{}", target.unwrap_or("/"))).into_response()
        }
        _ => (StatusCode::MISDIRECTED_REQUEST, "Use the URL that `keyhatch run` printed.\n").into_response(),
    }
}

/// Also true for a client that is no browser.
fn is_navigation(request: &Request) -> bool {
    is_get_or_head(request.method()) && request.headers().get("sec-fetch-mode").is_none_or(|mode| mode == "navigate")
}

impl Site {
    async fn connect(&self) -> Option<TcpStream> {
        for address in LOOPBACK {
            if let Ok(Ok(socket)) = tokio::time::timeout(CONNECT_TIMEOUT, self.connect_to(address)).await {
                return Some(socket);
            }
        }
        None
    }

    async fn connect_to(&self, address: IpAddr) -> Result<TcpStream> {
        let open_socket = self.open_socket.clone();
        let socket = std::net::TcpStream::from(tokio::task::spawn_blocking(move || open_socket(address)).await??);
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok(TcpSocket::from_std_stream(socket).connect(SocketAddr::new(address, self.inside)).await?)
    }
}

/// Each request has a connection of its own to the guest's server, and each response is framed anew.
async fn forward(socket: TcpStream, mut request: Request) -> Result<Response> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection.with_upgrades());
    drop_console_cookie(request.headers_mut(), COOKIE);
    let client = request.headers().contains_key(UPGRADE).then(|| hyper::upgrade::on(&mut request));
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let (client, server) = (client.context("no upgrade was asked for")?, hyper::upgrade::on(&mut response));
        tokio::spawn(async move {
            let (client, server) = tokio::try_join!(client, server).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await.ok()
        });
    }
    drop_console_cookie(response.headers_mut(), SET_COOKIE);
    if response.headers_mut().remove(TRANSFER_ENCODING).is_some() {
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Body::new))
}

/// For a client that shares cookies between `localhost` and the names below it.
fn drop_console_cookie(headers: &mut HeaderMap, name: HeaderName) {
    let Entry::Occupied(lines) = headers.entry(&name) else { return };
    let is_other = |text: &&[u8]| memchr::memmem::find(text, CONSOLE_COOKIE.as_bytes()).is_none();
    let lines = Vec::from_iter(lines.remove_entry_mult().1);
    for line in lines {
        // A `Cookie` header lists several cookies, and a `Set-Cookie` header is one.
        let kept = Vec::from_iter(line.as_bytes().split(|byte| *byte == b';' && name == COOKIE).filter(is_other));
        if let (false, Ok(line)) = (kept.is_empty(), HeaderValue::from_bytes(kept.join(&b';').trim_ascii())) {
            headers.append(&name, line);
        }
    }
}
