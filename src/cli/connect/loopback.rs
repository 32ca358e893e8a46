//! Takes the provider's redirect on a loopback port (RFC 8252).

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::routing::get;
use http::{StatusCode, Uri};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

const MAX_WAIT: Duration = Duration::from_secs(15 * 60);

pub(super) struct Loopback {
    listener: TcpListener,
    pub origin: String,
}

impl Loopback {
    pub async fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        Ok(Self { origin: format!("http://{}", listener.local_addr()?), listener })
    }

    /// Returns the redirect's query. Any page can send a request here, so one without `state` does not end the wait.
    pub async fn wait_for_redirect(self, path: &str, state: &str) -> Result<HashMap<String, String>> {
        let ((sender, mut received), state) = (tokio::sync::mpsc::channel(1), state.to_string());
        let respond = move |uri: Uri| {
            let query: HashMap<String, String> =
                url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
            let has_state = query.get("state").is_some_and(|given| given.as_bytes().ct_eq(state.as_bytes()).into());
            std::future::ready(if has_state && sender.try_send(query).is_ok() {
                (StatusCode::OK, "You can close this page. The terminal has the result.")
            } else {
                (StatusCode::BAD_REQUEST, "This is not the sign-in that the terminal is waiting for.")
            })
        };
        tokio::spawn(axum::serve(self.listener, Router::new().route(path, get(respond))).into_future());
        let query = tokio::time::timeout(MAX_WAIT, received.recv()).await;
        query.ok().flatten().context("nobody signed in within 15 minutes")
    }
}
