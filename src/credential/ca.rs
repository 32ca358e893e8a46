//! The certificate authority that issues TLS certificates for intercepted hosts.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::{RootCertStore, ServerConfig};

use crate::config::{CaFiles, Config, read_secret};
use crate::egress::pem_bundle;
use crate::model::credential::SecretRef;
use crate::secret::Secret;
use crate::store::{MasterKey, Store};

const DAY: Duration = Duration::from_secs(86_400);
const CA_LIFETIME: Duration = Duration::from_secs(10 * 365 * 86_400);
const LEAF_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
const MAX_CACHED_LEAVES: u64 = 4096;

pub struct Ca {
    /// The certificate chain that a guest must trust.
    pub pem: String,
    chain: Vec<CertificateDer<'static>>,
    issuer: Issuer<'static, KeyPair>,
    /// Cached by host name. Age is measured by the wall clock, since the monotonic clock stops while a laptop sleeps.
    leaves: moka::sync::Cache<Arc<str>, (Arc<ServerConfig>, SystemTime)>,
}

impl Ca {
    /// Loads the operator's CA from its files, or else the one in the store, which is generated on first use.
    pub fn load(config: &Config, store: &Store, master: &MasterKey) -> Result<Self> {
        if let Some(CaFiles { cert, key }) = &config.ca {
            let read = |path: &std::path::Path| read_secret(&SecretRef::File(path.into()), &config.pins);
            let ca = Self::from_pem(read(cert)?.expose(), read(key)?.expose());
            let ca = ca.with_context(|| format!("cannot sign with {} and {}", cert.display(), key.display()))?;
            ca.defect().inspect(|defect| tracing::warn!("{defect}"));
            return Ok(ca);
        }
        let generate = |store: &Store| match store.load_secret("ca", master)? {
            Some(won_the_race) => Ok(won_the_race),
            None => generate().and_then(|made| store.save_secret("ca", &made, master).map(|()| made)),
        };
        let both = store.load_secret("ca", master)?.map_or_else(|| store.transact(generate), Ok)?;
        Self::from_pem(both.expose(), both.expose())
    }

    fn from_pem(certificates: &str, key: &str) -> Result<Self> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(certificates.as_bytes()).collect::<Result<_, _>>()?;
        let key = PrivatePkcs8KeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| anyhow!("the key is not unencrypted PKCS #8; `openssl pkcs8 -topk8 -nocrypt` converts it"))?;
        let own = chain.first().context("there is no certificate")?;
        let ca = Self {
            pem: pem_bundle(&chain),
            issuer: Issuer::from_ca_cert_der(own, KeyPair::try_from(&key)?)?,
            leaves: moka::sync::Cache::new(MAX_CACHED_LEAVES),
            chain,
        };
        ca.check().context("the key is not the certificate's, or the certificate is not that of a CA").map(|()| ca)
    }

    /// Signs and verifies a test certificate. A wrong key would otherwise show only in each guest's handshake.
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    fn check(&self) -> Result<()> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.chain.first().cloned());
        let (leaf, _) = self.sign("check.invalid")?;
        let verifier = WebPkiServerVerifier::builder(roots.into()).build()?;
        verifier.verify_server_cert(&leaf, &[], &"check.invalid".try_into()?, &[], UnixTime::now())?;
        Ok(())
    }

    /// Why strict clients would refuse this CA. Others accept it, so it still loads.
    pub fn defect(&self) -> Option<String> {
        self.chain.iter().zip(1..).find_map(|(certificate, number)| {
            let missing = super::ca_profile::defect(certificate)?;
            Some(format!(
                "certificate {number} of `ca.cert` has no {missing}, so Python 3.13 and other strict clients refuse it"
            ))
        })
    }

    /// Returns a TLS server configuration with a certificate for `host`.
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    pub fn server_config(&self, host: &Arc<str>) -> Result<Arc<ServerConfig>> {
        let is_fresh = |(_, made): &(_, SystemTime)| made.elapsed().is_ok_and(|age| age < LEAF_LIFETIME / 2);
        if let Some((server, _)) = self.leaves.get(host).filter(is_fresh) {
            return Ok(server);
        }
        let (leaf, key) = self.sign(host.trim_matches(['[', ']']))?;
        let chain = [leaf].into_iter().chain(self.chain.iter().cloned()).collect();
        let mut server = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key.into())?;
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into(), b"http/1.0".into()];
        let server = Arc::new(server);
        self.leaves.insert(host.clone(), (server.clone(), SystemTime::now()));
        Ok(server)
    }

    fn sign(&self, name: &str) -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>)> {
        let mut leaf =
            with_name_and_validity(CertificateParams::new([name.into()])?, "Intercepted by Keyhatch", LEAF_LIFETIME);
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok((leaf.signed_by(&key, &self.issuer)?.der().clone(), key.serialize_der().into()))
    }
}

/// Generates a CA certificate and its key, as PEM.
fn generate() -> Result<Secret> {
    let mut ca = with_name_and_validity(
        CertificateParams::default(),
        &format!("Keyhatch CA {:08x}", rand::random::<u32>()),
        CA_LIFETIME,
    );
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let key = new_key()?;
    Ok(Secret::new(ca.self_signed(&key)?.pem() + &key.serialize_pem()))
}

/// Uses P-256, since the crate's default, P-384, makes each handshake several times slower on both sides.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Sets the name and the validity period, which starts a day ago to allow for guests whose clocks are behind.
fn with_name_and_validity(mut params: CertificateParams, common_name: &str, lifetime: Duration) -> CertificateParams {
    (params.not_before, params.not_after) = ((SystemTime::now() - DAY).into(), (SystemTime::now() + lifetime).into());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}
