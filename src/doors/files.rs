//! `/ca.pem` and `/nh`: the files that a remote guest downloads to set itself up. Neither is secret.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::{Next, Session, respond};
use crate::gateway::Gateway;

static NH: LazyLock<Option<Bytes>> = LazyLock::new(|| Some(std::fs::read(crate::config::nh_path()?).ok()?.into()));

pub(super) async fn ca(gateway: &Gateway, session: &mut Session) -> Option<Next> {
    let pem = gateway.ca.pem.clone().into();
    respond::whole(session, StatusCode::OK, HeaderMap::new(), "application/x-pem-file", pem).await
}

pub(super) async fn nh(session: &mut Session) -> Option<Next> {
    let (status, kind, body) = match tokio::task::spawn_blocking(|| NH.clone()).await.ok()? {
        Some(program) => (StatusCode::OK, "application/octet-stream", program),
        None => (StatusCode::NOT_FOUND, "text/plain", "There is no nh beside keyhatch, nor at KEYHATCH_NH.\n".into()),
    };
    respond::whole(session, status, HeaderMap::new(), kind, body).await
}
