//! The way out. Every request leaves the process through [`Egress::send`], and every tunnel through [`Egress::tunnel`].

mod answer;
mod dial;
mod exchange;
mod guard;
mod lease;
mod multiplexed;
mod parent;
mod pool;
mod redirect;
mod resolver;
mod scrub;
mod trust;
mod websocket;

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;

pub use self::answer::{Answer, Body, Ending};
use self::dial::Dialer;
pub use self::pool::share_of_files;
pub use self::scrub::Scrubber;
pub use self::trust::{pem_bundle, trusted_roots};
pub use self::websocket::WebSocket;
use crate::config::Config;
use crate::connector::Request;
use crate::model::refusal::Refusal;
use crate::policy::{Permit, Standing};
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

pub struct Egress {
    dialer: Dialer,
    max_redirects: u8,
    pub roots: Vec<CertificateDer<'static>>,
}

impl Egress {
    /// `own_ports` are never dialled.
    pub fn new(config: &Config, own_ports: Vec<SocketAddr>) -> Result<Self> {
        let roots = trusted_roots(&config.egress.extra_roots)?;
        Ok(Self {
            dialer: Dialer::new(&config.egress, own_ports, trust::connector(&roots)?)?,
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
        self.dialer.connect(&permit.request().origin, permit.purpose(), pool::Pool::open).await
    }

    /// Sends the permitted request, follows its redirects, and gives an answer that is scrubbed as it is read.
    pub async fn send(&self, permit: &Permit, credential: Option<&dyn Authenticator>) -> Result<Answer, Failure> {
        let mut request = Cow::Borrowed(permit.request());
        let mut mutating = permit.is_mutating();
        // Once a redirect has left the credential's hosts, no later one brings the credential back.
        let mut trusted = true;
        for hop in 0..=self.max_redirects {
            let mut outgoing = Cow::Borrowed(&*request);
            if let Some(credential) = credential.filter(|_| trusted) {
                credential.apply(outgoing.to_mut())?;
            }
            let exchanged = exchange::run(&self.dialer, &outgoing, mutating, permit.purpose()).await;
            let response = exchanged.map_err(|failure| Failure { sent: failure.sent || hop > 0, ..failure })?;
            let sent = |refusal| Failure { refusal, sent: true };
            let Some((next, standing)) =
                redirect::next(permit, &request, mutating, &response, credential).map_err(sent)?
            else {
                return Answer::new(response, credential.map(Authenticator::scrubber), permit).map_err(sent);
            };
            Box::pin(response.body.discard()).await;
            trusted &= standing == Standing::WithCredential;
            (request, mutating) = (Cow::Owned(next), false);
        }
        let message = format!("the upstream redirected more than {} times", self.max_redirects);
        Err(Failure {
            refusal: Refusal::new(Code::TooManyRedirects, message, "Do not retry: it may be a loop."),
            sent: true,
        })
    }
}
