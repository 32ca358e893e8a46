//! Which redirects of a call by name are followed.

use super::*;

const READ: &str = "forge.read {owner: acme, repo: web}";

fn redirect<'a>(scene: &'a Fixture, tool: &str, from: &'a Permit, to: &str) -> Redirect<'a> {
    let (claims, grant) = (&scene.caller.claims, scene.grant());
    Redirect { claims, grant, tool: &grant.connector.tools[tool], from, to: raw_request(&format!("GET {to}")).request }
}

/// The URL that is fetched next, or why none is. `name` is what a lookup by id found.
fn follow(scene: &Fixture, case: &str, to: &str, name: Option<&str>) -> Result<Permit, String> {
    let from = if scene.outcome(case) == "hold" { scene.approved(case) } else { scene.permit(case) };
    let redirect = redirect(scene, &scene.decide(case).tool.unwrap().name, &from, to);
    match decide_redirect(&scene.authority, &scene.caller, redirect, name).verdict {
        Ok(Verdict::Send(permit)) => Ok(permit),
        other => Err(other.unwrap_err().message),
    }
}

#[track_caller]
fn expect(scene: &Fixture, case: &str, redirects: &[(&str, Option<&str>, Option<&str>)]) {
    for (path, name, refusal) in redirects {
        match (follow(scene, case, &format!("forge.example{path}"), *name), refusal) {
            (Ok(permit), None) => assert_eq!((&*permit.request().path, permit.is_mutating()), (*path, false)),
            (Err(message), Some(why)) => assert!(message.contains(why), "{path}: {message}"),
            (other, _) => panic!("{case} to {path}: {other:?}"),
        }
    }
}

#[test]
fn a_redirect_is_decided_as_a_read_under_the_same_grant() {
    expect(
        &forge("where: {repo: web}, autonomous: true", ""),
        READ,
        &[
            ("/repos/other/web/issues", None, None),
            ("/repos/acme/docs", None, Some("limits `repo`")),
            ("/repos/acme/web/watch", None, Some("that is a write")),
            ("/unknown", None, Some("no granted tool")),
        ],
    );
    expect(
        &forge("", WEB),
        READ,
        &[
            ("/repos/acme/docs", None, Some("not one of the command's targets")),
            ("/repos/acme/web/watch", None, Some("that is a write")),
            ("/unknown", None, Some("no granted tool")),
        ],
    );
}

#[test]
fn an_undeclared_read_is_followed_only_if_every_read_is_granted() {
    let unlimited = forge("", "");
    expect(&unlimited, READ, &[("/unknown", None, None), ("/repos/acme/web/WATCH/", None, Some("no granted tool"))]);
    assert!(follow(&unlimited, READ, "forge.example/news?unknown=1", None).is_ok());
    for scene in [
        forge("", "").with_claims("tools: [forge.read]"),
        Fixture::with_grant("connector: forge, tools: [read]"),
        Fixture::with_grant("connector: forge, tools: ['*', {name: issues, where: {repo: web}}]"),
    ] {
        expect(&scene, READ, &[("/unknown", None, Some("no granted tool"))]);
    }
}

#[test]
fn a_redirect_by_id_is_decided_by_the_name_that_the_id_has() {
    let by_id = "/ids/7/issues";
    for scene in [forge("where: {repo: web}", ""), forge("", WEB)] {
        let refused = Some("not followed");
        expect(
            &scene,
            READ,
            &[(by_id, Some("acme/web"), None), (by_id, Some("acme/docs"), refused), (by_id, None, refused)],
        );
        let from = scene.permit(READ);
        let lookup = |to| redirect(&scene, "read", &from, to).name_lookup().map(|(permit, _)| permit.request().url());
        assert_eq!(lookup("forge.example/ids/7/issues").as_deref(), Some("https://forge.example/ids/7"));
        assert_eq!([lookup("blobs.example/ids/7"), lookup("forge.example/news")], [None, None]);
    }
    let unlimited = Fixture::with_grant("connector: forge, tools: [read, issues]");
    expect(&unlimited, READ, &[(by_id, None, None)]);
    assert!(redirect(&unlimited, "read", &unlimited.permit(READ), "forge.example/ids/7").name_lookup().is_none());
}

#[test]
fn an_approval_of_a_read_covers_its_redirects_to_the_same_target() {
    let (scene, outside, unknown) = (forge("", WEB), Some("not one of the command's"), Some("nothing shows"));
    expect(
        &scene,
        "forge.read {owner: acme, repo: docs}",
        &[
            ("/repos/acme/Docs/issues", None, None),
            ("/repos/acme/keys", None, outside),
            ("/repos/acme/docs/watch", None, Some("that is a write")),
            ("/news", None, unknown),
        ],
    );
    expect(&scene, "forge.feed {page: '1'}", &[("/feed/2", None, None), ("/news", None, unknown)]);
    expect(&scene, "forge.merge {owner: acme, repo: docs}", &[("/repos/acme/docs", None, outside)]);
}

#[test]
fn the_credential_stays_behind_at_a_download_host_and_does_not_come_back() {
    let scene = forge("", "");
    let carried = |permit: &Permit| {
        (permit.carries_credential(), permit.tenant().unwrap().account.is_some(), permit.secret_fields().is_some())
    };
    assert_eq!(carried(&follow(&scene, READ, "forge.example/news", None).unwrap()), (true, true, true));
    let download = follow(&scene, READ, "blobs.example/a", None).unwrap();
    assert_eq!(carried(&download), (false, false, false));
    let back = redirect(&scene, "read", &download, "forge.example/news");
    let Ok(Verdict::Send(back)) = decide_redirect(&scene.authority, &scene.caller, back, None).verdict else {
        panic!()
    };
    assert_eq!(carried(&back), (false, false, false));
}
