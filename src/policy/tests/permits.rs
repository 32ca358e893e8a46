//! What each kind of permit allows.

use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::*;
use crate::connector::AuthScheme;

fn headers(name: &'static str, value: &str) -> HeaderMap {
    HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())])
}

#[test]
fn a_host_that_a_customer_entered_never_leads_to_a_private_address() {
    let scene = Fixture::new(
        "{allow: ['*.cdn.example'], connectors: [{connector: site, tools: '*'}, {connector: api, tools: '*'}]}",
    );
    assert!(scene.permit("site.read").is_public_only() && !scene.permit("api.read {repo: web}").is_public_only());
    for (case, is_public_only) in [
        ("GET acme.cdn.example/ | redirected: yes", true),
        ("GET acme.cdn.example/", false),
        ("GET files.example/ | redirected: yes", false),
    ] {
        let permit = decide_anonymous(&scene.authority, &scene.caller, &raw_request(case)).unwrap();
        assert_eq!(permit.is_public_only(), is_public_only, "{case}");
    }
}

#[test]
fn a_permit_carries_its_connector_s_timeout_and_secret_fields() {
    let permit = forge("", "").permit("forge.me");
    assert_eq!(permit.connector_timeout(), Duration::from_secs(90));
    assert_eq!(permit.secret_fields().unwrap()[..], ["clone_token"]);
}

#[test]
fn the_gateway_s_own_requests_go_only_where_the_declaration_says() {
    let (pay, app, body) = (&CONNECTORS["pay"].auth, &CONNECTORS["app"].auth, Bytes::from("form"));
    let (AuthScheme::Oauth2(client), AuthScheme::GithubApp(app)) = (&pay.scheme, &app.scheme) else { panic!() };
    for (permit, url) in [
        (Permit::for_oauth2_token(client, headers("x-a", "1"), body.clone()), "https://pay.example/token"),
        (
            Permit::for_github_app_token(app, 7, headers("x-a", "1"), body.clone()),
            "https://app.example/app/installations/7/access_tokens",
        ),
    ] {
        let request = permit.request();
        assert_eq!((&*request.url(), request.header("x-a"), &request.body), (url, "1", &body));
        assert!(permit.tenant().is_none() && !permit.is_public_only());
    }
    let mut verify = pay.verify.clone().unwrap();
    verify.public_only = true;
    let permit = Permit::for_verify(&verify);
    let next = |permit: &Permit, to| permit.follow_internal_redirect(raw_request(to).request);
    assert!(next(&permit, "GET pay.example/you").unwrap().is_public_only());
    assert!(next(&permit, "GET other.example/").is_none());
    assert!(next(&forge("", "").permit("forge.me"), "GET forge.example/news").is_none());
}

#[test]
fn doctor_may_resolve_only_the_hosts_that_an_operator_named_exactly() {
    let scene = Fixture::new(
        "{allow: [a.example, '*.example'], connectors: [{connector: site, tools: '*'}, {connector: forge, tools: '*'}]}",
    );
    let permits = Permit::for_host_lookups(&scene.authority);
    let found =
        Vec::from_iter(permits.iter().map(|permit| (&*permit.request().origin.host, permit.carries_credential())));
    assert_eq!(found, [("forge.example", false), ("a.example", false)]);
}

#[test]
fn only_the_post_of_an_mcp_call_writes_and_the_decided_headers_win() {
    let scene = Fixture::with_grant("connector: wiki, tools: '*'");
    for mutating in [true, false] {
        let request = raw_request("POST wiki.example/mcp | x-a: decided < call").request;
        let call = Permit::granted("w", request, mutating, scene.grant().clone(), Purpose::Compiled);
        let exchange = McpPermit::for_call(&call).unwrap();
        let body = call.request().body.clone();
        drop(call);
        assert_eq!((exchange.is_mutating(), body.is_unique()), (mutating, true), "it keeps no copy of the body");
        for method in [Method::POST, Method::GET] {
            let permit = exchange.message(method.clone(), &headers("x-a", "other"), "message".into());
            let request = permit.request();
            assert_eq!(
                (&request.method, request.header("x-a"), &request.body[..]),
                (&method, "decided", &b"message"[..])
            );
            assert_eq!(
                (permit.is_mutating(), permit.purpose()),
                (mutating && method == Method::POST, Purpose::Relayed)
            );
        }
    }
}

#[test]
fn an_mcp_session_shares_connections_only_within_its_account() {
    let server = CONNECTORS["wiki"].mcp.as_ref().unwrap();
    for (connector, is_public_only) in [("wiki", false), ("site", true)] {
        let account = account(&yaml(&format!("{{connector: {connector}, tools: []}}")));
        let permit =
            McpPermit::for_session(server, Some(&account)).message(Method::POST, &HeaderMap::new(), Bytes::new());
        assert_eq!(
            (permit.tenant().unwrap().account, permit.is_public_only()),
            (Some(account.version), is_public_only)
        );
    }
}
