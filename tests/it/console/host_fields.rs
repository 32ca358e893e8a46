//! The connect page, for a connector whose host a credential gives.

use super::connecting::link;
use super::*;
use crate::host_fields::{received, with_whole_names};

#[test]
fn only_an_admin_can_enter_a_host_at_a_private_address() {
    let world = with_team(with_whole_names(), json!(["ping"]));
    let (admin, user, link) = (Client::admin(&world), Client::stranger(&world), link(&world, "team", Value::Null));
    let save = |client: &Client, query: &str, host: &str, key: &str| {
        let form = [("grant", "api"), ("field.host", host), ("field.token", key), ("trust_host", "true")];
        client.post(&format!("/connect/key?{query}"), &form)
    };
    api(&world, "PUT /api/workspaces/team/grants/api", json!({"connector": "api", "tools": ["ping"]}));
    assert_contains(&user.page(&format!("/connect?{link}")), r#"value="api.test""#);
    save(&user, &link, "other.test/x", "theirs").problem(422, "is not valid in a host");
    let page = user.page(&save(&user, &link, "other.test", "theirs").taken());
    team_calls(&world, "ping", json!({})).refused(403, "private_address");
    world.upstream.assert_untouched();
    // Connecting again must not send this server's key to the default host.
    assert_contains(&page, r#"value="other.test""#);
    assert_contains(&page, "at other.test");

    save(&user, &link, "api.test", "usual").taken();
    save(&admin, "workspace=team", "other.test", "ours").taken();
    team_calls(&world, "ping", json!({})).ok();
    assert_eq!(received(&world.upstream), ["api.test/me usual", "other.test/me ours", "other.test/ping ours"]);
}
