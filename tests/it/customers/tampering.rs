//! An erasure hides no edit, and what it leaves confirms no guess.

use super::*;

on_both_engines!(a_record_that_was_edited_to_be_the_actors_is_still_reported_after_the_erasure);

/// Each of the two customers has made one read, Alice first.
fn with_reads(database: Option<Postgres>) -> Product {
    let product = Product::start(database);
    for who in [ALICE, BOB] {
        product.sign_up(who, &format!("{who}-desk"));
        product.read(&product.start_command(who, &format!("{who}-desk"), "command"), who).ok();
    }
    assert_eq!(product.items("calls").len(), 2);
    product
}

fn faults(product: &Product) -> String {
    let verified = product.verify();
    assert_eq!(verified.code, 1, "{}", verified.stdout);
    verified.json()["faults"].to_string()
}

fn a_record_that_was_edited_to_be_the_actors_is_still_reported_after_the_erasure(database: Option<Postgres>) {
    let product = with_reads(database);
    product.sql(&format!("UPDATE entries SET actor = '{}' WHERE command = 'bobmark-command'", actor(ALICE)));
    let before = faults(&product);
    assert!(product.erase(ALICE)["unverified"].as_u64().unwrap() > 0);
    assert_eq!(faults(&product), before);
    assert_eq!(product.places_of(ALICE), [""; 0]);
}

#[test]
fn a_history_that_is_edited_for_the_erasure_and_put_back_hides_nothing() {
    let product = Product::start(None);
    product.api("PUT /api/workspaces/team", json!({"allow": ["files.test"]}));
    product.world.ping_with(&World::token(json!({"ws": "team"}))).refused(403, "not_granted");
    assert_eq!(product.items("calls").len(), 1);
    product.sql(&format!(
        "CREATE TABLE saved AS SELECT * FROM entries WHERE chain = 0;
         UPDATE entries SET body = replace(body, '\"actor\":null', '\"actor\":\"{}\"') WHERE kind = 'authority'",
        actor(ALICE)
    ));
    assert_eq!(product.erase(ALICE)["calls"], 1);
    product.sql("REPLACE INTO entries SELECT * FROM saved");
    assert_eq!(faults(&product), r#"["chain 1: entry 1 was changed"]"#);
}

#[test]
fn an_erased_entry_can_be_neither_forged_nor_edited_nor_removed() {
    let mut product = with_reads(None);
    product.erase(ALICE);
    product.world.gateway.stop();
    product.sql("CREATE TABLE saved AS SELECT * FROM entries");
    for edit in [
        "UPDATE entries SET (id, workspace, command, actor, body, salt, seal) =
         (SELECT id, workspace, command, actor, body, salt, seal FROM entries WHERE chain = 1 AND seal NOTNULL)
         WHERE command = 'bobmark-command'",
        "UPDATE entries SET body = replace(body, 'get_ticket', 'ping') WHERE seal NOTNULL",
        "UPDATE entries SET actor = 'another' WHERE chain = 1 AND seal NOTNULL",
        "UPDATE entries SET seal = NULL",
        "UPDATE entries SET salt = NULL",
        "DELETE FROM entries WHERE chain = 1 AND seal NOTNULL",
    ] {
        product.sql(edit);
        assert_contains(&faults(&product), "chain 1");
        product.sql("REPLACE INTO entries SELECT * FROM saved");
        product.verify().ok();
    }
}

/// The guess is as good as one can be: the whole entry as it was, from an export. Only its salt is missing.
#[test]
fn the_mac_of_an_erased_entry_does_not_confirm_even_a_right_guess() {
    let mut product = with_reads(None);
    product.sql("CREATE TABLE known AS SELECT * FROM entries");
    let salt: Vec<u8> =
        product.sqlite().query_row("SELECT salt FROM entries WHERE chain = 1", [], |row| row.get(0)).unwrap();
    product.sql("UPDATE known SET salt = NULL");
    product.erase(ALICE);
    product.world.gateway.stop();
    let file = std::fs::read(product.world.dir.path("state/keyhatch.db")).unwrap();
    assert!(salt.len() == 16 && !file.windows(salt.len()).any(|bytes| bytes == salt));

    product.sql("REPLACE INTO entries SELECT * FROM known WHERE chain = 1 AND position = 1");
    assert_eq!(faults(&product), r#"["chain 1: entry 1 was changed"]"#);
    product.sql(&format!("UPDATE entries SET salt = x'{}' WHERE chain = 1 AND position = 1", hex(&salt)));
    product.verify().ok();
}

#[test]
fn erased_entries_are_pruned_and_the_first_after_a_pruned_start_can_be_erased() {
    let mut product = with_reads(None);
    product.erase(ALICE);
    let first_reads = jiff::Timestamp::now();
    std::thread::sleep(std::time::Duration::from_secs(3));
    product.read(&product.start_command(BOB, "bobmark-desk", "later"), BOB).ok();
    product.world.gateway.stop();
    // The erasure took two seconds, so this keeps the last read unless the restart takes five.
    let retain = jiff::Timestamp::now().duration_since(first_reads).as_millis() + 2000;
    product.world.config["records"] = json!({"retain": format!("{retain}ms")});
    product.world.save();
    product.world.restart();
    eventually("the calls to be pruned", || (product.items("calls").len() == 1).then_some(()));
    let report = product.erase(BOB);
    assert_eq!(json!([report["calls"], report["unverified"]]), json!([1, 0]));
    product.assert_gone(BOB);
}
