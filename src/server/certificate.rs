//! Loading and checking the TLS certificates of the guest and admin ports.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::{Error, ServerConfig};

use crate::config::{CertFiles, Config, Pins, read_secret};
use crate::credential::Validity;
use crate::model::credential::SecretRef;
use crate::secret::Secret;

#[derive(Clone, Copy)]
pub enum PortKind {
    Guest,
    Admin,
}

impl PortKind {
    pub const BOTH: [Self; 2] = [Self::Guest, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Guest => "guest",
            Self::Admin => "admin",
        }
    }

    pub(super) fn files(self, config: &Config) -> Option<&CertFiles> {
        match self {
            Self::Guest => config.tls.guest.as_ref(),
            Self::Admin => config.tls.admin.as_ref(),
        }
    }

    /// The configuration key that holds the port's public URL, and that URL.
    fn url(self, config: &Config) -> Option<(&'static str, url::Url)> {
        match self {
            Self::Guest => Some(("public_url", config.public_url().parse().ok()?)),
            Self::Admin => Some(("admin_url", config.admin_url()?)),
        }
    }
}

pub struct Certificate {
    pub(super) server: Arc<ServerConfig>,
    pub validity: Validity,
    /// Why the certificate does not match the port's URL, if it does not.
    pub mismatch: Option<String>,
}

impl Certificate {
    /// `None` if the port speaks plain HTTP.
    pub fn load(port: PortKind, config: &Config) -> Result<Option<Self>> {
        let loaded = port.files(config).map(|files| Self::read(files, &config.pins, port.url(config)));
        loaded.transpose().with_context(|| format!("`tls.{}` cannot be used", port.name()))
    }

    /// Why clients would reject the certificate. This is only a warning, since a proxy in front may still accept it.
    pub fn problem(&self) -> Option<String> {
        self.validity.error_at(Timestamp::now()).or_else(|| self.mismatch.clone())
    }

    #[expect(deprecated, reason = "ring is the one provider in the build")]
    fn read(files: &CertFiles, pins: &Pins, url: Option<(&str, url::Url)>) -> Result<Self> {
        let (cert, key) = (files.cert.display(), files.key.display());
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(read_pem(&files.cert, pins)?.expose().as_bytes()).collect();
        let chain = chain.map_err(|_| anyhow!("{cert} is damaged or cut short"))?;
        let own = chain.first().with_context(|| format!("{cert} holds no PEM certificate"))?;
        let validity = Validity::from_der(own).with_context(|| format!("{cert} is damaged or cut short"))?;
        let mismatch = url.and_then(|url| url_mismatch(own, url));

        let mut server =
            match ServerConfig::builder().with_no_client_auth().with_single_cert(chain, read_key(files, pins)?) {
                Ok(server) => server,
                Err(Error::InconsistentKeys(_)) => bail!("{key} is not the key of the first certificate in {cert}"),
                Err(Error::InvalidCertificate(why)) => bail!("{cert} is not a usable X.509 v3 certificate: {why}"),
                Err(_) => bail!("{key} is not a key for RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"),
            };
        // No HTTP/2: a tunnel takes over its whole connection.
        server.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        Ok(Self { server: server.into(), validity, mismatch })
    }
}

fn read_pem(path: &Path, pins: &Pins) -> Result<Secret> {
    read_secret(&SecretRef::File(path.into()), pins).map_err(|error| match error.downcast_ref::<std::io::Error>() {
        Some(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
            anyhow!("{} is not PEM text; `openssl` converts DER and PKCS #12", path.display())
        }
        _ => error,
    })
}

fn read_key(files: &CertFiles, pins: &Pins) -> Result<PrivateKeyDer<'static>> {
    let (text, path) = (read_pem(&files.key, pins)?, files.key.display());
    let is_encrypted = ["BEGIN ENCRYPTED", "4,ENCRYPTED"].iter().any(|mark| text.expose().contains(mark));
    ensure!(!is_encrypted, "{path} has a passphrase; `openssl pkey` writes a copy without one");
    // Discard the parser's error, which could quote the key.
    PrivateKeyDer::from_pem_slice(text.expose().as_bytes()).map_err(|_| anyhow!("{path} holds no PEM private key"))
}

fn url_mismatch(certificate: &CertificateDer<'_>, (key, url): (&str, url::Url)) -> Option<String> {
    if url.scheme() != "https" {
        return Some(format!("`{key}` starts with http://, and the port speaks TLS"));
    }
    let host = url.host_str()?.trim_matches(['[', ']']);
    let (parsed, name) = (ParsedCertificate::try_from(certificate).ok()?, ServerName::try_from(host).ok()?);
    rustls::client::verify_server_name(&parsed, &name).err()?;
    Some(format!("the certificate does not name {host}, the host in `{key}`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ConfigFile;

    #[test]
    fn a_file_that_becomes_a_link_after_the_check_of_trust_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let [file, cert, other] = ["keyhatch.yaml", "cert", "other"].map(|name| folder.path().join(name));
        std::fs::write(&file, "tls: { admin: { cert: cert, key: key } }").unwrap();
        std::fs::write(&other, "another file").unwrap();
        let (config, ..) = Config::read(&ConfigFile::found(file).for_inspection()).unwrap();
        std::os::unix::fs::symlink(other, cert).unwrap();
        let error = Certificate::load(PortKind::Admin, &config).err().unwrap();
        assert!(format!("{error:#}").contains("it changed"), "{error:#}");
    }
}
