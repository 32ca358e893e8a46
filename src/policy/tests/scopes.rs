//! A `where` and targets for calls that name their targets in a text: GraphQL documents and searches.

use http::StatusCode;

use super::*;

const LIMITED: &str = "where: {repo: web}, autonomous: true";

fn query(repo: &str) -> String {
    format!(r#"forge.query {{query: '{{ repository(owner: "acme", name: "{repo}") {{ name }} }}'}}"#)
}

fn mutation(name: &str, input: &str) -> String {
    format!("forge.{name} {{query: 'mutation {{ {name}(input: {{{input}}}) {{ ok }} }}'}}")
}

/// Decides `case` once the upstream has said that its ids are of issues in these repositories, or else of nothing.
fn looked_up(scene: &Fixture, case: &str, repos: &[&str]) -> Result<Verdict, Refusal> {
    let node = |repo: &&str| match *repo {
        "" => Value::Null,
        repo => json!({"__typename": "Issue", "Issue_owner": "acme", "Issue_repo": repo, "Issue_title": "Bug"}),
    };
    let response = json!({"data": {"nodes": Vec::from_iter(repos.iter().map(node))}});
    undecided(scene.decide(case).verdict).decide(&scene.caller.claims, &[(StatusCode::OK, response)])
}

#[test]
fn a_text_is_held_to_the_where_and_to_the_targets() {
    let search = |text: &str| format!("forge.search {{q: '{text}'}}");
    for (scene, outside) in [(forge(LIMITED, ""), "constraint"), (forge("", WEB), "hold"), (forge("", ""), "send")] {
        scene.expect(&[
            (&query("web"), "send"),
            (&query("docs"), outside),
            (&query("web/x"), outside),
            ("forge.query {query: '{ viewer { id } }'}", outside),
            (&search("bug repo:acme/web"), "send"),
            (&search("bug repo:acme/docs"), outside),
            (&search("bug"), outside),
        ]);
    }
    let refusal = forge(LIMITED, "").refusal(&query("docs"));
    assert_eq!(refusal.message, "this grant limits `repo` to web, and it names `acme/docs`");
    assert!(!refusal.recorded_reason().contains("docs"));
    forge("where: {owner: acme}", "").expect(&[(&query("docs"), "send"), (&query("web/x"), "constraint")]);
    // A limit on the tool's own argument needs no scope.
    forge("where: {q: 'bug*'}", "").expect(&[(&search("bug"), "send"), (&search("fix"), "constraint")]);
    forge("where: {q: 'bug*', repo: web}", "").expect(&[(&search("bug repo:acme/web"), "send")]);
}

#[test]
fn an_id_is_within_a_where_only_if_the_upstream_says_so() {
    let (scene, case) = (forge(LIMITED, ""), mutation("close", r#"id: "1", other: "2""#));
    let pending = undecided(scene.decide(&case).verdict);
    let [Lookup { tool, permit, .. }] = pending.lookups() else { panic!("{pending:?}") };
    assert_eq!((&*tool.name, permit.is_mutating(), pending.waits_anyway()), ("query", false, None));
    for (repos, expected) in [
        (&["web", "web"][..], "send"),
        (&["web", "docs"], "constraint"),
        (&["web", ""], "constraint"),
        (&[], "upstream_failed"),
    ] {
        assert_eq!(outcome(&looked_up(&scene, &case, repos)), expected, "{repos:?}");
    }
    assert!(!looked_up(&scene, &case, &["web", "docs"]).unwrap_err().message.contains("docs"));
    // It may yet be refused, so nobody should be asked about it.
    assert_eq!(undecided(forge("where: {repo: web}", "").decide(&case).verdict).waits_anyway(), None);
}

#[test]
fn an_id_is_within_the_targets_only_if_the_upstream_says_so() {
    let (scene, close) = (forge("autonomous: targets", WEB), mutation("close", r#"id: "1", other: "2""#));
    assert_eq!(undecided(scene.decide(&close).verdict).waits_anyway(), None);
    assert_eq!(outcome(&looked_up(&scene, &close, &["web", "web"])), "send");
    let resource = |repo| json!({"owner": "acme", "repo": repo});
    for (repos, reason, resources) in [
        (&["docs", "docs"][..], HoldReason::OutsideTargets("acme/docs".into()), Some(vec![resource("docs")])),
        (&["web", "docs"], HoldReason::OutsideTargets("acme/docs".into()), Some(["web", "docs"].map(resource).into())),
        (&["web", ""], HoldReason::UnknownTarget, None),
        (&[], HoldReason::UnknownTarget, None),
    ] {
        let held = held(looked_up(&scene, &close, repos));
        assert_eq!((held.reason(), &held.scope().resources), (Some(&reason), &resources), "{repos:?}");
        assert_eq!(held.scope().nodes.get("1").map(|node| &*node.name), repos.first().map(|_| "Bug"));
    }
}

#[test]
fn a_mutation_is_routine_only_if_its_input_is_and_all_of_it_is_listed() {
    let scene = forge("autonomous: targets", WEB);
    for case in [mutation("close", r#"id: "1", loudly: true"#), mutation("lock", r#"id: "1""#)] {
        assert!(matches!(undecided(scene.decide(&case).verdict).waits_anyway(), Some(HoldReason::NotRoutine(_))));
        assert!(matches!(held(looked_up(&scene, &case, &["web"])).reason(), Some(HoldReason::NotRoutine(_))));
    }
    let unlisted = held(looked_up(&scene, &mutation("close", r#"id: "1", unlisted: 1"#), &["web"]));
    assert!(unlisted.scope().problem.is_some() && !unlisted.reach().unwrap().is_routine);
    assert_eq!(unlisted.reason(), Some(&HoldReason::UnknownTarget));
}

#[test]
fn a_harmless_id_is_looked_up_only_to_name_it_to_a_person() {
    let both = mutation("close", r#"id: "1", by: "7""#);
    assert_eq!(outcome(&looked_up(&forge(LIMITED, ""), &both, &["", "web"])), "send");
    let case = mutation("close", r#"by: "7""#);
    forge("", "").expect(&[(&case, "lookup"), (&mutation("close", "loudly: true"), "hold")]);
    forge("autonomous: true", "").expect(&[(&mutation("close", r#"id: "1""#), "send")]);
    forge(LIMITED, "").with_claims("mode: mock").expect(&[(&mutation("close", r#"id: "1""#), "mock")]);
}
