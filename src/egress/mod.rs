//! The way out. Every request leaves the process through [`Egress::send_once`], and every tunnel through [`Egress::tunnel`].

mod answer;
mod dial;
mod endpoint;
mod exchange;
mod guard;
mod http2;
mod lease;
mod parent;
mod redirect;
mod resolver;
mod scrub;
mod trust;
mod upload;
mod websocket;

use std::borrow::Cow;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::{Resource, getrlimit};
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;

pub use self::answer::{Answer, Body, Ending};
use self::dial::Dialer;
pub use self::scrub::Scrubber;
pub use self::trust::{install_crypto_provider, pem_bundle, trusted_roots};
pub use self::upload::{MAX_REPLAY_BYTES, Upload};
pub use self::websocket::WebSocket;
use crate::config::Config;
use crate::connector::Request;
use crate::model::refusal::Refusal;
use crate::policy::Permit;
use crate::wire::Code;

const LONGEST_FETCH: usize = 8 << 20;
const FETCH_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

pub struct Fetched {
    pub status: http::StatusCode,
    pub headers: http::HeaderMap,
    pub body: bytes::Bytes,
}

/// A credential, ready to use.
pub trait Authenticator: Send + Sync {
    /// Called last, on a request that is going to one of the credential's hosts.
    fn apply(&self, request: &mut Request) -> Result<(), Refusal>;

    /// Takes the credential's parameters out of a query that an upstream handed back.
    fn strip(&self, request: &mut Request);

    fn scrubber(&self) -> &Arc<Scrubber>;
}

#[derive(Debug)]
pub struct Failure {
    pub refusal: Refusal,
    /// Whether any upstream may have seen the request.
    pub sent: bool,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, sent: false }
    }
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum Sent {
    Answered(Answer),
    /// The request that the upstream asks for. It needs a permit of its own.
    Redirected(http::StatusCode, Box<Request>),
}

pub struct Egress {
    dialer: Dialer,
    max_redirects: u8,
    pub roots: Vec<CertificateDer<'static>>,
}

impl Egress {
    /// `own_ports` are never dialled. A file is kept in `scratch` for a moment.
    pub fn new(config: &Config, own_ports: Vec<SocketAddr>, scratch: &Path) -> Result<Self> {
        let roots = trusted_roots(&config.egress.extra_roots)?;
        Ok(Self {
            dialer: Dialer::new(&config.egress, own_ports, trust::connectors(&roots, scratch)?)?,
            max_redirects: config.limits.max_redirects,
            roots,
        })
    }

    /// For the gateway's own small exchanges: the whole answer, within a fixed size and time. It is not scrubbed.
    pub async fn fetch(&self, permit: &Permit) -> Result<Fetched, Refusal> {
        let whole = async {
            let Answer { status, headers, mut body } =
                self.send(permit, None).await.map_err(|failure| failure.refusal)?;
            let body = body.read_ahead(LONGEST_FETCH).await?.cloned();
            Ok(Fetched {
                status,
                headers,
                body: body.ok_or_else(|| exchange::failed("the answer is too large".into()))?,
            })
        };
        let late = || {
            Refusal::new(
                Code::UpstreamTimeout,
                format!("{} did not answer in time", permit.request().origin),
                "Try again later.",
            )
        };
        tokio::time::timeout(FETCH_TIMEOUT, whole).await.map_err(|_| late())?
    }

    /// Whether the permit's origin resolves to addresses that may be dialled.
    pub async fn vet(&self, permit: &Permit) -> Result<(), Refusal> {
        self.dialer.route(&permit.request().origin, permit.purpose()).await.map(drop)
    }

    /// A bare connection to the permit's origin.
    pub async fn tunnel(&self, permit: &Permit) -> Result<TcpStream, Refusal> {
        self.dialer.connect(&permit.request().origin, permit.purpose(), endpoint::Endpoint::open).await
    }

    /// As [`Self::send_once`], and follows the redirects of the gateway's own requests.
    pub async fn send(&self, permit: &Permit, credential: Option<&dyn Authenticator>) -> Result<Answer, Failure> {
        let mut redirected = None;
        for hop in 0..=self.max_redirects {
            let sent = self.send_once(redirected.as_ref().unwrap_or(permit), credential).await;
            match sent.map_err(|failure| Failure { sent: failure.sent || hop > 0, ..failure })? {
                Sent::Answered(answer) => return Ok(answer),
                Sent::Redirected(_, next) => {
                    let refusal = redirect::leaves_hosts(&next.origin);
                    redirected = Some(permit.follow_own(*next).ok_or(Failure { refusal, sent: true })?);
                }
            }
        }
        Err(too_many_redirects(self.max_redirects))
    }

    /// Sends the permitted request, and gives an answer that is scrubbed as it is read.
    pub async fn send_once(&self, permit: &Permit, credential: Option<&dyn Authenticator>) -> Result<Sent, Failure> {
        let mut outgoing = Cow::Borrowed(permit.request());
        if let Some(credential) = credential.filter(|_| permit.carries_credential()) {
            credential.apply(outgoing.to_mut())?;
        }
        let response = exchange::run(&self.dialer, permit, &outgoing).await?;
        let sent = |refusal| Failure { refusal, sent: true };
        match redirect::next(permit, &response, credential).map_err(sent)? {
            Some(next) => {
                Box::pin(response.body.discard()).await;
                Ok(Sent::Redirected(response.status, next.into()))
            }
            None => {
                Answer::new(response, credential.map(Authenticator::scrubber), permit).map(Sent::Answered).map_err(sent)
            }
        }
    }
}

pub fn too_many_redirects(max: u8) -> Failure {
    let message = format!("the upstream redirected more than {max} times");
    Failure { refusal: Refusal::new(Code::TooManyRedirects, message, "Do not retry: it may be a loop."), sent: true }
}

/// One of that many `parts` of the files that this process may have open.
pub fn share_of_files(parts: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
    (files.unwrap_or(usize::MAX) / parts).max(1)
}
