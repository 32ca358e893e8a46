//! Signs JWTs with RS256, and parses RSA private keys from PEM or from a service account's key file.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use secrecy::zeroize::Zeroizing;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::credential::CredentialError;
use crate::secret::Secret;

pub(super) struct SigningKey {
    pair: RsaKeyPair,
    /// `owner` and `id` are known if the key came from a service account's key file.
    pub owner: Option<String>,
    pub id: Option<String>,
}

/// A service account's key file.
#[derive(Deserialize)]
struct KeyFile {
    private_key: String,
    client_email: Option<String>,
    private_key_id: Option<String>,
}

impl SigningKey {
    pub fn parse(saved: &str) -> Result<Self, CredentialError> {
        let unusable = |why: &str| CredentialError::refused(format!("the field `private_key` {why}"));
        let (text, owner, id) = extract_pem(saved);
        if text.expose().contains("ENCRYPTED") {
            return Err(unusable("is encrypted; `openssl pkey -in FILE` prints it without its passphrase"));
        }
        let blocks = pem::parse_many(text.expose()).unwrap_or_default();
        let block = blocks.into_iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
        let block = block.ok_or_else(|| unusable("holds no private key in PEM, with its BEGIN and END lines"))?;
        let parse = if block.tag() == "RSA PRIVATE KEY" { RsaKeyPair::from_der } else { RsaKeyPair::from_pkcs8 };
        let pair = parse(&Zeroizing::new(block.into_contents()))
            .map_err(|_| unusable("is not an RSA key of 2048 to 4096 bits in PKCS#1 or PKCS#8"))?;
        Ok(Self { pair, owner, id })
    }

    pub fn sign(&self, claims: &Value) -> Result<Secret, CredentialError> {
        let mut header = json!({"alg": "RS256", "typ": "JWT"});
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        let signed = format!("{}.{}", BASE64URL.encode(header.to_string()), BASE64URL.encode(claims.to_string()));
        let mut signature = vec![0; self.pair.public().modulus_len()];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| CredentialError::refused("the field `private_key` cannot sign"))?;
        Ok(Secret::new(format!("{signed}.{}", BASE64URL.encode(signature))))
    }
}

/// The part of a saved key to scrub. It omits the BEGIN and END lines, which ordinary responses contain too.
pub(in crate::credential) fn key_material(saved: &str) -> Secret {
    let (text, ..) = extract_pem(saved);
    // Splitting at the dashes yields contents and labels alternately.
    let contents: Vec<&str> = text.expose().split("-----").step_by(2).flat_map(str::split_whitespace).collect();
    Secret::new(contents.join("\n").trim_matches(['"', '\'', '\n']))
}

/// The PEM text with real line breaks, and the key's owner and id if it came in a service account's file.
fn extract_pem(saved: &str) -> (Secret, Option<String>, Option<String>) {
    match serde_json::from_str(saved) {
        Ok(KeyFile { private_key, client_email, private_key_id }) => {
            (Secret::new(private_key), client_email, private_key_id)
        }
        Err(_) => (Secret::new(saved.replace("\\r", "").replace("\\n", "\n").replace('\r', "")), None, None),
    }
}
