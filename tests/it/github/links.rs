//! Where GitHub's responses send a client: to a next page, and to the storage of Git LFS.

use super::*;
use crate::proxy::curl;

const BATCH: &str = "https://github.com/acme/web.git/info/lfs/objects/batch";
/// The SHA-256 of `x`.
const OID: &str = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881";

#[test]
#[ignore = "needs Node"]
fn the_link_to_a_next_page_names_the_repository_and_a_path_by_id_is_refused() {
    let (world, github) = start(|_| {});
    let first = curl(&world, &["https://api.github.com/repos/acme/web/issues?per_page=2"]).ok();
    let next = first.header("link").unwrap().split(['<', '>']).nth(1).unwrap();
    assert!(next.starts_with("https://api.github.com/repos/acme/web/issues?per_page=2&after="), "{next}");
    assert_eq!(curl(&world, &[next]).ok().json()[0]["number"], 3);

    curl(&world, &["https://api.github.com/repositories/2/issues"]).refused(403, "not_granted");
    assert!(!github.has_served("acme/secrets"));
}

#[test]
#[ignore = "needs Node"]
fn nh_sends_the_cursor_with_each_page_of_issues() {
    let (world, github) = start(|_| {});
    let args = r#"{"owner": "acme", "repo": "web", "per_page": 2}"#;
    assert_eq!(world.nh(&["call", "github", "list_issues", args, "--all"]).ok().json().as_array().unwrap().len(), 5);
    let has_cursor = Vec::from_iter(github.requests().iter().map(|request| request.target.contains("after=")));
    assert_eq!(has_cursor, [false, true, true]);
}

#[test]
#[ignore = "needs Node"]
fn an_lfs_link_opens_one_url_for_one_method_and_one_command_with_no_credential() {
    let (mut world, github) = start(|_| {});
    let batch = |operation: &str| json!({"operation": operation, "objects": [{"oid": OID, "size": 1}]}).to_string();
    let links = curl(&world, &["--json", &batch("upload"), BATCH]).ok().json();
    let upload = &links["objects"][0]["actions"]["upload"];
    let (href, signature) = (upload["href"].as_str().unwrap(), upload["header"]["Authorization"].as_str().unwrap());
    let send = |world: &World, method: &str, url: &str| {
        curl(world, &["-X", method, "-H", &format!("Authorization: {signature}"), "-d", "x", url])
    };
    send(&world, "POST", href).refused(403, "host_not_allowed");
    send(&world, "PUT", &format!("{href}&more=1")).refused(403, "host_not_allowed");
    let own = world.token.clone();
    for claims in [json!({"cmd": "cmd_2"}), json!({"mode": "read_only"})] {
        world.token = World::token(claims);
        send(&world, "PUT", href).refused(403, "host_not_allowed");
    }
    world.token = own;
    assert_eq!(github.requests().len(), 1);

    send(&world, "PUT", href).ok();
    let links = curl(&world, &["--json", &batch("download"), BATCH]).ok().json();
    let href = links["objects"][0]["actions"]["download"]["href"].as_str().unwrap();
    send(&world, "PUT", href).refused(403, "host_not_allowed");
    assert_eq!(curl(&world, &[href]).ok().body, "x");
    for request in github.requests() {
        assert_eq!(request.credential.as_deref(), (request.host == "github.com").then_some(GITHUB_TOKEN));
    }

    let outside = curl(&world, &["--json", &batch("download"), &BATCH.replace("web", "secrets")]);
    assert_eq!(outside.header("keyhatch-error"), Some("approval_pending"));
    assert!(!github.has_served("acme/secrets"));
}
