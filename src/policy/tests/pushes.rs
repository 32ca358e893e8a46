//! Which git pushes are routine.

use gix_hash::ObjectId;

use super::*;
use crate::connector::{PushFacts, UpdateFacts};
use crate::model::push::{PushSummary, RefChange};

const ID: ObjectId = ObjectId::Sha1([0xaa; 20]);

fn unread(scene: &Fixture, remote: &str) -> UnreadPush {
    let verdict = scene.decide(&push_to(remote, "refs/heads/fix")).verdict;
    let Ok(Verdict::ReadPush(push)) = verdict else { panic!("{verdict:?}") };
    *push
}

/// Those of a push that creates the ref `name`.
fn facts(name: &str) -> PushFacts {
    let update = UpdateFacts::parse(&[name, &"0".repeat(40), &ID.to_string()]).unwrap();
    PushFacts { updates: vec![update], irregular_tree: None, unread: Default::default() }
}

fn decide(facts: Option<&PushFacts>) -> (&'static str, String) {
    let scene = forge("autonomous: targets", WEB);
    let (verdict, reasons) = unread(&scene, "forge.example/acme/web").decide(&scene.caller.claims, facts);
    (outcome(&Ok(verdict)), reasons.join("; "))
}

#[test]
fn each_fact_that_keeps_a_push_from_being_routine_holds_it_and_is_named() {
    type Change = fn(&mut PushFacts);
    let cases: [(Change, &str); 10] = [
        (|facts| facts.updates[0].change = RefChange::Force, "it forces `refs/heads/fix`"),
        (|facts| facts.updates[0].change = RefChange::Delete, "it deletes `refs/heads/fix`"),
        (|facts| facts.updates[0].change = RefChange::Unknown, "it may force"),
        (|facts| facts.updates[0].is_default_branch = true, "is the default branch"),
        (|facts| facts.updates[0].is_alias = true, "could be taken for another ref"),
        (|facts| facts.updates[0].foreign_commit = Some(ID), "from a fork"),
        (|facts| facts.updates[0].protected_change = Some((ID, "ci/a".into())), "changes the protected path `ci/a`"),
        (|facts| facts.updates[0].protected_symlink = Some("ci".into()), "is a symlink"),
        (|facts| facts.irregular_tree = Some(ID), "git would not write"),
        (|facts| facts.unread.extend(["it is too deep".into()]), "could not be read in full: it is too deep"),
    ];
    for (change, said) in cases {
        let mut facts = facts("refs/heads/fix");
        change(&mut facts);
        let (outcome, reasons) = decide(Some(&facts));
        assert!(outcome == "hold" && reasons.contains(said), "{said}: {outcome} {reasons}");
    }
    assert_eq!(decide(None).0, "hold");
}

#[test]
fn only_a_branch_whose_name_means_nothing_else_is_routine() {
    let of = |name: &str| decide(Some(&facts(name))).0;
    for branch in ["fix", "header", "abc123", &"g".repeat(40), &"a".repeat(41)] {
        assert_eq!(of(&format!("refs/heads/{branch}")), "send", "{branch}");
    }
    for branch in ["HEAD", "refs/a", "heads/a", "Tags/v1", &"a".repeat(40), &"A".repeat(64)] {
        assert_eq!(of(&format!("refs/heads/{branch}")), "hold", "{branch}");
    }
    assert_eq!(of("refs/tags/v1"), "hold");
}

#[test]
fn a_push_is_not_routine_unless_its_connector_says_so() {
    let scene = Fixture::with_grant("connector: api, tools: '*', autonomous: targets");
    let push = unread(&scene, "git.example/web");
    assert!(push.protected_paths().is_empty());
    let (_, reasons) = push.decide(&scene.caller.claims, Some(&facts("refs/heads/fix")));
    assert_eq!(reasons, ["its connector does not call such a push routine"]);
    assert!(!unread(&forge("", ""), "forge.example/acme/web").protected_paths().is_empty());
}

#[test]
fn the_history_is_read_only_if_the_push_could_wait_for_not_being_routine() {
    for (autonomous, repo, is_needed) in [("targets", "web", true), ("true", "web", false), ("true", "docs", true)] {
        let scene = forge(&format!("autonomous: {autonomous}"), WEB);
        let push = unread(&scene, &format!("forge.example/acme/{repo}"));
        assert_eq!(push.needs_facts(&scene.caller.claims), is_needed, "{autonomous} {repo}");
    }
    // Nothing but its facts makes a push routine.
    let scene = forge("autonomous: targets", WEB);
    let (claims, reach) = (&scene.caller.claims, Reach { targets: Some(Vec::new()), is_routine: true });
    let callable = find_tool(&scene.authority, claims, "forge", "push").unwrap();
    assert!(UnreadPush::new(callable, &json!({}), scene.permit("forge.me"), reach).needs_facts(claims));
}

#[test]
fn a_push_s_lookups_only_read_its_own_repository() {
    let lookups = unread(&forge("", ""), "forge.example/acme/web").lookups();
    for (command, path) in [(None, "/acme/web.git/info/refs"), (Some(vec![]), "/acme/web.git/git-upload-pack")] {
        let permit = lookups.permit(command).unwrap();
        assert_eq!((&*permit.request().path, permit.is_mutating()), (path, false));
    }
}

#[test]
fn the_pack_that_was_read_is_the_one_that_is_sent_and_its_summary_stays_with_it() {
    let mut push = unread(&forge("", ""), "forge.example/acme/web");
    push.replace_body_stream(BodyStream::new(Some(99)).0);
    let summary = PushSummary { left_out: vec!["all".into()], ..PushSummary::default() };
    let held = push.into_approved().with_push_summary(summary.clone());
    assert_eq!((held.request().body_length(), held.push_summary(), held.reason()), (Some(99), Some(&summary), None));
}
