//! TLS to PostgreSQL, as the URL's `ssl…` parameters ask for it. A certificate is never accepted unverified.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Default)]
pub(super) struct TlsParameters {
    pub mode: Option<String>,
    pub root_file: Option<String>,
    pub certificate_file: Option<String>,
    pub key_file: Option<String>,
}

pub(super) struct Tls {
    pub connector: MakeRustlsConnect,
    /// Whether a connection without TLS will not do.
    pub is_required: bool,
}

impl TlsParameters {
    /// Returns `None` if TLS is not to be tried.
    pub fn build(&self) -> Result<Option<Tls>> {
        let is_required = match self.mode.as_deref() {
            Some("disable") => return Ok(None),
            None => self.root_file.is_some(),
            Some("allow" | "prefer") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            Some(_) => bail!("`sslmode` must be `verify-full`, `verify-ca`, `require`, `prefer`, `allow` or `disable`"),
        };
        let (mut roots, root_file) =
            (RootCertStore::empty(), self.root_file.as_deref().filter(|file| *file != "system"));
        roots.add_parsable_certificates(match root_file {
            Some(file) => read_certificates(file, "sslrootcert")?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            ensure!(!is_required, "there is no root certificate; name a PEM file of them in `sslrootcert`");
            return Ok(None);
        }
        #[expect(deprecated, reason = "ring is the one provider in the build")]
        let (roots, provider) = (Arc::new(roots), Arc::new(rustls::crypto::ring::default_provider()));
        let whole = WebPkiServerVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        // Anyone can get a certificate from the system's roots, so with those the name is always checked.
        let verifier: Arc<dyn ServerCertVerifier> = match (self.mode.as_deref(), root_file) {
            (Some("verify-ca"), Some(_)) => Arc::new(AnyName { roots, provider: provider.clone(), whole }),
            _ => whole,
        };
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = config.dangerous().with_custom_certificate_verifier(verifier);
        let config = match (&self.certificate_file, &self.key_file) {
            (None, None) => config.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                // The parser's error could quote the key.
                let key = PrivateKeyDer::from_pem_file(key).ok();
                let key = key.context("cannot read the file that `sslkey` names: it must be PEM, and not encrypted")?;
                let chain = read_certificates(certificate, "sslcert")?;
                config.with_client_auth_cert(chain, key).context("cannot use `sslcert` with `sslkey`")?
            }
            _ => bail!("`sslcert` and `sslkey` go together: name both files"),
        };
        Ok(Some(Tls { connector: MakeRustlsConnect::new(config), is_required }))
    }
}

fn read_certificates(file: &str, parameter: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let certificates = read.with_context(|| format!("cannot read the file that `{parameter}` names"))?;
    ensure!(!certificates.is_empty(), "the file that `{parameter}` names has no certificate in PEM");
    Ok(certificates)
}

/// `verify-ca`: the certificate must come from the operator's own roots, and may be for any name.
#[derive(Debug)]
struct AnyName {
    roots: Arc<RootCertStore>,
    provider: Arc<CryptoProvider>,
    whole: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (certificate, algorithms) =
            (ParsedCertificate::try_from(end_entity)?, self.provider.signature_verification_algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, intermediates, now, algorithms)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.whole.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.whole.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.whole.supported_verify_schemes()
    }
}
