//! A token's targets, and which calls wait for a person because of them.

use http::StatusCode;

use super::*;

const COMMIT: &str = "forge.commit {owner: acme, repo: web, branch: fix}";

#[test]
fn a_read_waits_unless_it_stays_within_the_targets() {
    forge("", WEB).expect(&[
        ("forge.read {owner: acme, repo: web}", "send"),
        ("forge.read {owner: ACME, repo: Web}", "send"),
        ("forge.read {owner: acme, repo: docs}", "hold"),
        ("GET forge.example/repos/acme/docs", "hold"),
        ("forge.me", "send"),
        ("forge.news", "hold"),
    ]);
    forge("", "").expect(&[("forge.read {owner: acme, repo: docs}", "send"), ("forge.news", "send")]);
    forge("", "'api:web'").expect(&[("forge.news", "send")]);
}

#[test]
fn a_target_of_one_grant_does_not_leave_its_sibling_unlimited() {
    let scene =
        || Fixture::new("connectors: [{connector: forge, id: a, tools: '*'}, {connector: forge, id: b, tools: '*'}]");
    let (a, b) = ("a.read {owner: acme, repo: web}", "b.read {owner: acme, repo: web}");
    scene().with_claims("targets: ['a:acme/web']").expect(&[(a, "send"), (b, "hold")]);
    scene().with_claims("targets: ['forge:acme/web']").expect(&[(a, "send"), (b, "send")]);
    scene().with_claims("targets: ['api:web']").expect(&[(a, "send"), (b, "send")]);
}

#[test]
fn a_write_goes_unasked_only_if_it_is_routine_and_within_the_targets() {
    let comment = |more: &str| format!("forge.comment {{owner: acme, repo: web, {more}}}");
    forge("autonomous: targets", WEB).expect(&[(&comment("pin: false"), "send"), (&comment("from: acme/web"), "send")]);
    forge("autonomous: true", WEB).expect(&[(&comment("pin: true"), "send")]);
    for (autonomous, targets, case, is_outside, why) in [
        ("targets", WEB, &*comment("pin: true"), false, "it is not a routine write: a routine comment is not pinned"),
        ("targets", WEB, "forge.commit {owner: acme, repo: web, pin: true}", false, "it is not a routine write"),
        (
            "targets",
            WEB,
            "forge.merge {owner: acme, repo: web}",
            false,
            "it is not a routine write: every call of this tool needs approval, even within the targets",
        ),
        ("targets", "", &comment(""), false, "it writes, and the command names no target for this connector"),
        ("false", WEB, &comment(""), false, "the agent may not make this change without asking"),
        ("true", WEB, &comment("from: a/b"), true, "nothing shows that it stays within the command's targets"),
        ("true", "'forge:acme/docs'", &comment(""), true, "`acme/web` is not one of the command's targets"),
    ] {
        let held = forge(&format!("autonomous: {autonomous}"), targets).held(case);
        let reason = held.reason().unwrap();
        assert_eq!((reason.to_string(), reason.is_outside_targets()), (why.into(), is_outside), "{case}");
    }
}

#[test]
fn a_tool_is_listed_as_waiting_always_sometimes_or_never() {
    for (claims, tool, always, sometimes) in [
        ("targets: ['forge:acme/web']", "me", false, false),
        ("targets: ['forge:acme/web']", "read", false, true),
        ("targets: ['forge:acme/web']", "news", true, true),
        ("targets: ['forge:acme/web']", "comment", false, true),
        ("targets: ['forge:acme/web']", "merge", true, true),
        ("targets: ['forge:acme/web'], mode: mock", "merge", false, false),
        ("", "read", false, false),
    ] {
        let scene = forge("autonomous: targets", "").with_claims(claims);
        let own = &scene.caller.claims;
        let found = find_tool(&scene.authority, own, "forge", tool).unwrap();
        assert_eq!((found.needs_approval(own), found.may_need_approval(own)), (always, sometimes), "{claims} {tool}");
    }
}

#[test]
fn a_write_with_a_check_is_routine_only_if_the_upstream_confirms_it() {
    let scene = forge("autonomous: targets", WEB);
    let pending = undecided(scene.decide(COMMIT).verdict);
    let [Lookup { permit, tool, .. }] = pending.lookups() else { panic!("{pending:?}") };
    assert_eq!((&*tool.name, &*permit.request().path), ("read", "/repos/acme/web"));
    assert_eq!((permit.is_mutating(), permit.purpose(), pending.waits_anyway()), (false, Purpose::Relayed, None));
    let says = |branch| (StatusCode::OK, json!({"default_branch": branch}));
    for (responses, expected) in [
        (vec![says("main")], "send"),
        (vec![says("fix")], "hold"),
        (vec![(StatusCode::BAD_GATEWAY, Value::Null)], "hold"),
        (vec![], "hold"),
        (vec![says("main"), says("main")], "hold"),
    ] {
        let verdict = undecided(scene.decide(COMMIT).verdict).decide(&scene.caller.claims, &responses);
        assert_eq!(outcome(&verdict), expected, "{responses:?}");
    }
}

#[test]
fn the_upstream_is_asked_only_if_its_answer_can_matter() {
    forge("autonomous: true", WEB).expect(&[(COMMIT, "send")]);
    forge("autonomous: targets", WEB).expect(&[
        ("forge.commit {owner: acme, repo: web, branch: fix, pin: true}", "hold"),
        // There is nothing to compare the default branch with.
        ("forge.commit {owner: acme, repo: web}", "hold"),
    ]);
    // A person may allow routine calls for the rest of the command.
    let pending = undecided(forge("", WEB).decide(COMMIT).verdict);
    assert_eq!(pending.waits_anyway(), Some(&HoldReason::NotAutonomous));
}

#[test]
fn a_held_call_s_summary_may_read_what_its_tool_declares() {
    let scene = forge("", "");
    for (tool, path) in [("comment", Some("/repos/acme/web")), ("merge", None)] {
        let Decision { tool, args, verdict, .. } = scene.decide(&format!("forge.{tool} {{owner: acme, repo: web}}"));
        let lookup = held(verdict).summary_lookup(scene.grant(), &tool.unwrap(), &args.unwrap());
        assert_eq!(lookup.as_ref().map(|(_, permit)| &*permit.request().path), path);
    }
}

#[test]
fn under_targets_or_a_where_a_response_cannot_be_asked_for_in_a_wider_form() {
    let case = "GET forge.example/repos/acme/web | accept: application/vnd.forge.html+json";
    for (keys, targets, is_kept) in [("", "", true), ("", WEB, false), ("where: {repo: web}", "", false)] {
        assert_eq!(forge(keys, targets).sent(case).header("accept").contains("html"), is_kept, "{keys} {targets}");
    }
}

#[test]
fn a_token_whose_target_names_no_connector_is_invalid() {
    for (target, is_valid) in [
        ("forge:acme/web", true),
        ("own:acme/web", true),
        ("api:web", true),
        ("froge:acme/web", false),
        ("forge:", false),
        ("forge", false),
    ] {
        let Fixture { authority, caller } = forge("id: own", &format!("'{target}'"));
        assert_eq!(caller.claims.check_targets(&authority).is_ok(), is_valid, "{target}");
    }
}

#[test]
fn a_target_that_no_call_could_have_is_refused_with_what_was_meant() {
    let scene = Fixture::new("connectors: [{connector: forge, tools: '*'}, {connector: pay, tools: '*'}]");
    assert_eq!(scene.workspace().check_target("forge:acme/web"), Ok(()));
    for (entry, said) in [
        ("acme/web", "Did you mean `forge:acme/web`?"),
        ("forge:acme/web.git", "Did you mean `forge:acme/web`?"),
        ("forge:https://me:password@forge.example/acme/web", "Did you mean `forge:acme/web`?"),
        ("git@forge.example:acme/web.git", "Did you mean `forge:acme/web`?"),
        ("web", "is not CONNECTOR:VALUE"),
        ("Not an id:acme/web", "is not CONNECTOR:VALUE"),
        ("froge:acme/web", "names no granted connector"),
        ("pay:acme", "`pay` declares no targets"),
        ("forge:web", "takes a repository as `{owner}/{repo}`"),
        ("forge:acme/we b", "takes a repository as"),
        ("forge:a.b/web", "takes a repository as"),
    ] {
        let error = scene.workspace().check_target(entry).unwrap_err();
        assert!(error.contains(said) && !error.contains("password"), "{entry}: {error}");
    }
    let scene = Fixture::with_grant("connector: model, tools: '*'");
    for (entry, said) in [("small", "Did you mean `model:small`?"), ("model: small", "takes a model as")] {
        assert!(scene.workspace().check_target(entry).unwrap_err().contains(said), "{entry}");
    }
}

#[test]
fn a_read_outside_the_limits_is_tried_with_no_credential_on_an_allowed_host() {
    let scene = |allow: &str, keys: &str| {
        Fixture::new(&format!("{{allow: [{allow}], connectors: [{{connector: forge, tools: '*', {keys}}}]}}"))
    };
    let (other, reads) = ("GET forge.example/repos/acme/docs", "{host: forge.example, methods: [GET]}");
    let fetch = "POST forge.example/acme/docs.git/git-upload-pack < 0000";
    for scene in [scene(reads, "where: {repo: web}"), scene(reads, "").with_claims("targets: ['forge:acme/web']")] {
        scene.expect(&[
            (other, "public"),
            ("forge.read {owner: acme, repo: docs}", "public"),
            ("GET forge.example/news", "public"),
            (fetch, "public"),
            ("GET forge.example/repos/acme/web", "send"),
            ("GET forge.example/repos/acme/web?x=1", "invalid_args"),
        ]);
        let Ok(Verdict::PublicRead(read)) = scene.decide(other).verdict else { panic!() };
        assert!(!read.permit.carries_credential() && scene.decide("GET forge.example/news").args.is_some());
    }
    scene("forge.example", "where: {repo: web}").expect(&[
        ("GET forge.example/repos/acme/docs/watch", "constraint"),
        (&format!("{fetch}{INCOMPLETE_MARK}"), "constraint"),
        (r#"POST forge.example/graphql < {"query": "{ viewer { id } }"}"#, "constraint"),
        ("forge.merge {owner: acme, repo: web}", "hold"),
    ]);
    scene("{host: forge.example, methods: [PUT]}", "where: {repo: web}").expect(&[(other, "constraint")]);
    scene(reads, "where: {repo: web}").with_claims("mode: mock").expect(&[(other, "constraint")]);
    scene("", "where: {repo: web}").expect(&[(other, "constraint")]);
    // A shaped tool's request cannot be made from its arguments.
    let (Fixture { authority, caller }, names) = (scene(reads, "where: {repo: web}"), "{owner: acme, repo: docs}");
    let intent = Intent { grant: "forge".into(), tool: "readme".into(), args: yaml(names) };
    assert_eq!(
        outcome(&CallRequest::Shaped(intent, Ok(yaml(names)).into()).decide(&authority, &caller).verdict),
        "constraint"
    );
}
