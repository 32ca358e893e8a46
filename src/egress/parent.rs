//! Going out through a company's proxy.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use super::guard::VettedAddr;
use super::pool::Unreached;
use crate::secret::Secret;

const LONGEST_ANSWER: usize = 16 * 1024;

/// The way to one upstream address: straight there, or to a proxy that is asked for it.
pub(super) struct WayOut {
    pub first_hop: VettedAddr,
    /// The whole `CONNECT` request.
    pub request: Option<Secret>,
}

impl WayOut {
    pub fn through(proxy: &Url, address: VettedAddr, target: &str) -> Self {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
        if let Some(password) = proxy.password() {
            let pair: Vec<u8> = percent_decode_str(&format!("{}:{password}", proxy.username())).collect();
            request.push_str(&format!("Proxy-Authorization: Basic {}\r\n", BASE64.encode(pair)));
        }
        Self { first_hop: address, request: Some(Secret::new(request + "\r\n")) }
    }

    pub fn key(&self) -> (std::net::SocketAddr, Option<&str>) {
        (self.first_hop.get(), self.request.as_ref().map(Secret::expose))
    }

    pub async fn open(&self) -> Result<TcpStream, Unreached> {
        self.dial().await.map_err(if self.request.is_some() { Unreached::Parent } else { Unreached::Address })
    }

    #[expect(clippy::disallowed_methods, reason = "the address has been vetted")]
    async fn dial(&self) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect(self.first_hop.get()).await?;
        socket.set_nodelay(true)?;
        let Some(request) = &self.request else { return Ok(socket) };
        socket.write_all(request.expose().as_bytes()).await?;
        // The upstream says nothing until we have spoken, so this cannot read past the proxy's answer.
        let mut answer = Vec::new();
        while memchr::memmem::find(&answer, b"\r\n\r\n").is_none() {
            if answer.len() > LONGEST_ANSWER || socket.read_buf(&mut answer).await? == 0 {
                return Err(io::Error::other("the parent proxy gave no answer"));
            }
        }
        match answer.get(9..12) {
            Some([b'2', _, _]) => Ok(socket),
            status => Err(io::Error::other(format!(
                "the parent proxy answered {}",
                status.unwrap_or_default().escape_ascii()
            ))),
        }
    }
}
