//! Talking to the gateway, over HTTP or HTTPS.

use std::sync::Arc;
use std::time::Duration;

use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::command::Request;
use crate::{Exit, Stop};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Gateway {
    agent: Agent,
    url: String,
    token: String,
}

impl Gateway {
    pub fn from_env() -> Result<Self, Stop> {
        let variable = |name| {
            let value =
                std::env::var(name).ok().map(|value| value.trim().to_string()).filter(|value| !value.is_empty());
            value
                .ok_or_else(|| Stop(Exit::Usage, format!("{name} is not set, so nothing is connected to this sandbox")))
        };
        let (url, token) = (variable("NH_API_URL")?, variable("NH_CALL_TOKEN")?);
        // The proxy variables name the gateway itself, and a redirect here is the upstream's answer, not ours to follow.
        let mut config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        if url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:")) {
            config = config.tls_config(tls());
        }
        Ok(Self { agent: config.build().into(), url, token })
    }

    pub fn ask(&self, request: &Request) -> Result<Response<Body>, Stop> {
        let body = serde_json::to_vec(request).map_err(|error| Stop(Exit::Usage, error.to_string()))?;
        let post = self.agent.post(&self.url).header("authorization", format!("Bearer {}", self.token));
        post.content_type("application/json")
            .send(&body[..])
            .map_err(|error| Stop(Exit::Unreachable, format!("cannot reach the gateway at {}: {error}", self.url)))
    }
}

/// Trusts the system's roots, or those in `SSL_CERT_FILE` or `SSL_CERT_DIR`.
#[expect(deprecated, reason = "ring is what pingora uses, and one provider keeps the build to Rust and a C compiler")]
fn tls() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    TlsConfig::builder()
        .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build()
}
