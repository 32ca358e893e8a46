//! Opens a TCP connection to a vetted address, directly or through a parent proxy.

use std::sync::OnceLock;
use std::{fmt, io};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::percent_decode_str;
use pingora_core::connectors::L4Connect;
use pingora_core::protocols::l4::socket::SocketAddr;
use pingora_core::protocols::l4::stream::Stream;
use pingora_core::{ErrorType, OrErr};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use super::forwarding::Forwarding;
use super::guard::VettedAddr;
use crate::secret::Secret;

const MAX_RESPONSE_BYTES: usize = 16 * 1024;

/// Why connecting failed. No request has been written yet, so the error cannot contain a secret.
#[derive(Clone, Debug)]
pub(super) enum ConnectError {
    Timeout,
    Address(io::ErrorKind),
    Parent(String),
    Tls(String),
}

/// How to reach one upstream address: directly, or through a parent proxy.
#[derive(Debug)]
pub(super) struct DialPath {
    pub first_hop: VettedAddr,
    /// The whole `CONNECT` request, if `first_hop` is a proxy. It may contain the proxy's password.
    connect_request: Option<Secret>,
    /// For plain HTTP through a proxy, in case it refuses `CONNECT`.
    fallback: Option<Forwarding>,
    /// Whether the fallback is in use. It is decided once, so that every pooled connection is of the same kind.
    is_forwarding: OnceLock<bool>,
}

impl DialPath {
    pub fn direct(address: VettedAddr) -> Self {
        Self { first_hop: address, connect_request: None, fallback: None, is_forwarding: OnceLock::new() }
    }

    pub fn via_proxy(proxy: &Url, address: VettedAddr, target: &str, tls: bool) -> Self {
        let authorization = proxy.password().map(|password| {
            let pair: Vec<u8> = percent_decode_str(&format!("{}:{password}", proxy.username())).collect();
            Secret::new(format!("Basic {}", BASE64.encode(pair)))
        });
        let header = authorization.as_ref().map(|value| format!("Proxy-Authorization: {}\r\n", value.expose()));
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", header.unwrap_or_default());
        let fallback = (!tls).then(|| Forwarding { target: target.into(), authorization });
        Self { connect_request: Some(Secret::new(request)), fallback, ..Self::direct(address) }
    }

    /// Set if this path's connections end at the proxy. Ask only once one has been opened.
    pub fn forwarding(&self) -> Option<&Forwarding> {
        self.fallback.as_ref().filter(|_| self.is_forwarding.get() == Some(&true))
    }

    pub fn key(&self) -> (std::net::SocketAddr, Option<&str>) {
        (self.first_hop.get(), self.connect_request.as_ref().map(Secret::expose))
    }

    pub async fn open(&self) -> Result<TcpStream, ConnectError> {
        self.dial().await.map_err(|error| match self.connect_request {
            Some(_) => ConnectError::Parent(error.to_string()),
            None => ConnectError::Address(error.kind()),
        })
    }

    #[expect(clippy::disallowed_methods, reason = "the address has been vetted")]
    async fn dial_first_hop(&self) -> io::Result<TcpStream> {
        let socket = TcpStream::connect(self.first_hop.get()).await?;
        socket.set_nodelay(true).map(|()| socket)
    }

    async fn dial(&self) -> io::Result<TcpStream> {
        let mut socket = self.dial_first_hop().await?;
        let Some(request) = self.connect_request.as_ref().filter(|_| self.forwarding().is_none()) else {
            return Ok(socket);
        };
        socket.write_all(request.expose().as_bytes()).await?;
        // The upstream sends nothing before the client does, so this cannot read past the proxy's response.
        let mut response = Vec::new();
        while memchr::memmem::find(&response, b"\r\n\r\n").is_none() {
            if response.len() > MAX_RESPONSE_BYTES || socket.read_buf(&mut response).await? == 0 {
                return Err(io::Error::other("the parent proxy sent no valid response"));
            }
        }
        let status = response.get(9..12).unwrap_or_default();
        let (is_open, is_forbidden) = (status.starts_with(b"2"), matches!(status, b"400" | b"403" | b"405" | b"501"));
        if self.fallback.is_some() && (is_open || is_forbidden) && *self.is_forwarding.get_or_init(|| is_forbidden) {
            return self.dial_first_hop().await;
        }
        if is_open {
            Ok(socket)
        } else {
            Err(io::Error::other(format!("the parent proxy answered {}", status.escape_ascii())))
        }
    }
}

/// pingora connects only through this, so it never picks an address itself.
#[async_trait]
impl L4Connect for DialPath {
    async fn connect(&self, _: &SocketAddr) -> pingora_core::Result<Stream> {
        self.open().await.map(Stream::from).or_err(ErrorType::ConnectError, "cannot connect")
    }
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for ConnectError {}
