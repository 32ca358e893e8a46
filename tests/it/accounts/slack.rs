use super::*;

fn with_slack() -> (Setup, Upstream) {
    let mut setup = Setup::new().with_built_ins();
    let slack = stand_in_for("slack.com", &mut setup);
    (setup.config["credentials"]["key"]["connector"], setup.grant()["connector"]) = ("slack".into(), "slack".into());
    (setup, slack)
}

#[test]
fn ok_false_is_an_error_to_the_guest_the_record_and_the_check() {
    let (setup, slack) = with_slack();
    assert_eq!(verify(&setup), "ok: ");
    assert_eq!(slack.last().target, "/api/auth.test");
    slack.respond(|_| Reply::json(200, json!({"ok": false, "error": "invalid_auth"})));
    assert_contains(&verify(&setup), "refused: ");

    let world = setup.start();
    let output = world.nh(&["call", "slack", "list_channels", r#"{"types": ["public_channel", "im"]}"#]);
    assert_eq!((output.code, &output.json()["error"]), (1, &json!("invalid_auth")));
    let call = slack.requests().into_iter().find(|seen| seen.target != "/api/auth.test").unwrap();
    assert_eq!(call.target, "/api/conversations.list?types=public_channel,im&limit=100");
    assert_eq!(world.records(1)[0]["outcome"], "upstream_error");
}

#[test]
fn a_message_goes_to_a_granted_channel_with_previews_off() {
    let (mut setup, slack) = with_slack();
    setup.grant()["where"] = json!({"channel": "C1"});
    let world = setup.start();
    let post = |args| world.gateway.call(&world.token, "slack", "post_message", args);
    post(json!({"channel": "C2", "text": "Hi"})).refused(403, "constraint");
    post(json!({"channel": "C1", "text": "Hi", "unfurl_links": true})).refused(422, "invalid_args");
    slack.assert_untouched();

    post(json!({"channel": "C1", "text": "Hi"})).ok();
    let seen = slack.last();
    assert_eq!(seen.target, "/api/chat.postMessage");
    assert_eq!(seen.header("content-type"), Some("application/json; charset=utf-8"));
    assert_eq!(
        seen.text().parse::<Value>().unwrap(),
        json!({"channel": "C1", "text": "Hi", "unfurl_links": false, "unfurl_media": false})
    );
    assert_eq!(bearers(&slack), [SECRET]);
}
