//! The certificates that upstreams are checked against.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pingora_core::connectors::ConnectorOptions;
use pingora_core::connectors::http::v2::Connector;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;

use super::pool::most_idle_in_all;

/// A connector that trusts `roots` alone. Other roots mean other connections.
pub(super) fn connector(roots: &[CertificateDer<'_>], scratch: &Path) -> Result<Connector> {
    // pingora takes roots only as a file, which it reads at once.
    let mut bundle = tempfile::NamedTempFile::new_in(scratch)?;
    bundle.write_all(pem_bundle(roots).as_bytes())?;
    let mut options = ConnectorOptions::new(most_idle_in_all());
    options.ca_file = Some(bundle.path().to_str().context("the state folder's path is not UTF-8")?.into());
    Ok(Connector::new(Some(options)))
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

/// pingora panics on a root that it cannot use, so each is tried here first.
fn is_usable(certificate: &CertificateDer<'_>) -> bool {
    RootCertStore::empty().add(certificate.clone()).is_ok()
}
