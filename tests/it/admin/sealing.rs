//! Encryption of stored secrets, and replacing the master key.

use super::*;

const FIRST_KEY: &str = "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=";
const NEXT_KEY: &str = "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI=";

#[test]
fn a_sealed_secret_is_bound_to_its_reference_and_its_actor() {
    for edit in [
        "UPDATE definitions SET (spec, sealed) = (SELECT spec, sealed FROM definitions WHERE id = 'victim') WHERE id = 'stored'",
        "UPDATE definitions SET spec = json_set(spec, '$.spec.actor', NULL) WHERE id = 'stored'",
    ] {
        let mut world = Setup::new().start();
        let token = team(&world, "own-secret");
        put(&world, "credentials/victim", credential("victims-secret"));
        world.gateway.stop();
        assert_eq!(database(&world).execute(edit, []), Ok(1));
        world.restart();
        world.ping_with(&token).refused(424, "credential_failed");
        assert_eq!(pinged_with(&world), [""; 0]);
    }
}

#[test]
fn rekey_moves_everything_to_a_new_generated_key() {
    let mut world = gated().start();
    let (token, id) = (team(&world, "stored-secret"), pending(world.write()));
    assert_contains(&world.dir.keyhatch(&["credential", "rekey"]).stderr, "stop the gateway first");
    assert_contains(&world.dir.keyhatch(&["serve"]).stderr, "a gateway is running");
    world.gateway.stop();
    let old_key = world.dir.read("state/master-key");
    let old_sealed: Vec<u8> =
        database(&world).query_row("SELECT sealed FROM definitions WHERE id = 'stored'", [], |row| row.get(0)).unwrap();

    world.dir.keyhatch(&["credential", "rekey"]).ok();
    assert_eq!(memchr::memmem::find(&std::fs::read(world.dir.path("state/keyhatch.db")).unwrap(), &old_sealed), None);
    let with_old = Output::of(world.dir.keyhatch_command(&["serve"]).env("KEYHATCH_MASTER_KEY", &old_key), "");
    assert_contains(&with_old.stderr, "is not the one that sealed");

    world.restart();
    world.ping_with(&token).ok();
    decide(&world, &id, "approve", json!({"run": true})).ok();
    assert_eq!((pinged_with(&world), writes(&world)), (vec!["stored-secret".into()], 1));
    assert!(listed(&world, "changes", "action").contains(&json!("credential.rekey")));
    world.dir.keyhatch(&["audit", "verify"]).ok();
}

#[test]
fn a_rekey_that_was_cut_off_before_its_last_step_can_be_run_again() {
    let mut world = Setup::new().start();
    let token = team(&world, "stored-secret");
    world.gateway.stop();
    let old_key = world.dir.read("state/master-key");
    world.dir.keyhatch(&["credential", "rekey"]).ok();
    world.dir.write("state/master-key.next", world.dir.read("state/master-key"));
    world.dir.write("state/master-key", old_key);
    world.dir.keyhatch(&["credential", "rekey"]).ok();
    world.restart();
    world.ping_with(&token).ok();
}

#[test]
fn rekey_takes_a_key_from_the_environment() {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_MASTER_KEY".into(), FIRST_KEY.into());
    let mut world = setup.start();
    let token = team(&world, "stored-secret");
    world.gateway.stop();
    let rekey =
        |key| Output::of(world.dir.keyhatch_command(&["credential", "rekey"]).env("KEYHATCH_NEW_MASTER_KEY", key), "");
    assert_contains(&rekey("").stderr, "KEYHATCH_NEW_MASTER_KEY");
    assert_contains(&rekey("too-short").stderr, "base64 of 32 bytes");
    rekey(NEXT_KEY).ok();
    world.dir.env.insert("KEYHATCH_MASTER_KEY".into(), NEXT_KEY.into());
    world.restart();
    world.ping_with(&token).ok();
    world.assert_never_kept(NEXT_KEY);
}

#[test]
fn a_damaged_held_request_does_not_fail_a_rekey() {
    let mut world = gated().start();
    let [damaged, whole] = ["Damaged", "Whole"].map(|title| pending(file_ticket(&world, &world.token, title)));
    world.gateway.stop();
    assert_eq!(database(&world).execute("UPDATE held SET sealed = x'00' WHERE id = ?1", [&damaged]), Ok(1));
    world.dir.keyhatch(&["credential", "rekey"]).ok();
    world.restart();
    decide(&world, &damaged, "approve", json!({"run": true})).refused(409, "conflict");
    decide(&world, &whole, "approve", json!({"run": true})).ok();
    assert_eq!(writes(&world), 1);
    assert_contains(world.upstream.last().text(), "Whole");
}
