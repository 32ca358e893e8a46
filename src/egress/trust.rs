//! TLS set-up for upstream connections: the trusted root certificates, the connectors and the crypto provider.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use anyhow::{Context, Result, ensure};
use pingora_core::connectors::ConnectorOptions;
use pingora_core::connectors::http::v2::Connector;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};

use super::endpoint::PingoraConnectors;
use super::fd_limit_share;
use crate::config::Config;

/// The limit across all endpoints. HTTP/1.1 and HTTP/2 each have a pool of this size.
const MAX_IDLE_CONNECTIONS: usize = 2048;

static PRELOADED_ROOTS: Mutex<Option<JoinHandle<Vec<CertificateDer<'static>>>>> = Mutex::new(None);

/// Builds connectors that trust only `roots`. They have their own pools, so no connection outlives a change of roots.
pub(super) fn connectors(roots: &[CertificateDer<'_>], scratch: &Path) -> Result<PingoraConnectors> {
    // pingora takes roots only as a file, which it reads at once.
    let mut bundle = tempfile::NamedTempFile::new_in(scratch).or_else(|_| tempfile::NamedTempFile::new())?;
    bundle.write_all(pem_bundle(roots).as_bytes()).context("cannot write the root certificates to the state folder")?;
    let mut options = ConnectorOptions::new(fd_limit_share(10).min(MAX_IDLE_CONNECTIONS));
    options.ca_file = Some(bundle.path().to_str().context("the state folder's path is not UTF-8")?.into());
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let (http, provider) = (Connector::new(Some(options)), CryptoProvider::get_default().context("no TLS provider")?);
    let tls = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    Ok(PingoraConnectors { http, tls: Arc::new(tls.with_root_certificates(store).with_no_client_auth()).into() })
}

/// Installs the process-wide provider, which pingora uses. X25519 comes first, as in curl and browsers: the crate's
/// default, P-384, makes a handshake several times slower.
#[expect(deprecated, reason = "ring is the one provider in the build")]
pub fn install_crypto_provider() {
    let kx_groups = vec![X25519, SECP256R1, SECP384R1];
    CryptoProvider { kx_groups, ..rustls::crypto::ring::default_provider() }.install_default().ok();
}

/// Has another thread read the system's root certificates, for the next call of [`trusted_roots`].
pub fn preload_system_roots() {
    let loading = std::thread::Builder::new().spawn(system_roots).ok();
    *PRELOADED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner) = loading;
}

fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs.into_iter().filter(is_usable).collect()
}

/// Loads the system's root certificates and those in `extra_roots`.
pub fn trusted_roots(config: &Config) -> Result<Vec<CertificateDer<'static>>> {
    let preloaded = PRELOADED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner).take();
    let mut roots = preloaded.and_then(|loading| loading.join().ok()).unwrap_or_else(system_roots);
    for path in &config.egress.extra_roots {
        let mut bytes = Vec::new();
        let read = config.pins.open(path).and_then(|mut file| file.read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {}", path.display()))?;
        let blocks =
            pem::parse_many(bytes).unwrap_or_default().into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let found: Vec<CertificateDer<'_>> = blocks.map(|block| block.into_contents().into()).collect();
        ensure!(
            !found.is_empty() && found.iter().all(is_usable),
            "{} is not a PEM file of certificates",
            path.display()
        );
        roots.extend(found);
    }
    ensure!(!roots.is_empty(), "no root certificates were found; install the system's, or set `egress.extra_roots`");
    Ok(roots)
}

pub fn pem_bundle(certificates: &[CertificateDer<'_>]) -> String {
    let blocks: Vec<_> = certificates.iter().map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())).collect();
    pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// pingora panics on a root that it cannot use.
fn is_usable(certificate: &CertificateDer<'_>) -> bool {
    RootCertStore::empty().add(certificate.clone()).is_ok()
}
