//! `any_encoding`: a request to Slack is read into arguments, and the tool's own request is sent in its place.

use super::*;
use crate::proxy::curl;

fn post(world: &World, method: &str, args: &[&str]) -> TestResponse {
    curl(world, &[args, &[&format!("https://slack.com/api/{method}")]].concat())
}

#[test]
fn a_token_never_travels_wherever_the_guest_put_it() {
    let world = granted("slack", json!({"autonomous": true})).start();
    post(&world, "conversations.history", &["-d", "token=xoxb-own&channel=C1&inclusive=1"]).ok();
    post(&world, "conversations.history?token=xoxb-own", &["-d", "%74oken=xoxb-own&channel=C1"]).ok();
    post(&world, "chat.delete", &["--json", r#"{"token": "xoxb-own", "channel": "C1", "ts": "1.2"}"#]).ok();
    post(&world, "chat.delete?channel=C1&ts=1.2&token=xoxb-own", &[]).ok();
    // At the base-URL door, an SDK's key is the call token.
    let url = format!("http://{}/to/slack/api/chat.delete", world.gateway.guest);
    let request = http().post(url).header("authorization", format!("Bearer {}", world.token));
    let form = [("token", &*world.token), ("channel", "C1"), ("ts", "1.2")];
    TestResponse::from(request.send_form(form).unwrap()).ok();

    let sent =
        Vec::from_iter(received(&world).iter().map(|seen| format!("{} {} {}", seen.method, seen.target, seen.text())));
    let delete = r#"POST /api/chat.delete {"channel":"C1","ts":"1.2"}"#;
    let history = |rest: &str| format!("GET /api/conversations.history?channel=C1{rest}&limit=100 ");
    assert_eq!(sent, [&history("&inclusive=true"), &history(""), delete, delete, delete]);

    let pasted = format!("channel=C1&text={}", world.token);
    assert_ne!(post(&world, "chat.postMessage", &["-d", &pasted]).status, 200);
    assert_eq!(received(&world).len(), 5);
}

#[test]
fn a_where_and_the_constants_hold_in_every_encoding() {
    let world = granted("slack", json!({"autonomous": true, "where": {"channel": "C1"}})).start();
    let image = r#"blocks=[{"type":"section","accessory":{"image_url":"https://other.test/a"}}]"#;
    for (method, args, code) in [
        ("conversations.history", &["-d", "channel=C2"][..], "constraint"),
        ("conversations.history?channel=C2", &["-X", "POST"], "constraint"),
        ("chat.postMessage", &["--json", r#"{"channel": "C2", "text": "a"}"#], "constraint"),
        ("chat.postMessage?channel=C2&text=a", &[], "constraint"),
        ("conversations.history?channel=C2", &["-d", "channel=C1"], "invalid_args"),
        ("conversations.history", &["-d", "channel=C1&channel=C2"], "invalid_args"),
        ("conversations.history", &["-d", "channel=C1&Channel=C2"], "invalid_args"),
        ("conversations.history", &["-d", "channel=C1;channel=C2"], "invalid_args"),
        ("conversations.history?channel=C1", &["-X", "GET", "-d", "channel=C2"], "invalid_args"),
        ("conversations.history?channel=C1", &["-F", "channel=C2"], "invalid_args"),
        ("reactions.add", &["-d", "channel=C1&name=a&ts=1.2"], "invalid_args"),
        ("chat.postMessage", &["-d", "channel=C1&text=a", "--data-urlencode", image], "invalid_args"),
        ("chat.postMessage", &["-d", "channel=C1&text=a&unfurl_links=1"], "not_granted"),
        ("auth.revoke", &["-d", "test=0"], "not_granted"),
    ] {
        assert_eq!(post(&world, method, args).header("keyhatch-error"), Some(code), "{method} {args:?}");
    }
    world.upstream.assert_untouched();
    post(&world, "chat.postMessage", &["-d", "channel=C1&text=a&unfurl_links=0"]).ok();
    assert_contains(world.upstream.last().text(), r#""unfurl_links":false,"unfurl_media":false"#);
}

#[test]
fn a_post_that_reads_is_a_read_and_a_get_that_writes_is_a_write() {
    let mut world = granted("slack", json!({"autonomous": true, "routes": ["GET /api/*"]})).start();
    world.token = World::token(json!({"mode": "read_only"}));
    assert_eq!(post(&world, "chat.delete?channel=C1&ts=1.2", &[]).header("keyhatch-error"), Some("read_only"));
    assert_eq!(post(&world, "chat.delete?channel=C1&ts=1.2", &["-I"]).header("keyhatch-error"), Some("not_granted"));
    world.upstream.assert_untouched();
    post(&world, "conversations.history", &["-d", "channel=C1"]).ok();
}

#[test]
fn a_form_outside_the_targets_waits_and_is_sent_once_it_is_approved() {
    let mut world = granted("slack", json!({"autonomous": "targets"})).start();
    world.token = World::token(json!({"targets": ["slack:C1"]}));
    let say =
        |channel: &str| post(&world, "chat.postMessage", &["-d", &format!("token=xoxb-own&channel={channel}&text=a")]);
    assert_eq!(say("C2").header("keyhatch-error"), Some("approval_pending"));
    world.upstream.assert_untouched();
    let held = world.dir.keyhatch(&["approval", "list", "--json"]).ok();
    assert!(!held.stdout.contains("xoxb-own"));
    world.dir.keyhatch(&["approval", "approve", text(&held.json()[0]["id"])]).ok();
    say("C2").ok();
    say("C1").ok();
    let channels = received(&world).into_iter().map(|seen| seen.text().parse::<Value>().unwrap()["channel"].take());
    assert_eq!(Vec::from_iter(channels), ["C2", "C1"]);
}
