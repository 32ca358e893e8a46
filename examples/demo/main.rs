//! The demo's upstream: a small HTTPS API on a free loopback port that demands a key.
//!
//! It makes a CA and a key, writes them into the current folder as `ca.pem` and `api-key`, and prints its address.
//! Then it prints a line for each request, so that `run` can tell what reached it.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let key: Arc<str> = format!("notes_{:032x}", rand::random::<u128>()).into();
    let (ca, tls) = identity("notes.example")?;
    std::fs::write("api-key", key.as_bytes())?;
    std::fs::write("ca.pem", ca)?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (socket, _) = listener.accept().await?;
        let (tls, key) = (tls.clone(), key.clone());
        tokio::spawn(async move {
            let Ok(stream) = tls.accept(socket).await else { return };
            let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request, &key))));
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok();
        });
    }
}

fn answer(request: &Request<Incoming>, key: &str) -> Response<Full<Bytes>> {
    let (method, path) = (request.method().as_str(), request.uri().path());
    let authorization = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (status, body) = match (method, path) {
        _ if authorization.strip_prefix("Bearer ") != Some(key) => {
            (StatusCode::UNAUTHORIZED, json!({"error": "wrong or missing key"}))
        }
        ("GET", "/notes/1") => (StatusCode::OK, json!({"id": 1, "text": "Ship on Friday."})),
        ("DELETE", "/notes/1") => (StatusCode::OK, json!({"deleted": 1})),
        // Careless on purpose, as debug endpoints and error pages are.
        ("GET", "/whoami") => (StatusCode::OK, json!({"account": "demo", "authorization": authorization})),
        _ => (StatusCode::NOT_FOUND, json!({"error": "not found"})),
    };
    println!("{method} {path} {}", status.as_u16());
    let mut response = Response::new(format!("{body}\n").into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// A new CA as PEM, and an acceptor with its certificate for `host`.
#[expect(deprecated, reason = "ring is the one provider in the build")]
fn identity(host: &str) -> Result<(String, TlsAcceptor)> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "Keyhatch demo CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new([host.into()])?.signed_by(&key, &ca)?;
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((ca.pem(), Arc::new(config).into()))
}
