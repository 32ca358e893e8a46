//! The messages that `gmail` writes, and how a person sees one that a client wrote.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;

use super::*;

/// The discovery document has others, which Google's page "Choose Gmail API scopes" does not offer to apps.
#[test]
fn a_sign_in_asks_only_for_scopes_that_google_publishes() {
    let declared = declaration("gmail");
    let of_tools = items(&declared["tools"]).iter().flat_map(|tool| items(&tool["scopes"]));
    for scope in of_tools.chain(items(&declared["auth"]["consent"]["scopes"])).map(text) {
        let name = scope.trim_start_matches("https://www.googleapis.com/auth/gmail.");
        assert!(["compose", "labels", "modify", "readonly", "send"].contains(&name), "{scope}");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_mail_parser_reads_back_exactly_the_arguments() {
    const PARSE: &str = "
import base64, email, email.policy, json, sys
raw = base64.urlsafe_b64decode(sys.stdin.read())
mail = email.message_from_bytes(raw, policy=email.policy.strict)
assert max(map(len, raw.splitlines())) <= 78
addresses = {name: [each.addr_spec for each in mail[name].addresses] for name in ('to', 'cc', 'bcc')}
print(json.dumps({**addresses, 'subject': mail['subject'], 'inReplyTo': mail['in-reply-to'], 'text': mail.get_content()}))";
    let world = granted("gmail", json!({"autonomous": true})).start();
    for subject in ["Lunch", &"Déjeuner 🍜 à midi ? ".repeat(9), "=?UTF-8?B?QQ==?="] {
        let args = json!({
            "to": ["ada@acme.test", "o'neil+a@acme.test"], "cc": ["bo@acme.test"], "bcc": ["cy@acme.test"],
            "subject": subject, "inReplyTo": "<1@acme.test>", "text": "Bcc: eve@other.test\n\n€???>>>".repeat(3000),
        });
        world.gateway.call(&world.token, "gmail", "send_message", args.clone()).ok();
        let sent: Value = world.upstream.last().text().parse().unwrap();
        let parsed = Output::of(&mut world.dir.command(tool("venv/bin/python"), &["-c", PARSE]), text(&sent["raw"]));
        assert!(parsed.ok().json() == args, "{subject}");
    }
}

#[test]
fn an_approver_reads_a_raw_message_decoded() {
    let world = granted("gmail", json!({})).start();
    let raw = URL_SAFE.encode("To: eve@other.test\r\n\r\n???>>>???");
    assert!(raw.contains('_') && raw.contains('-'));
    for (name, raw) in [("send_raw_message", &*raw), ("create_raw_draft", raw.trim_end_matches('='))] {
        world.gateway.call(&world.token, "gmail", name, json!({"raw": raw}));
    }
    let held = world.dir.keyhatch(&["approval", "list"]).ok().stdout;
    assert_eq!(held.matches("To: eve@other.test").count(), 2, "{held}");
    world.upstream.assert_untouched();
}
