//! Call tokens: JWTs signed with HS256.

use std::ops::Range;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;

use crate::model::refusal::Refusal;
use crate::model::text::is_valid_id;
use crate::model::workspace::Mode;
use crate::secret::Secret;
use crate::wire::Code;

const MIN_KEY_BYTES: usize = 32;
const MAX_TOKEN_BYTES: usize = 64 * 1024;
const MAX_LABEL_BYTES: usize = 256;
/// How far the minting host's clock may run ahead of ours. Never applied to expiry.
pub(super) const CLOCK_SKEW_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claims {
    pub ws: String,
    pub cmd: String,
    /// A JWT's times are seconds, and may have a fraction.
    #[serde(serialize_with = "whole_seconds")]
    pub exp: f64,
    #[serde(default, skip_serializing)]
    pub nbf: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "exact_seconds")]
    pub iat: Option<f64>,
    /// This travels in the JWT's header, so that the payload has only the claims that hosts know.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "keyhatch_life")]
    pub incarnation: Option<IncarnationClaim>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_calls: Option<u64>,
    /// Entries are `connector.tool` or `connector.*`. They can only narrow what the workspace grants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Entries are `connector:value`. A call of that connector which acts on anything else waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

/// Identifies the workspace's incarnation in a token that Keyhatch minted, without relying on clocks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IncarnationClaim {
    pub(super) actor: String,
    /// `None` if the token was minted from the configuration files alone, without the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) number: Option<u64>,
}

impl Claims {
    pub fn mode(&self) -> Mode {
        self.mode.unwrap_or_default()
    }

    pub fn allows_tool(&self, grant: &str, tool: &str) -> bool {
        let names = |entry: &String| entry.split_once('.').is_some_and(|(g, t)| g == grant && (t == tool || t == "*"));
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(names))
    }

    pub fn allows_any_tool_of(&self, grant: &str) -> bool {
        let names = |entry: &String| entry.split_once('.').is_some_and(|(g, _)| g == grant);
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(names))
    }

    pub fn check_labels(&self) -> Result<(), String> {
        let labels = [Some(&self.ws), Some(&self.cmd), self.session.as_ref()];
        if labels.into_iter().flatten().all(|label| (1..=MAX_LABEL_BYTES).contains(&label.len())) {
            return Ok(());
        }
        Err(format!("`ws`, `cmd` and `session` must have 1 to {MAX_LABEL_BYTES} bytes"))
    }

    /// This is separate from the signature check, so that the record of an expired token can still name its command.
    pub fn check_time(&self, now: Timestamp, max_ttl: Duration) -> Result<(), Refusal> {
        let now = seconds(now);
        if self.exp <= now {
            let hint = "A token lasts for one command. Run the command again, so that it gets a new one.";
            return Err(Refusal::new(Code::TokenExpired, "the call token has expired", hint));
        }
        if self.exp > now + max_ttl.as_secs_f64() + CLOCK_SKEW_SECONDS {
            return Err(invalid("it expires later than `limits.max_ttl` allows"));
        }
        if self.nbf.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) {
            return Err(invalid("its `nbf` is in the future"));
        }
        Ok(())
    }
}

/// The bearer of a token that one of our keys signed.
#[derive(Debug, Default)]
pub struct Caller {
    pub claims: Claims,
    /// The token's secret part, kept so that outgoing requests can be searched for it.
    pub signature: Option<Secret>,
}

impl Caller {
    /// The position of the token's signature in `bytes`.
    pub fn find_token(&self, bytes: &[u8]) -> Option<Range<usize>> {
        let signature = self.signature.as_ref()?.expose();
        memchr::memmem::find(bytes, signature.as_bytes()).map(|start| start..start + signature.len())
    }
}

pub struct TokenKeys {
    signing: Hmac<Sha256>,
    older: Vec<Hmac<Sha256>>,
}

impl TokenKeys {
    /// Keys are separated by commas. The first one signs, and all of them verify.
    pub fn parse(keys: &Secret) -> Result<Self, String> {
        let too_short =
            || format!("each signing key must have {MIN_KEY_BYTES} bytes or more; `openssl rand -hex 32` makes one");
        let mut keys = keys.expose().split(',').map(str::trim).filter(|key| !key.is_empty()).map(|key| {
            Hmac::new_from_slice(key.as_bytes()).ok().filter(|_| key.len() >= MIN_KEY_BYTES).ok_or_else(too_short)
        });
        Ok(Self { signing: keys.next().ok_or_else(too_short)??, older: keys.collect::<Result<_, _>>()? })
    }

    /// Identifies each key, and reveals no more about it than a token does. The signing key comes first.
    pub fn fingerprints(&self) -> Vec<String> {
        let keys = std::iter::once(&self.signing).chain(&self.older);
        keys.map(|key| sign(key, "fingerprint")).collect()
    }

    pub fn mint(&self, claims: &Claims) -> Result<String, serde_json::Error> {
        let (mut header, mut claims) = (json!({"alg": "HS256", "typ": "JWT"}), claims.clone());
        if let Some(incarnation) = claims.incarnation.take() {
            header["keyhatch_life"] = serde_json::to_value(incarnation)?;
        }
        let signed = [header.to_string(), serde_json::to_string(&claims)?].map(|part| BASE64URL.encode(part)).join(".");
        Ok(format!("{signed}.{}", sign(&self.signing, &signed)))
    }

    /// Checks the signature before it reads anything that the token says.
    pub fn verify(&self, token: &str) -> Result<Caller, Refusal> {
        let malformed = || invalid(if token.is_empty() { "none was sent" } else { "it is not a JWT" });
        let (signed, signature) =
            token.rsplit_once('.').filter(|_| token.len() <= MAX_TOKEN_BYTES).ok_or_else(malformed)?;
        let (header, payload) = signed.split_once('.').ok_or_else(malformed)?;
        let tag = BASE64URL.decode(signature).map_err(|_| malformed())?;
        let mut keys = std::iter::once(&self.signing).chain(&self.older);
        if !keys.any(|key| key.clone().chain_update(signed).verify_slice(&tag).is_ok()) {
            return Err(invalid("it is not signed with HS256 and this gateway's key"));
        }
        let header: JwtHeader = decode(header)?;
        if header.alg != "HS256" || header.crit.is_some() {
            return Err(invalid("its header must say `alg: HS256`, with no `crit`"));
        }
        let claims = Claims { incarnation: header.keyhatch_life, ..decode(payload)? };
        claims.check_labels().map_err(|error| invalid(&error))?;
        // If an entry such as `!api.delete` were ignored, `api.*` would still allow the tool that it meant to exclude.
        if claims.tools.iter().flatten().any(|entry| !entry.splitn(2, '.').all(|part| is_valid_id(part, ".*"))) {
            return Err(invalid("each entry of `tools` must be `GRANT.TOOL` or `GRANT.*`, and none can exclude"));
        }
        Ok(Caller { claims, signature: Some(Secret::new(signature)) })
    }
}

#[derive(Deserialize)]
struct JwtHeader {
    alg: String,
    crit: Option<IgnoredAny>,
    keyhatch_life: Option<IncarnationClaim>,
}

fn sign(key: &Hmac<Sha256>, text: &str) -> String {
    BASE64URL.encode(key.clone().chain_update(text).finalize().into_bytes())
}

fn decode<T: DeserializeOwned>(part: &str) -> Result<T, Refusal> {
    let bytes = BASE64URL.decode(part).map_err(|_| invalid("it is not a JWT"))?;
    serde_json::from_slice(&bytes).map_err(|error| {
        invalid(&error.to_string()).recorded_as("the call token is not valid: its header or claims are malformed")
    })
}

fn whole_seconds<S: serde::Serializer>(seconds: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(seconds.ceil() as i64)
}

/// Some JWT libraries read only whole seconds, and a host's fraction must not be lost from a held call.
fn exact_seconds<S: serde::Serializer>(seconds: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match seconds {
        Some(whole) if whole.fract() == 0.0 => whole_seconds(whole, serializer),
        other => other.serialize(serializer),
    }
}

pub(super) fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

fn invalid(why: &str) -> Refusal {
    Refusal::new(
        Code::TokenInvalid,
        format!("the call token is not valid: {why}"),
        "Send NH_CALL_TOKEN as it was given, as `Authorization: Bearer TOKEN`. Only the host can make another.",
    )
    .recorded_whole()
}
