//! GraphQL reports most failures with status 200.

use super::*;

const URL: &str = "https://api.test/v2";

fn start() -> World {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "query", "method": "POST", "url": URL, "graphql": "query"}));
    setup.add_tool(json!({"name": "open", "method": "POST", "url": URL, "graphql": {"mutation": "open"}}));
    setup.grant()["routes"] = json!(["POST /graphql"]);
    setup.start()
}

fn respond_with(world: &World, media_type: &'static str, body: &str) {
    let body = body.to_string();
    world.upstream.respond(move |_| Reply::new(200, body.clone()).header("content-type", media_type));
}

#[test]
fn errors_with_no_result_are_a_failure_by_every_door() {
    let (world, mutation) = (start(), json!({"query": "mutation { open }"}));
    let body = r#"{"data":{"open":null},"errors":[{"message":"no"}]}"#;
    respond_with(&world, "application/json", body);
    let by_base_url = format!("{}/to/api/v2", world.gateway.url().trim_end_matches("/connector"));
    let bearer = format!("Authorization: Bearer {}", world.token);
    for response in [
        world.call("open", mutation.clone()),
        post(&world, URL, &mutation),
        post(&world, "https://api.test/graphql", &mutation),
        curl(&world, &["--noproxy", "*", "-H", &bearer, "--json", &mutation.to_string(), &by_base_url]),
    ] {
        assert_eq!(
            (response.status, response.header("keyhatch-outcome"), &*response.body),
            (200, Some("upstream_error"), body)
        );
    }
    assert_eq!(world.nh(&["call", "api", "open", &mutation.to_string()]).code, 1);
    assert_eq!(world.mcp_call("api__open", mutation)["isError"], true);
    assert!(world.records(6).iter().all(|record| record["outcome"] == "upstream_error"));
    assert_eq!(world.upstream.requests().len(), 6);
}

#[test]
fn an_answer_of_any_length_fails_only_if_it_has_errors_and_no_result() {
    let world = start();
    let (long, longest) = ("x".repeat(1100 << 10), "x".repeat(8300 << 10));
    for (has_failed, body) in [
        (true, r#"{"errors":[{"message":"no"}]}"#),
        (true, "\u{feff} {\"errors\": [{}], \"data\": null}"),
        (true, r#"{"data":{},"errors":"no"}"#),
        (true, r#"{"data":[],"errors":{"message":"no"}}"#),
        (true, r#"{"data":{"a":null,"__typename":"Query","b":null},"errors":[1]}"#),
        (true, &format!(r#"{{"extensions":"{long}","data":null,"errors":[1]}}"#)),
        (true, &format!(r#"{{"errors":["{longest}"]}}"#)),
        (false, r#"{"data":{"a":null}}"#),
        (false, r#"{"data":{"a":null},"errors":[ ]}"#),
        (false, r#"{"data":null,"errors":null}"#),
        (false, r#"{"errors":[1],"data":{"a":null,"b":false}}"#),
        (false, r#"{"data":{"errors":[1]}}"#),
        (false, &format!(r#"{{"errors":["{long}"],"data":{{"a":1}}}}"#)),
        (false, &format!(r#"{{"errors":[1],"data":{{"a":"{long}"}}}}"#)),
    ] {
        respond_with(&world, "application/graphql-response+json; charset=utf-8", body);
        let response = world.call("query", json!({"query": "{ a b }"})).ok();
        assert_eq!(response.header("keyhatch-outcome"), has_failed.then_some("upstream_error"), "{body:.80}");
        assert!(response.body == body);
    }
    respond_with(&world, "text/plain", r#"{"errors":[1]}"#);
    assert_eq!(world.call("query", json!({"query": "{ a }"})).header("keyhatch-outcome"), Some("upstream_error"));
    respond_with(&world, "application/json", r#"{"errors":[1]}"#);
    assert_eq!(world.ping().ok().header("keyhatch-outcome"), None, "another tool's `errors` may be its result");
}
