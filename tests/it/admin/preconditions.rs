//! `If-Match` and `If-None-Match` are obeyed or refused, and never ignored.

use super::*;

#[test]
fn a_credential_is_changed_only_if_its_precondition_holds() {
    let world = Setup::new().start();
    let token = team(&world, "the-first-key");
    let put_if = |header, secret| api_with(&world, "PUT /api/credentials/stored", header, credential(secret));
    put_if(("if-none-match", "*"), "a-second-key").refused(412, "precondition_failed");
    let first = get(&world, "credentials/stored")["etag"].as_str().unwrap().to_string();
    let weak = format!("\"other\", W/{first}");
    for header in [("if-none-match", "*"), ("if-none-match", &*weak), ("if-match", "\"other\"")] {
        put_if(header, "a-second-key").refused(412, "precondition_failed");
        api_with(&world, "DELETE /api/credentials/stored", header, Value::Null).refused(412, "precondition_failed");
    }
    assert_eq!(world.upstream.requests().len(), 1, "only the first key was checked");
    world.ping_with(&token).ok();

    let second = put_if(("if-match", &first), "a-second-key").ok();
    put_if(("if-match", &first), "a-third-key").refused(412, "precondition_failed");
    world.ping_with(&token).ok();
    api_with(&world, "DELETE /api/credentials/stored", ("if-match", second.header("etag").unwrap()), Value::Null).ok();
    put_if(("if-match", "*"), "a-third-key").refused(412, "precondition_failed");
    assert_eq!(pinged_with(&world), ["the-first-key", "a-second-key"]);
}

#[test]
fn of_those_who_create_one_credential_at_once_one_wins() {
    let world = Setup::new().start();
    let create = |number| {
        let body = credential(&format!("key-number-{number}"));
        api_with(&world, "PUT /api/credentials/stored", ("if-none-match", "*"), body).status
    };
    let statuses = race(6, create);
    assert_eq!(statuses.iter().filter(|status| **status == 412).count(), 5, "{statuses:?}");
    put(&world, "workspaces/team", workspace("stored", json!("*")));
    world.ping_with(&World::token(json!({"ws": "team"}))).ok();
    let winner = statuses.iter().position(|status| *status == 200).unwrap();
    assert_eq!(pinged_with(&world), [format!("key-number-{winner}")]);
}

#[test]
fn a_tag_is_of_one_life_and_a_wildcard_is_about_the_grant() {
    let world = Setup::new().start();
    let create = || put(&world, "workspaces/team", workspace("key", json!(["ping"])))["etag"].take();
    let earlier = create();
    delete(&world, "workspaces/team").ok();
    let present = create();
    let (earlier, present) = (earlier.as_str().unwrap(), present.as_str().unwrap());
    let (grant, before) = (json!({"connector": "api", "credential": "key", "tools": "*"}), get(&world, "changes"));
    for (line, header, body) in [
        ("PUT /api/workspaces/team/grants/api", ("if-match", earlier), &grant),
        ("POST /api/workspaces/team/connect-link", ("if-match", earlier), &Value::Null),
        ("PUT /api/workspaces/team", ("if-none-match", present), &json!({})),
        ("PUT /api/workspaces/team/grants/api", ("if-none-match", present), &grant),
        ("PUT /api/workspaces/team/grants/api", ("if-none-match", "*"), &grant),
        ("PUT /api/workspaces/team/grants/revoked", ("if-match", "*"), &grant),
    ] {
        api_with(&world, line, header, body.clone()).refused(412, "precondition_failed");
    }
    assert_eq!(get(&world, "changes"), before);
    api_with(&world, "PUT /api/workspaces/team/grants/api", ("if-match", "*"), grant.clone()).ok();
    api_with(&world, "PUT /api/workspaces/team/grants/new", ("if-none-match", "*"), grant).ok();
}

#[test]
fn a_route_that_has_no_tag_refuses_a_precondition() {
    let world = gated().start();
    let id = pending(world.write());
    for line in [&*format!("POST /api/approvals/{id}/approve"), "DELETE /api/commands/cmd_1"] {
        for header in [("if-match", "\"any\""), ("if-none-match", "*")] {
            assert_contains(&api_with(&world, line, header, Value::Null).refused(400, "bad_request"), "If-Match");
        }
    }
    assert_eq!(pending(world.write()), id);
    api_with(&world, "GET /api/approvals", ("if-none-match", "\"any\""), Value::Null).ok();
    world.upstream.assert_untouched();
}
