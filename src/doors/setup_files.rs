//! `/ca.pem` and `/nh`: the files that a remote guest downloads to set itself up. Neither is secret.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::{GuestSession, NextAction, respond};
use crate::gateway::Gateway;

static NH_BINARY: LazyLock<Option<Bytes>> =
    LazyLock::new(|| Some(std::fs::read(crate::config::nh_path()?).ok()?.into()));

pub(super) async fn serve_ca_certificate(gateway: &Gateway, session: &mut GuestSession) -> Option<NextAction> {
    let pem = gateway.ca.pem.clone().into();
    respond::with_body(session, StatusCode::OK, HeaderMap::new(), "application/x-pem-file", pem).await
}

pub(super) async fn serve_nh_binary(session: &mut GuestSession) -> Option<NextAction> {
    let (status, kind, body) = match tokio::task::spawn_blocking(|| NH_BINARY.clone()).await.ok()? {
        Some(program) => (StatusCode::OK, "application/octet-stream", program),
        None => (StatusCode::NOT_FOUND, "text/plain", "There is no nh beside keyhatch, nor at KEYHATCH_NH.\n".into()),
    };
    respond::with_body(session, status, HeaderMap::new(), kind, body).await
}
