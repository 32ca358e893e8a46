//! The metrics port: `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::watch;

use crate::gateway::Gateway;

pub(super) fn router(gateway: Arc<Gateway>, stopping: watch::Receiver<bool>) -> Router {
    let metrics = gateway.metrics.clone();
    let render = async move || match metrics.render() {
        Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    };
    let ready = async move || match (*stopping.borrow(), gateway.is_ready()) {
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        (_, false) => (StatusCode::SERVICE_UNAVAILABLE, "the store is down\n"),
        _ => (StatusCode::OK, "ready\n"),
    };
    Router::new().route("/metrics", get(render)).route("/healthz", get("ok\n")).route("/readyz", get(ready))
}
