//! Minting and verifying call tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use ring::hmac;

use super::*;
use crate::model::notation::Span;

const KEY: &str = "0123456789abcdef0123456789abcdef";
const OTHER_KEY: &str = "fedcba9876543210fedcba9876543210";
const HEADER: &str = r#"{"alg":"HS256"}"#;
const PAYLOAD: &str = r#"{"ws":"w","cmd":"c","exp":1}"#;
const NOW: Timestamp = Timestamp::constant(1000, 0);

fn keys(text: &str) -> Result<TokenKeys, String> {
    TokenKeys::parse(&Secret::new(text))
}

fn signed(key: &str, header: &str, payload: &str) -> String {
    let text = format!("{}.{}", BASE64URL.encode(header), BASE64URL.encode(payload));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes());
    format!("{text}.{}", BASE64URL.encode(tag))
}

fn verifies(token: &str) -> bool {
    keys(KEY).unwrap().verify(token).is_ok()
}

#[test]
fn the_first_key_signs_all_verify_and_none_is_short() {
    let both = keys(&format!("{KEY}, {OTHER_KEY},")).unwrap();
    let token = both.mint(&yaml("{ws: w, cmd: c, exp: 1.5}")).unwrap();
    assert_eq!(token, signed(KEY, r#"{"alg":"HS256","typ":"JWT"}"#, r#"{"ws":"w","cmd":"c","exp":2}"#));
    assert!(both.verify(&token).is_ok() && both.verify(&signed(OTHER_KEY, HEADER, PAYLOAD)).is_ok());
    assert!(["", &KEY[1..], &format!("{KEY},short")].iter().all(|text| keys(text).is_err()));
}

#[test]
fn a_time_of_minting_is_written_in_whole_seconds_unless_it_has_a_fraction() {
    for iat in ["7", "7.5"] {
        assert_eq!(json!(yaml::<Claims>(&format!("{{ws: w, cmd: c, exp: 0, iat: {iat}}}")))["iat"].to_string(), iat);
    }
}

#[test]
fn a_command_s_claims_have_all_that_it_asked_for() {
    let asked =
        json!({"mode": "mock", "max_calls": 3, "tools": ["forge.me"], "targets": ["forge:a/b"], "session": "s"});
    let mut spec = asked.clone();
    (spec["workspace"], spec["id"]) = ("w".into(), "c".into());
    let spec: CommandSpec = serde_json::from_value(spec).unwrap();
    let claims = json!(spec.claims(forge("", "").workspace(), NOW, Span::seconds(60)).unwrap());
    assert!(
        asked.as_object().unwrap().iter().all(|(key, value)| claims[key] == *value) && claims["cmd"] == "c",
        "{claims}"
    );
    assert!(json!(schemars::schema_for!(CommandSpec))["properties"]["mode"].to_string().contains("\"discard\""));
}

#[test]
fn fingerprints_tell_keys_apart_in_their_order() {
    let of = |text: &str| keys(text).unwrap().fingerprints();
    assert_ne!(of(KEY), of(OTHER_KEY));
    assert_eq!(of(&format!("{OTHER_KEY},{KEY}")), [of(OTHER_KEY), of(KEY)].concat());
}

#[test]
fn a_token_needs_our_signature_our_algorithm_and_labels_of_a_sane_length() {
    let with = |key: &str, length: usize| {
        let mut payload: Value = serde_json::from_str(PAYLOAD).unwrap();
        payload[key] = "x".repeat(length).into();
        signed(KEY, HEADER, &payload.to_string())
    };
    assert!(verifies(&signed(KEY, HEADER, PAYLOAD)));
    assert!(verifies(&signed(KEY, HEADER, r#"{"ws":"w","cmd":"c","exp":1,"tools":["api.*","wiki.pages.get"]}"#)));
    for label in ["ws", "cmd", "session"] {
        assert_eq!(
            [0, 1, 256, 257].map(|length| verifies(&with(label, length))),
            [false, true, true, false],
            "{label}"
        );
    }
    assert!(verifies(&with("padding", 49_000)) && !verifies(&with("padding", 49_200)));
    for token in [
        signed(OTHER_KEY, HEADER, PAYLOAD),
        signed(KEY, r#"{"alg":"none"}"#, PAYLOAD),
        signed(KEY, r#"{"alg":"HS256","crit":["b64"]}"#, PAYLOAD),
        signed(KEY, HEADER, r#"{"ws":"w","cmd":"c"}"#),
        signed(KEY, HEADER, r#"{"ws":"w","cmd":"c","exp":1,"tools":["api.*","!api.write"]}"#),
        signed(KEY, HEADER, PAYLOAD) + "=",
        "a.b".into(),
    ] {
        assert!(!verifies(&token), "{token}");
    }
}

#[test]
fn the_clock_may_be_five_seconds_off_but_never_for_expiry() {
    for (times, outcome) in [
        ("exp: 1000", "token_expired"),
        ("exp: 1000.5", "ok"),
        ("exp: 1065", "ok"),
        ("exp: 1065.5", "token_invalid"),
        ("exp: 1060, nbf: 1005", "ok"),
        ("exp: 1060, nbf: 1005.5", "token_invalid"),
    ] {
        let checked = yaml::<Claims>(&format!("{{ws: w, cmd: c, {times}}}")).check_time(NOW, Duration::from_secs(60));
        assert_eq!(checked.map_or_else(|refusal| refusal.code.as_str(), |()| "ok"), outcome, "{times}");
    }
}

#[test]
fn a_command_gets_claims_only_for_what_its_workspace_has() {
    let scene = Fixture::with_grant("connector: api, tools: [read, loud]");
    let claims = |scene: &Fixture, keys: &str, max_ttl| {
        yaml::<CommandSpec>(&format!("{{workspace: w, {keys}}}")).claims(scene.workspace(), NOW, Span::seconds(max_ttl))
    };
    for (keys, max_ttl, exp) in [
        ("", 3600, Some(1900.0)),
        ("", 60, Some(1060.0)),
        ("ttl: 60s", 60, Some(1060.0)),
        ("ttl: 61s", 60, None),
        ("ttl: 0s", 60, None),
        ("id: ''", 60, None),
        ("tools: [api.read, api.loud, 'api.*']", 60, Some(1060.0)),
        ("tools: [api.read, api.write]", 60, None),
    ] {
        assert_eq!(claims(&scene, keys, max_ttl).ok().map(|claims| claims.unwrap().exp), exp, "{keys}");
    }
    assert!(claims(&Fixture::new("{}"), "", 60).unwrap().is_none());
}
