//! The certificates that upstreams are checked against.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

/// A connector that trusts `roots` alone. Other roots mean other connections.
#[expect(deprecated, reason = "ring is the one provider in the build")]
pub(super) fn connector(roots: &[CertificateDer<'_>]) -> Result<TlsConnector> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    // X25519 first, as in curl and browsers. The crate's own first choice, P-384, makes a handshake several times dearer.
    let provider =
        CryptoProvider { kx_groups: vec![X25519, SECP256R1, SECP384R1], ..rustls::crypto::ring::default_provider() };
    let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_root_certificates(store).with_no_client_auth()).into())
}

/// The system's and `extra_roots`.
pub fn trusted_roots(extra_roots: &[PathBuf]) -> Result<Vec<CertificateDer<'static>>> {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    roots.retain(is_usable);
    for path in extra_roots {
        let blocks = pem::parse_many(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
        let blocks = blocks.unwrap_or_default().into_iter().filter(|block| block.tag() == "CERTIFICATE");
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

fn is_usable(certificate: &CertificateDer<'_>) -> bool {
    RootCertStore::empty().add(certificate.clone()).is_ok()
}
