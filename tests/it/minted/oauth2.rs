use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::*;

const CLIENT: [(&str, &str); 2] = [("client_id", "app:1"), ("client_secret", "p@ss word+/")];

fn with_client_credentials() -> (Setup, Upstream) {
    with_oauth2(json!({"grant": "client_credentials", "scopes": ["read", "write"]}), &CLIENT)
}

/// Answers `minted-token-1`, `minted-token-2` and so on.
fn count_tokens(provider: &Upstream, expires_in: Value) {
    let count = AtomicUsize::new(1);
    provider.respond(move |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let token = format!("minted-token-{}", count.fetch_add(1, Ordering::SeqCst));
        Reply::json(200, json!({"access_token": token, "expires_in": expires_in}))
    });
}

#[test]
#[ignore = "needs Node and Python"]
fn a_real_oauth_server_mints_tokens_that_reach_the_api() {
    let (dir, port) = (TestDir::new(), free_port());
    let server = tool("node/node_modules/.bin/oauth2-mock-server");
    let _server = dir.spawn(&mut dir.command(server, &["-a", "127.0.0.1", "-p", &port.to_string()]), "server.log");
    let keys = eventually("the OAuth server", || http().get(format!("http://127.0.0.1:{port}/jwks")).call().ok());
    let keys = TestResponse::from(keys).ok().body;

    let refreshing = [CLIENT[0], CLIENT[1], ("refresh_token", "first-refresh-token")];
    for (grant, fields) in [("client_credentials", &CLIENT[..]), ("refresh_token", &refreshing[..])] {
        let mut setup = Setup::new();
        let url = format!("http://127.0.0.1:{port}/token");
        set_credential(
            &mut setup,
            json!({"type": "oauth2", "token_url": url, "grant": grant, "scopes": ["read"]}),
            fields,
        );
        setup.config["egress"]["allow_private"] = json!(["api.test", "127.0.0.1"]);
        setup.upstream.respond(echo_authorization);
        let mut world = setup.start();
        let echoed = world.ping().ok().body;
        let token = bearer(&world.upstream.last());
        assert_eq!(echoed, format!("Bearer {}", "*".repeat(token.len())));
        assert_eq!(python("check_rs256.py", &[&token, &keys])["claims"]["scope"], "read");
        world.assert_never_kept(&token);
    }
}

#[test]
fn the_client_secret_goes_in_one_place_and_never_to_the_api() {
    let (mut setup, provider) = with_client_credentials();
    assert_eq!(verify(&setup), "ok: ");
    let basic = format!("Basic {}", BASE64.encode("app%3A1:p%40ss+word%2B%2F"));
    assert_eq!(provider.last().header("authorization"), Some(&*basic));
    assert_eq!(form(&provider.last()), json!({"grant_type": "client_credentials", "scope": "read write"}));

    setup.config["credentials"]["key"]["auth"]["client_auth"] = "body".into();
    assert_eq!(verify(&setup), "ok: ");
    assert_eq!(provider.last().header("authorization"), None);
    assert_eq!(
        form(&provider.last()),
        json!({"grant_type": "client_credentials", "scope": "read write", "client_id": "app:1", "client_secret": "p@ss word+/"})
    );
    assert_eq!(bearer(&setup.upstream.last()), "minted-token");
    assert!(!format!("{:?}", setup.upstream.requests()).contains("word"));
}

#[test]
fn a_public_client_names_itself_in_the_body() {
    let (setup, provider) = with_oauth2(json!({}), &[("client_id", "app"), ("refresh_token", "refresh-1")]);
    assert_eq!(verify(&setup), "ok: ");
    assert_eq!(provider.last().header("authorization"), None);
    assert_eq!(
        form(&provider.last()),
        json!({"grant_type": "refresh_token", "refresh_token": "refresh-1", "client_id": "app"})
    );
}

#[test]
fn a_template_may_place_the_token() {
    let headers = json!({"X-Token": "v1 {access_token}", "Client-Id": "{client_id}"});
    let (setup, _provider) = with_oauth2(json!({"grant": "client_credentials", "headers": headers}), &CLIENT);
    assert_eq!(verify(&setup), "ok: ");
    let seen = setup.upstream.last();
    assert_eq!(
        ["x-token", "client-id", "authorization"].map(|name| seen.header(name)),
        [Some("v1 minted-token"), Some("app:1"), None]
    );
}

#[test]
fn every_spelling_of_a_good_answer_gives_the_token() {
    let (setup, provider) = with_client_credentials();
    let responses = [
        r#"{"access_token": "token/0"}"#,
        r#"{"access_token": "token/1", "expires_in": "3600", "error": null}"#,
        r#"{"access_token": "token/2", "expires_in": 1e300, "token_type": "bot"}"#,
        r#"{"access_token": "token/3", "expires_in": -1, "scope": ["read"]}"#,
        "\u{feff}{\"access_token\": \"token/4\", \"expires_in\": 3599.5}",
        "token_type=bearer&expires_in=3600&access_token=token%2F5\n",
    ];
    for (index, body) in responses.into_iter().enumerate() {
        provider.respond(move |_| Reply::new(200, body).header("content-type", "text/plain"));
        assert_eq!(verify(&setup), "ok: ", "{body}");
        assert_eq!(bearer(&setup.upstream.last()), format!("token/{index}"));
    }
}

#[test]
fn a_bad_answer_is_told_apart_sends_nothing_and_repeats_no_free_text() {
    let (setup, provider) = with_client_credentials();
    let responses = [
        (400, r#"{"error": "invalid_grant", "error_description": "FREE"}"#, "refused", "new consent"),
        (401, r#"{"error": "invalid_client"}"#, "refused", "`client_auth`"),
        (200, r#"{"error": "FREE", "access_token": "decoy-token"}"#, "refused", "not a standard one"),
        (200, "error=invalid_scope&error_description=FREE", "refused", "`scopes`"),
        (400, r#"{"error": "temporarily_unavailable"}"#, "could_not_check", "later"),
        (429, "FREE", "throttled", "429"),
        (503, r#"{"error": "invalid_grant"}"#, "could_not_check", "503"),
        (200, "<html>FREE</html>", "could_not_check", "no usable access token"),
        (200, r#"{"access_token": "FREE\r\nX-More: 1"}"#, "could_not_check", "no usable access token"),
    ];
    for (status, body, result, cause) in responses {
        provider.respond(move |_| Reply::new(status, body));
        let said = verify(&setup);
        assert!(said.starts_with(result) && said.contains(cause) && !said.contains("FREE"), "{body}: {said}");
    }
    setup.upstream.assert_untouched();
}

#[test]
fn the_token_url_goes_through_the_guard_and_is_not_redirected_elsewhere() {
    let (mut setup, provider) = with_client_credentials();
    setup.config["egress"]["allow_private"] = json!(["api.test"]);
    assert_contains(&verify(&setup), "private_address");
    setup.config["credentials"]["key"]["auth"]["token_url"] = "http://other.test:443/token".into();
    assert_contains(&format!("{:?}", setup.save().keyhatch(&["credential", "verify"])), "without TLS");
    provider.assert_untouched();

    let (setup, provider) = with_client_credentials();
    for status in [302, 307] {
        provider.respond(move |_| Reply::redirect(status, "https://files.test/token"));
        assert!(!verify(&setup).starts_with("ok"));
    }
    assert_eq!(provider.requests().len(), 2);
    setup.upstream.assert_untouched();
}

#[test]
fn racing_calls_mint_once_and_a_401_mints_again() {
    let (setup, provider) = with_client_credentials();
    count_tokens(&provider, json!(3600));
    let mut world = setup.start();
    std::thread::scope(|scope| (0..12).for_each(|_| drop(scope.spawn(|| world.ping().ok()))));
    assert_eq!((provider.requests().len(), world.upstream.requests().len()), (1, 12));

    world
        .upstream
        .respond(|seen| if bearer(seen) == "minted-token-1" { Reply::new(401, "") } else { echo_authorization(seen) });
    assert_eq!(world.ping().ok().body, "Bearer **************");
    assert_eq!((provider.requests().len(), bearer(&world.upstream.last()).as_str()), (2, "minted-token-2"));
    world.assert_never_kept("minted-token");
}

#[test]
fn a_token_is_replaced_when_its_time_is_up_and_kept_if_it_has_none() {
    let (setup, provider) = with_client_credentials();
    count_tokens(&provider, json!("1"));
    let world = setup.start();
    world.ping().ok();
    count_tokens(&provider, Value::Null);
    eventually("a second token", || (world.ping().ok().complete && provider.requests().len() == 2).then_some(()));
    world.ping().ok();
    assert_eq!(provider.requests().len(), 2);
}
