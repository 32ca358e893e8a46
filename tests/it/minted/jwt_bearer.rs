use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use super::*;

fn with_key(saved: &str) -> (Setup, Upstream) {
    let auth = json!({"grant": "jwt_bearer", "scopes": ["sheets", "drive"]});
    with_oauth2(auth, &[("issuer", "robot@project.test"), ("private_key", saved)])
}

fn assertion(provider: &Upstream) -> Value {
    let (seen, form) = (provider.last(), form(&provider.last()));
    assert_eq!(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");
    assert_eq!((form.as_object().unwrap().len(), seen.header("authorization")), (2, None));
    verified(form["assertion"].as_str().unwrap())
}

/// The header and claims of a JWT, which must be signed by our key with RS256 and be valid now.
fn verified(jwt: &str) -> Value {
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let public = pem::parse(key("public")).unwrap();
    let public = SubjectPublicKeyInfo::from_der(public.contents()).unwrap().1.subject_public_key.data;
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public);
    public.verify(signed.as_bytes(), &BASE64URL.decode(signature).unwrap()).unwrap();
    let decode = |part| serde_json::from_slice::<Value>(&BASE64URL.decode(part).unwrap()).unwrap();
    let (header, claims) = signed.split_once('.').map(|(header, claims)| (decode(header), decode(claims))).unwrap();
    assert_eq!(header["alg"], "RS256");
    assert!((claims["iat"].as_i64().unwrap()..claims["exp"].as_i64().unwrap()).contains(&now()), "{claims}");
    json!({"header": header, "claims": claims})
}

#[test]
#[ignore = "needs Python"]
fn pyjwt_accepts_an_assertion() {
    let (setup, provider) = with_key(key("pkcs8"));
    assert_eq!(verify(&setup), "ok: ");
    assert_eq!(verified_by_pyjwt(form(&provider.last())["assertion"].as_str().unwrap()), assertion(&provider));
}

#[test]
fn a_key_signs_however_it_was_saved() {
    for pem in [key("pkcs1"), key("pkcs8")] {
        for line_break in ["\n", "\r\n", "\\n", "\\r\\n", " "] {
            let (setup, provider) = with_key(&pem.replace('\n', line_break));
            assert_eq!(verify(&setup), "ok: ", "{line_break:?}");
            let claims = &assertion(&provider)["claims"];
            let issued = claims["iat"].as_i64().unwrap();
            assert_eq!(
                *claims,
                json!({"iss": "robot@project.test", "aud": TOKEN_URL, "iat": issued, "exp": issued + 3600, "scope": "sheets drive"})
            );
            assert_eq!(bearer(&setup.upstream.last()), "minted-token");
        }
    }
}

#[test]
fn a_service_account_file_is_enough_and_only_its_key_is_scrubbed() {
    let file = json!({"client_email": "robot@project.test", "private_key_id": "k1", "private_key": key("pkcs8")});
    let (setup, provider) = with_oauth2(
        json!({"grant": "jwt_bearer", "audience": "https://login.test"}),
        &[("private_key", &format!("{file:#}")), ("subject", "user_17")],
    );
    setup.upstream.respond(|_| Reply::new(200, format!("robot@project.test\n{}", key("pkcs8"))));
    let mut world = setup.start();
    let echoed = world.ping().ok().body;
    let jwt = assertion(&provider);
    assert_eq!(
        [&jwt["header"]["kid"], &jwt["claims"]["iss"], &jwt["claims"]["sub"], &jwt["claims"]["aud"]],
        ["k1", "robot@project.test", "user_17", "https://login.test"]
    );
    assert!(echoed.starts_with("robot@project.test\n-----BEGIN PRIVATE KEY-----\n****"), "{echoed}");
    assert!(key("pkcs8").lines().filter(|line| line.len() == 64).all(|line| !echoed.contains(line)));
    world.assert_never_kept(key("pkcs8").lines().nth(5).unwrap());
}

#[test]
fn a_key_that_cannot_sign_is_named_with_its_cause() {
    let cases = [
        (key("encrypted"), "is encrypted"),
        (key("public"), "holds no private key"),
        (&key("pkcs8")[..300], "holds no private key"),
        (key("elliptic"), "is not an RSA key"),
    ];
    for (saved, cause) in cases {
        let (setup, provider) = with_key(saved);
        assert_contains(&verify(&setup), &format!("refused: the field `private_key` {cause}"));
        provider.assert_untouched();
    }
    let (setup, provider) = with_oauth2(json!({"grant": "jwt_bearer"}), &[("private_key", key("pkcs8"))]);
    assert_eq!(verify(&setup), "refused: the field `issuer` has no value");
    provider.assert_untouched();
}
