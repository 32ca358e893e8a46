//! Input: a JWT's header, a line break, and its payload.
#![no_main]

use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use keyhatch_fuzz::policy::TokenKeys;
use keyhatch_fuzz::secret::Secret;
use ring::hmac;
use serde_json::{Value, json};

const KEY: &str = "a key of thirty-two bytes or more";
const NOW: i64 = 1_800_000_000;
static KEYS: LazyLock<TokenKeys> = LazyLock::new(|| TokenKeys::parse(&Secret::new(KEY)).unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    assert!(KEYS.verify(&String::from_utf8_lossy(data)).is_err(), "nobody signed this");

    let Some(end) = memchr::memchr(b'\n', data) else { return };
    let (header, payload) = (&data[..end], &data[end + 1..]);
    let signed = format!("{}.{}", BASE64URL.encode(header), BASE64URL.encode(payload));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY.as_bytes()), signed.as_bytes());
    let token = format!("{signed}.{}", BASE64URL.encode(tag));
    let Ok(caller) = KEYS.verify(&token) else { return };
    let claims = &caller.claims;

    if let Ok(Value::Object(header)) = serde_json::from_slice(header) {
        assert!(header["alg"] == "HS256" && header.get("crit").is_none_or(Value::is_null));
    }
    if let Ok(said @ Value::Object(_)) = serde_json::from_slice(payload) {
        let read = json!([claims.ws, claims.cmd, claims.tools, claims.max_calls]);
        assert_eq!(read, json!([said["ws"], said["cmd"], said["tools"], said["max_calls"]]));
    }
    if claims.check_time(Timestamp::from_second(NOW).unwrap(), Duration::from_secs(3600)).is_ok() {
        assert!(claims.exp > NOW as f64 && claims.exp <= (NOW + 3605) as f64);
        let again = KEYS.verify(&KEYS.mint(claims).unwrap()).unwrap();
        assert_eq!(json!(again.claims), json!(claims));
    }

    // A second spelling would get past the search for the token in requests.
    assert!(caller.find_token(token.as_bytes()).is_some());
    let sum: usize = data.iter().map(|byte| usize::from(*byte)).sum();
    for at in [sum % token.len(), token.len() - 1] {
        let mut changed = token.clone().into_bytes();
        changed[at] ^= 1 + (sum % 127) as u8;
        assert!(KEYS.verify(str::from_utf8(&changed).unwrap()).is_err());
    }
    assert!(KEYS.verify(&format!("{token}=")).is_err());
});
