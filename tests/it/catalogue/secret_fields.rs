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
fn a_file_that_has_such_a_field_is_read_unchanged() {
    const FILE: &str = r#"{"runners_token": "example"}"#;
    let world = granted("gitlab", json!({})).start();
    world.upstream.respond(|_| Reply::new(200, FILE).header("content-type", "text/plain"));
    let response =
        world.gateway.call(&world.token, "gitlab", "get_raw_file", json!({"project": "42", "path": "a.json"}));
    assert_eq!(response.ok().body, FILE);
}
