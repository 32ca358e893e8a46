//! An open inbox is asked about hosts.

use super::*;
use crate::proxy::connect;

#[test]
fn an_open_inbox_is_asked_and_only_a_session_can_answer() {
    let mut world = with_team(Setup::new(), json!("*"));
    world.token = World::token(json!({"cmd": "<img src=x>"}));
    let (approver, stranger) = (Client::signed_in(&world, APPROVER, "Ada"), Client::stranger(&world));
    let status = || connect(&world, "other.test:443").1.status;
    assert_eq!((stranger.post("/following", &[]).status, status()), (401, 403));
    assert!(!approver.page("/approvals").contains("other.test"));

    approver.post("/following", &[]).ok();
    assert_eq!(status(), 403);
    let page = approver.page("/approvals");
    assert!(page.contains("<code>other.test</code>") && !page.contains("<img src=x>"), "{page}");
    assert_eq!(approver.get("/pulse").json()["pending"], 1);

    let path = format!("/host-questions/{}", between(&page, "/host-questions/", "\""));
    let allow = [("decision", "allow")];
    assert_eq!((stranger.post(&path, &allow).status, approver.send("POST", &path, &[], &allow).status), (401, 403));
    assert_eq!(status(), 403);
    approver.post(&path, &allow).taken();
    assert_eq!((status(), approver.post(&path, &[("decision", "deny")]).status), (200, 409));
}
