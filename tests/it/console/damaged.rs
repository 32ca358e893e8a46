//! The inbox, with approvals that cannot be read.

use super::*;

#[test]
fn a_damaged_approval_is_shown_as_such_and_can_only_be_denied() {
    let world = with_team(Setup::new(), json!("*"));
    let [torn, unsealed, decided, _] = ["1", "2", "3", "Still readable"].map(|title| held_write(&world, title));
    api(&world, &format!("POST /api/approvals/{decided}/deny"), json!({}));
    database(&world).execute("UPDATE approvals SET body = '{' WHERE id IN (?1, ?2)", [&torn, &decided]).unwrap();
    database(&world).execute("UPDATE held SET sealed = x'00' WHERE id = ?1", [&unsealed]).unwrap();

    let client = Client::admin(&world);
    let inbox = client.page("/approvals");
    assert_contains(&inbox, "Still readable");
    assert_eq!([r#"value="approve""#, "cannot be read"].map(|text| inbox.matches(text).count()), [1, 3]);
    for id in [torn, unsealed] {
        client.post(&format!("/approvals/{id}"), &[("decision", "send")]).problem(409, "cannot be shown");
        client.post(&format!("/approvals/{id}"), &[("decision", "deny")]).taken();
    }
    world.upstream.assert_untouched();
}
