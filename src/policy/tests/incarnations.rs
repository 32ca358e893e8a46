//! Which tokens a workspace accepts once it has changed hands.

use std::time::Duration;

use super::*;
use crate::model::credential::OwningWorkspace;
use crate::model::incarnation::{Incarnation, IncarnationEnd, WorkspaceOwner};

/// Its first incarnation ended at 1000, with tokens valid until `last_expiry`. Its second began at `began`.
fn second_incarnation(began: i64, last_expiry: i64) -> Fixture {
    let mut scene = Fixture::with_grant("connector: api, tools: '*'");
    scene.workspace_mut().incarnation = Incarnation {
        number: Some(1),
        owner: WorkspaceOwner { actor: "new".into(), in_file: false },
        began: Some(at(began)),
        last_end: Some(IncarnationEnd { at: at(1000), last_expiry: at(last_expiry) }),
        has_ended: false,
    };
    scene
}

fn checked(scene: &Fixture, claims: &Claims) -> &'static str {
    let checked = claims.check_incarnation(scene.workspace(), Duration::from_secs(60));
    checked.map_or_else(|refusal| refusal.code.as_str(), |()| "ok")
}

#[test]
fn a_token_must_show_that_it_was_minted_for_the_present_owner() {
    let now = Timestamp::now().as_second();
    for (began, last_expiry, claims, expected) in [
        (1000, 1030, "exp: 0, keyhatch_life: {actor: new, number: 1}", "ok"),
        (1000, 1030, "exp: 0, iat: 2000, keyhatch_life: {actor: new, number: 0}", "token_revoked"),
        (1000, 1030, "exp: 0, iat: 2000, keyhatch_life: {actor: old, number: 1}", "token_revoked"),
        (1000, 1030, "exp: 0, iat: 2000, keyhatch_life: {actor: new}", "ok"),
        (1000, 1030, "exp: 0, iat: 1000.5", "ok"),
        (1000, 1030, "exp: 0, iat: 1000", "token_revoked"),
        (1000, 1030, "exp: 0, iat: 999", "token_revoked"),
        (1500, 1030, "exp: 0, iat: 1499", "token_revoked"),
        (1500, 1030, "exp: 0, iat: 1500", "ok"),
        (1000, 1030, &format!("exp: 0, iat: {}", now + 4), "ok"),
        (1000, 1030, &format!("exp: 0, iat: {}", now + 3600), "token_invalid"),
        // With no `iat`, only an expiry that no earlier token could have shows it.
        (1000, 1030, "exp: 1065", "token_invalid"),
        (1000, 1030, "exp: 1065.5", "ok"),
        (1000, 1200, "exp: 1205", "token_invalid"),
        (1000, 1200, "exp: 1205.5", "ok"),
    ] {
        let parsed = yaml(&format!("{{ws: w, cmd: c, {claims}}}"));
        assert_eq!(checked(&second_incarnation(began, last_expiry), &parsed), expected, "{claims}");
    }
    assert_eq!(checked(&Fixture::new("{}"), &Claims::default()), "ok");
}

#[test]
fn a_minted_token_names_its_incarnation_and_its_time() {
    let scene = second_incarnation(1000, 1030);
    let keys = TokenKeys::parse(&Secret::new("k".repeat(32))).unwrap();
    let token = keys.mint(&scene.caller.claims.clone().issued_for(scene.workspace(), at(7))).unwrap();
    let claims = keys.verify(&token).unwrap().claims;
    assert_eq!((claims.iat, checked(&scene, &claims)), (Some(7.0), "ok"));
    assert_eq!(checked(&Fixture::new("{}"), &claims), "token_revoked");
}

#[test]
fn incarnations_share_no_connection() {
    let tenant = |scene: Fixture| scene.permit("api.read {repo: web}").tenant().unwrap().workspace.clone().unwrap();
    assert_eq!(tenant(Fixture::with_grant("connector: api, tools: '*'")), "w");
    assert_eq!(tenant(second_incarnation(1000, 1030)), "w#1");
}

#[test]
fn an_owned_account_is_open_only_to_its_actor_and_its_workspace_s_incarnation() {
    let account = |actor: Option<&str>, workspace: Option<(&str, u64)>| Account {
        actor: actor.map(String::from),
        workspace: workspace.map(|(id, incarnation)| OwningWorkspace { id: id.into(), incarnation }),
        ..account(&yaml("{connector: api, tools: []}"))
    };
    let scene = second_incarnation(1000, 1030);
    for (actor, workspace, is_open) in [
        (None, None, true),
        (Some("new"), None, true),
        (Some("old"), None, false),
        (None, Some(("w", 1)), true),
        (None, Some(("w", 0)), false),
        (None, Some(("v", 1)), false),
        (Some("old"), Some(("w", 1)), false),
    ] {
        let found = account(actor, workspace).is_open_to("w", &scene.workspace().incarnation, Some("new"));
        assert_eq!(found, is_open, "{actor:?} {workspace:?}");
    }
}
