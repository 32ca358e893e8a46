//! Keys that a service puts in its responses.

use super::*;
use crate::proxy::curl;

#[test]
fn a_key_in_a_services_response_reaches_no_guest() {
    for (id, tool, args, url, field) in [
        ("gitlab", "get_project", json!({"project": "42"}), "https://gitlab.com/api/v4/projects/42", "runners_token"),
        ("stripe", "list_payment_intents", json!({}), "https://api.stripe.com/v1/payment_intents", "client_secret"),
    ] {
        let world = granted(id, json!({})).start();
        let body = |key: &str| json!({"data": [{field: key, "name": field, "note": format!("\"{field}\": \"a\"")}]});
        let sent = body("key-123");
        world.upstream.respond(move |_| Reply::json(200, sent.clone()));
        for response in [world.gateway.call(&world.token, id, tool, args), curl(&world, &[url])] {
            assert_eq!(response.ok().json(), body("*******"), "{id}");
        }
    }
}

#[test]
fn a_key_cannot_be_read_by_graphql_under_another_name() {
    for (id, host, field) in
        [("github", "api.github.com", "tempCloneToken"), ("linear", "api.linear.app", "calendarHash")]
    {
        let mut setup = Setup::new().with_built_ins();
        setup.stand_in_for(&[host]);
        setup.dir.env.insert("KEY".into(), KEY.into());
        setup.config["credentials"] = json!({"key": {"connector": id, "fields": {"token": {"env": "KEY"}}}});
        setup.config["workspaces"]["acme"] =
            json!({"connectors": [{"connector": id, "credential": "key", "tools": "*"}]});
        let world = setup.start();
        let query = |text: &str| {
            world.gateway.call(&world.token, id, "graphql_query", json!({"query": text.replace("KEY", field)}))
        };
        for text in
            ["{ a { b: KEY } }", "query Q { a { ... on A { b : KEY } } }", "{ ...F } fragment F on A { b: KEY }"]
        {
            query(text).refused(422, "invalid_args");
        }
        world.upstream.assert_untouched();

        let body = |key: &str| json!({"data": {"a": {field: key}}});
        for media_type in ["application/json", "application/graphql-response+json; charset=utf-8"] {
            let sent = body("key-123").to_string();
            world.upstream.respond(move |_| Reply::new(200, sent.clone()).header("content-type", media_type));
            assert_eq!(query(r#"{ a(b: "KEY") { KEY } }"#).ok().json(), body("*******"), "{id} {media_type}");
        }
    }
}

#[test]
fn a_file_that_has_such_a_field_is_read_unchanged() {
    const FILE: &str = r#"{"runners_token": "example"}"#;
    let world = granted("gitlab", json!({})).start();
    world.upstream.respond(|_| Reply::new(200, FILE).header("content-type", "text/plain"));
    let response =
        world.gateway.call(&world.token, "gitlab", "get_raw_file", json!({"project": "42", "path": "a.json"}));
    assert_eq!(response.ok().body, FILE);
}
