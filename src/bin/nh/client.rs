//! The client that sends requests to the gateway, over HTTP or HTTPS.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyhatch::wire::{self, Code, ErrorBody, Verb};
use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::command::GatewayRequest;
use crate::exit::{ExitError, ExitStatus};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct GatewayClient {
    agent: Agent,
    url: String,
    token: String,
}

impl GatewayClient {
    pub fn from_env() -> Result<Self, ExitError> {
        let variable = |name| {
            let value =
                std::env::var(name).ok().map(|value| value.trim().to_string()).filter(|value| !value.is_empty());
            value.ok_or_else(|| {
                ExitError(ExitStatus::Usage, format!("{name} is not set, so nothing is connected to this sandbox"))
            })
        };
        let (url, token) = (variable("NH_API_URL")?, variable("NH_CALL_TOKEN")?);
        // Ignore the proxy variables, which name the gateway itself. A redirect is the upstream's response: print it.
        let mut config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        if url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:")) {
            config = config.tls_config(tls_config());
        }
        Ok(Self { agent: config.build().into(), url, token })
    }

    /// A refusal is an error. A write that needs approval is sent again, until `wait` has passed.
    pub fn send(&self, request: &GatewayRequest, wait: Duration) -> Result<Response<Body>, ExitError> {
        let started = Instant::now();
        loop {
            let mut response = self.post(request)?;
            if !response.headers().contains_key(wire::ERROR_HEADER) {
                let is_ours = request.verb != Verb::Call || response.headers().contains_key(wire::CALL_ID_HEADER);
                return if is_ours { Ok(response) } else { Err(not_gateway_error(&response)) };
            }
            let ErrorBody { error } = read_json(&mut response)?;
            let exit = match response.status().as_u16() {
                _ if error.code == Code::ApprovalPending.as_str() => ExitStatus::AwaitingApproval,
                400 | 413 | 422 => ExitStatus::Usage,
                500.. => ExitStatus::Unreachable,
                _ => ExitStatus::Refused,
            };
            if error.approval_id.is_none() || exit != ExitStatus::AwaitingApproval || started.elapsed() >= wait {
                return Err(ExitError(
                    exit,
                    format!("{}: {}\nhint: {}", error.code, error.message.replace('\n', "\n  "), error.hint),
                ));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn post(&self, request: &GatewayRequest) -> Result<Response<Body>, ExitError> {
        let body = serde_json::to_vec(request).map_err(|error| ExitError(ExitStatus::Usage, error.to_string()))?;
        let mut post = self.agent.post(&self.url).header("authorization", format!("Bearer {}", self.token));
        // A malformed one must not fail the call.
        let is_plain = |trace: &String| trace.len() < 100 && trace.bytes().all(|byte| byte.is_ascii_graphic());
        if let Some(trace) = std::env::var("TRACEPARENT").ok().filter(is_plain) {
            post = post.header("traceparent", trace);
        }
        post.content_type("application/json").send(&body[..]).map_err(|error| {
            ExitError(ExitStatus::Unreachable, format!("cannot reach the gateway at {}: {error}", self.url))
        })
    }
}

pub fn read_json<T: serde::de::DeserializeOwned>(response: &mut Response<Body>) -> Result<T, ExitError> {
    let parsed = response.body_mut().read_to_vec().ok().and_then(|body| serde_json::from_slice(&body).ok());
    parsed.ok_or_else(|| not_gateway_error(response))
}

fn not_gateway_error(response: &Response<Body>) -> ExitError {
    let status = response.status();
    let hint = if status == 400 { "\nhint: If that port speaks TLS, use https://." } else { "" };
    ExitError(
        ExitStatus::Unreachable,
        format!("something other than the gateway responded at NH_API_URL ({status}){hint}"),
    )
}

/// Trusts the system's roots, or those in `SSL_CERT_FILE` or `SSL_CERT_DIR`.
#[expect(deprecated, reason = "ring is the one provider in the build")]
fn tls_config() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    TlsConfig::builder()
        .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build()
}
