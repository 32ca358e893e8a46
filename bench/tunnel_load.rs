//! Loads an intercepting proxy, which wrk cannot: `CONNECT`, TLS, and then one GET after another. Checks each answer.
//!
//! Arguments: PROXY TOKEN HOST:PORT PATH CA_FILE EXPECTED_BODY kept-alive|new-tunnel SECONDS

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;

const CONNECTIONS: usize = 64;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [proxy, token, target, path, ca_file, body, usage, seconds] = &args[..] else { bail!("wrong arguments") };
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca_file)?)?;
    // As guests' clients do. The crate's own first choice is P-384.
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    let provider =
        CryptoProvider { kx_groups: vec![kx_group::X25519, kx_group::SECP256R1], ..ring::default_provider() };
    let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let mut config = config.with_root_certificates(roots).with_no_client_auth();
    // A new tunnel stands for a new process, which has no session to resume.
    config.resumption = Resumption::disabled();
    let tls = TlsConnector::from(Arc::new(config));
    let name = ServerName::try_from(target.split(':').next().context("no host")?.to_string())?;
    let connect = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Bearer {token}\r\n\r\n");
    let get = format!("GET {path} HTTP/1.1\r\nHost: {target}\r\n\r\n");
    let (began, length) = (Instant::now(), Duration::from_secs(seconds.parse()?));

    let client = async || {
        let mut answered = 0u32;
        while began.elapsed() < length {
            let mut socket = TcpSocket::new_v4()?.connect(proxy.parse()?).await?;
            socket.set_nodelay(true)?;
            socket.write_all(connect.as_bytes()).await?;
            expect(&mut socket, "").await?;
            let mut tunnel = tls.connect(name.clone(), socket).await?;
            loop {
                tunnel.write_all(get.as_bytes()).await?;
                tunnel.flush().await?;
                expect(&mut tunnel, body).await?;
                answered += 1;
                if usage == "new-tunnel" || began.elapsed() >= length {
                    break;
                }
            }
        }
        anyhow::Ok(answered)
    };
    let answered: u32 = futures_util::future::try_join_all((0..CONNECTIONS).map(|_| client())).await?.iter().sum();
    println!(r#"{{"per_second": {}}}"#, f64::from(answered) / began.elapsed().as_secs_f64());
    Ok(())
}

async fn expect(stream: &mut (impl AsyncRead + Unpin), body: &str) -> Result<()> {
    let mut answer = Vec::with_capacity(4096);
    while !answer.strip_suffix(body.as_bytes()).is_some_and(|head| head.ends_with(b"\r\n\r\n")) {
        let is_open = stream.read_buf(&mut answer).await? > 0;
        ensure!(is_open && answer.get(9..12).is_none_or(|status| status == b"200"), "{}", answer.escape_ascii());
    }
    Ok(())
}
