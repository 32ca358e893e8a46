//! The description of a held call, and the answers to it, in the console.

use super::*;
use crate::admin::{read_ticket, start_with_targets, with_targets};

#[test]
fn a_read_is_called_a_read_and_can_be_allowed_for_its_command() {
    let world = start_with_targets(with_targets());
    let id = read_ticket(&world, &world.token, "hr").json()["error"]["approval_id"].take();
    let (client, path) = (Client::admin(&world), format!("/approvals/{}", id.as_str().unwrap()));
    let page = client.get(&path).ok();
    for part in ["A read from", "Get ticket on hr", "This read waits because hr is not one of", "has stopped waiting"] {
        assert_contains(&page.words(), part);
    }
    assert!(page.body.contains(r#"value="command""#) && !page.body.contains(r#"value="send""#));
    assert_contains(&client.get(&format!("{path}?exact=1")).ok().words(), "Exact arguments");

    let next = client.post(&path, &[("decision", "command")]).taken();
    assert_contains(&client.page(&next), "Nothing is sent until it asks again");
    world.upstream.assert_untouched();
    (0..2).for_each(|_| drop(read_ticket(&world, &world.token, "hr").ok()));
    assert_contains(&client.page("/authority"), "only for command cmd_1");
    assert_contains(&client.page("/activity/command?workspace=acme&id=cmd_1"), "reads by api.get_ticket on hr");
}

#[test]
fn ordinary_emoji_and_line_ends_are_not_marked() {
    let world = with_team(Setup::new(), json!("*"));
    let title = "Done ❤\u{fe0f} 👩🏽\u{200d}💻\r\n10\u{a0}km";
    held_write(&world, title);
    let inbox = Client::admin(&world).page("/approvals");
    assert!(inbox.contains(title) && !inbox.contains("<mark>") && !inbox.contains("smuggle"), "{inbox}");
    assert!(!inbox.contains(r#"value="command""#));
}
