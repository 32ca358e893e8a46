//! Hosts that a person is asked about while a command runs.

use super::*;
use crate::model::host::HostPattern;

const WORKSPACE: &str = "
allow: [any.example, {host: read.example, methods: [GET]}, '@pypi']
connectors: [{connector: api, tools: [read]}]
";

fn asked(scene: &Fixture, host: &str) -> Option<Value> {
    let never_ask: Vec<HostPattern> = yaml("['*.never.example']");
    host_to_ask_about(&scene.authority, &scene.caller.claims, &origin(host), &never_ask).map(|entry| json!(entry))
}

fn answer(scene: &mut Fixture, host: &str, is_allowed: bool) {
    scene.add_rule(scene.rule(Subject::Host(yaml(host)), is_allowed));
}

#[test]
fn a_person_is_asked_only_about_a_public_name_on_which_the_workspace_says_nothing() {
    let scene = Fixture::new(WORKSPACE);
    for (host, entry) in [
        ("new.example", Some("new.example")),
        ("new.example:80", Some("new.example")),
        ("new.example:8443", Some("new.example:8443")),
        ("any.example:22", Some("any.example:22")),
        ("registry.npmjs.org", Some("@npm")),
        ("any.example", None),
        ("read.example:8443", None),
        ("pypi.org:8443", None),
        ("api.example:8443", None),
        ("files.example", None),
        ("a.never.example", None),
        ("intranet", None),
        ("app.localhost", None),
        ("203.0.113.7", None),
    ] {
        assert_eq!(asked(&scene, host), entry.map(Value::from), "{host}");
    }
}

#[test]
fn a_host_is_asked_about_once_and_none_after_ten_denials() {
    let mut scene = Fixture::new(WORKSPACE);
    answer(&mut scene, "yes.example", true);
    for count in 0..10 {
        assert!(asked(&scene, "new.example").is_some(), "{count}");
        answer(&mut scene, &format!("no{count}.example"), false);
        assert_eq!(asked(&scene, "no0.example"), None);
    }
    assert_eq!(asked(&scene, "new.example"), None);
}

#[test]
fn a_yes_opens_its_host_but_widens_no_limit() {
    let mut scene = Fixture::new(WORKSPACE);
    for host in ["yes.example", "read.example", "api.example"] {
        answer(&mut scene, host, true);
    }
    answer(&mut scene, "no.example", false);
    scene.expect(&[
        ("POST yes.example/", "anonymous"),
        ("GET no.example/", "host_not_allowed"),
        ("GET new.example/", "host_not_allowed"),
        ("POST read.example/", "host_not_allowed"),
        ("GET api.example/unknown", "not_granted"),
    ]);
}

#[test]
fn a_no_is_passed_on_with_its_reason_unless_the_host_is_allowed_anyway() {
    let mut scene = Fixture::new(WORKSPACE);
    let denial = scene.rule(Subject::Host(yaml("'*.example'")), false);
    scene.add_rule(CommandRule { reason: Some("use the mirror".into()), ..denial });
    answer(&mut scene, "yes.example", true);
    for (host, is_allowed) in [("no.example", Some(false)), ("yes.example", Some(true)), ("any.example", None)] {
        let (authority, claims, origin) = (&scene.authority, &scene.caller.claims, &origin(host));
        assert_eq!(host_rule(authority, claims, origin).map(|rule| rule.is_allowed), is_allowed, "{host}");
        let refusal = check_host_not_denied(authority, claims, origin).err();
        let expected = "a person denied this command `no.example`: use the mirror";
        assert_eq!(refusal.map(|refusal| refusal.message).as_deref(), (host == "no.example").then_some(expected));
    }
}

#[test]
fn the_question_says_which_narrower_way_a_yes_would_bypass() {
    let scene = Fixture::new("{}");
    for (entry, host, said) in [
        ("'@npm'", "registry.npmjs.org", &["A yes allows @npm"][..]),
        ("new.example", "new.example", &["any request there"]),
        ("crates.io", "crates.io", &["any request there", "more than `@crates`"]),
        ("pay.example", "pay.example", &["any request there", "a host of `pay`"]),
    ] {
        let effects = effects_of_allowing(&scene.authority, &yaml(entry), &origin(host));
        let is_said = effects.len() == said.len() && effects.iter().zip(said).all(|(line, part)| line.contains(part));
        assert!(is_said, "{effects:?}");
    }
}
