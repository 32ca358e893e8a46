//! A person's answers that hold for the rest of a command.

use super::super::command_rules::CommandRules;
use super::*;
use crate::model::command_rule::RuleOffer;

const READ: &str = "forge.read {owner: acme, repo: Docs}";
const COMMENT: &str = "forge.comment {owner: acme, repo: docs}";

fn offer(scene: &Fixture, case: &str) -> Option<RuleOffer> {
    let Decision { tool, verdict, .. } = scene.decide(case);
    held(verdict).rule_offer(&scene.authority, &scene.caller.claims, scene.grant(), &tool.unwrap())
}

fn allow_like(scene: &mut Fixture, case: &str) {
    let mut rule = offer(scene, case).unwrap().rule;
    rule.approval = "first".into();
    scene.add_rule(scene.rule(Subject::Tool(rule), true));
}

fn released(scene: &Fixture, case: &str) -> Option<Permit> {
    let Decision { tool, verdict, .. } = scene.decide(case);
    let held = held(verdict);
    let consent = held.consent_by_rule(&scene.authority, &scene.caller.claims, scene.grant(), &tool.unwrap())?;
    Some(held.release_by_rule(consent))
}

#[test]
fn a_rule_is_offered_only_for_known_targets_and_for_reads_or_routine_writes() {
    let scene = forge("", WEB);
    for (case, expected) in [
        (READ, Some("false acme/docs")),
        (COMMENT, Some("true acme/docs")),
        ("forge.comment {owner: acme, repo: docs, pin: true}", None),
        ("forge.merge {owner: acme, repo: docs}", None),
        ("forge.news", None),
        ("forge.rename", None),
        ("forge.close {query: 'mutation { close(input: {}) { ok } }'}", None),
        (&format!("forge.read {{owner: acme, repo: {}}}", "a".repeat(5000)), None),
    ] {
        let found =
            offer(&scene, case).map(|offer| format!("{} {}", offer.rule.mutating, offer.rule.targets.join(" ")));
        assert_eq!(found.as_deref(), expected, "{case}");
    }
}

#[test]
fn a_rule_releases_only_its_tool_on_its_targets_in_its_command() {
    let mut scene = forge("", WEB);
    assert!(released(&scene, READ).is_none());
    allow_like(&mut scene, READ);
    let permit = released(&scene, "forge.read {owner: ACME, repo: docs}").unwrap();
    let consent = permit.consent().unwrap();
    assert_eq!((&*consent.approval, consent.decided_by.as_deref()), ("first", Some("ops")));
    for other in ["forge.read {owner: acme, repo: keys}", "forge.issues {owner: acme, repo: docs}"] {
        assert!(released(&scene, other).is_none(), "{other}");
    }
    scene.caller.claims.cmd = "next".into();
    assert!(released(&scene, READ).is_none());
}

#[test]
fn a_rule_ends_with_its_workspace_s_incarnation() {
    let mut scene = forge("", WEB);
    allow_like(&mut scene, READ);
    let counts = |scene: &Fixture| {
        let (authority, rules) = (&scene.authority, &scene.authority.command_rules);
        let in_force =
            [authority.rules_for(&scene.caller.claims).count(), rules.of_workspace(scene.workspace()).count()];
        (in_force, [("w", "c"), ("w", "d"), ("v", "c")].map(|(id, command)| rules.of_command(id, command).count()))
    };
    assert_eq!(counts(&scene), ([1, 1], [1, 0, 0]));
    scene.workspace_mut().incarnation.number = Some(1);
    assert_eq!(counts(&scene), ([0, 0], [1, 0, 0]));
}

#[test]
fn an_answer_replaces_that_on_the_same_subject_and_is_dropped_as_it_expires() {
    let scene = Fixture::new("{}");
    let rule = |host: &str, is_allowed, expiry| CommandRule {
        expires_at: at(expiry),
        ..scene.rule(Subject::Host(yaml(host)), is_allowed)
    };
    let answers = |rules: &CommandRules| Vec::from_iter(rules.of_command("w", "c").map(|rule| rule.is_allowed));
    let mut elsewhere = rule("a.example", true, 30);
    elsewhere.key.workspace = "v".into();
    let mut rules = CommandRules::default();
    rules.update(vec![rule("a.example", true, 30), rule("b.example", true, 10)], at(0));
    rules.update(vec![rule("a.example", false, 20), elsewhere], at(0));
    assert_eq!(
        (answers(&rules), rules.any_expired(at(9)), rules.any_expired(at(10))),
        (vec![true, false], false, true)
    );
    rules.update(Vec::new(), at(10));
    assert_eq!((answers(&rules), rules.any_expired(at(19))), (vec![false], false));
}

#[test]
fn what_a_person_has_allowed_is_listed_for_as_long_as_its_grant_has_it() {
    let mut scene = forge("", WEB);
    scene.workspace_mut().spec.actor = Some("customer".into());
    allow_like(&mut scene, READ);
    allow_like(&mut scene, COMMENT);
    scene.add_rule(scene.rule(Subject::Host(yaml("a.example")), true));
    scene.add_rule(scene.rule(Subject::Host(yaml("b.example")), false));
    let rows = scene.authority.command_rows(scene.workspace());
    let line = |row: &Power| {
        let Power { workspace, actor, .. } = row;
        format!("{workspace} {actor:?} {}: {}; {}", row.operation(), row.access(), row.extent().unwrap())
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(line)),
        [
            r#"w Some("customer") read: reads; on acme/docs, with no approval; only for command c"#,
            r#"w Some("customer") comment: writes within targets; on acme/docs, with no approval; only for command c"#,
            r#"w Some("customer") : no credential; only for command c"#,
        ]
    );
    for (keys, left) in [("tools: [read]", 2), ("tools: '*', credential: null", 1), ("tools: '*', id: other", 1)] {
        let changed = Fixture::with_grant(&format!("connector: forge, {keys}"));
        assert_eq!(scene.authority.command_rows(changed.workspace()).len(), left, "{keys}");
    }
}

#[test]
fn a_rule_for_the_start_of_a_push_is_listed_as_a_read() {
    let mut scene = forge("", WEB);
    allow_like(&mut scene, "GET forge.example/acme/docs.git/info/refs?service=git-receive-pack");
    let row = scene.authority.command_rows(scene.workspace()).remove(0);
    assert_eq!((&*row.operation(), row.access(), row.note), ("push", "reads", None));
}
