//! What an erasure removes, and what it leaves.

use super::*;

on_both_engines!(
    an_erasure_leaves_no_byte_of_the_actor_and_all_of_another,
    the_tokens_of_an_erased_actor_stay_dead_and_record_nothing_of_them,
    a_workspace_that_changed_hands_loses_only_the_erased_owners_lives,
);

/// A new table goes in one of these lists. If it can name a customer, `use_everything` must put something in it.
const TABLES_OF_CUSTOMERS: [&str; 16] = [
    "approvals",
    "call_spans",
    "call_tallies",
    "ceilings",
    "chores",
    "command_tallies",
    "commands",
    "credential_health",
    "definitions",
    "entries",
    "held",
    "keys",
    "links",
    "rated_calls",
    "suggestions",
    "tool_tallies",
];
/// These hold numbers, digests, leases of a few seconds, and what is the operator's.
const OTHER_TABLES: [&str; 11] = [
    "chain_starts",
    "chains",
    "console_sessions",
    "download_redirects",
    "keyhatch_format",
    // `sign_in::bindings` erases one of these.
    "oauth_states",
    "replicas",
    "tallied",
    "tombstones",
    "turns",
    "versions",
];

fn an_erasure_leaves_no_byte_of_the_actor_and_all_of_another(database: Option<Postgres>) {
    let mut product = Product::start(database);
    product.use_everything(ALICE, "alicemark-desk");
    let bobs_token = product.use_everything(BOB, "bobmark-desk");
    let mut places = product.places_of(ALICE);
    places.sort();
    if let Some(database) = &product.database {
        places.retain(|place| !place.starts_with("spool-"));
        assert_eq!(places, TABLES_OF_CUSTOMERS);
        for table in database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").lines() {
            assert!(places.iter().any(|known| known == table) || OTHER_TABLES.contains(&table), "{table} is new");
        }
    } else {
        assert!(["counts", "keyhatch.db-wal"].iter().all(|file| places.contains(&file.to_string())), "{places:?}");
    }
    let (alice, bob, before) = (product.export(ALICE), product.export(BOB), product.verify().ok().json());
    let calls = product.items("calls?limit=1000").len();

    let report = product.erase(ALICE);

    product.assert_gone(ALICE);
    let counts = ["workspaces", "credentials", "approvals", "calls", "unverified"].map(|key| &report[key]);
    assert_eq!(json!(counts), json!([1, 2, 3, alice["calls"].as_array().unwrap().len(), 0]));
    assert_eq!(report["changes"], alice["changes"].as_array().unwrap().len());
    assert_eq!(product.export(BOB), bob);
    assert!(product.export(ALICE).as_object().unwrap().values().all(|part| part.as_array().is_none_or(Vec::is_empty)));

    // The chain shows the erasure, and still holds the heads that were logged before it.
    let change = product.items("changes?limit=1000").pop().unwrap();
    assert_eq!(json!([change["id"], change["action"], change["by"]]), json!([report["id"], "actor.erase", "admin"]));
    let heads = before["heads"].as_array().unwrap().iter().flat_map(|head| ["--head", head.as_str().unwrap()]);
    let verified = product.world.dir.keyhatch(&Vec::from_iter(["audit", "verify"].into_iter().chain(heads))).ok();
    assert_contains(&verified.stdout, "which were erased");
    let left = product.items("calls?limit=1000");
    let kept = ["erased", "connector", "tool", "outcome", "workspace", "path"].map(|key| &left[0][key]);
    assert_eq!((left.len(), json!(kept)), (calls, json!([true, "api", "get_ticket", "ok", null, null])));

    product.read(&bobs_token, BOB).ok();
    product.world.gateway.stop();
    product.world.restart();
    product.read(&bobs_token, BOB).ok();
    product.get("authority?at=0s");
    assert_eq!(product.erase(ALICE)["changes"], 0);
    product.assert_gone(ALICE);
}

fn the_tokens_of_an_erased_actor_stay_dead_and_record_nothing_of_them(database: Option<Postgres>) {
    let mut product = Product::start(database);
    let desk = "alicemark-desk";
    product.sign_up(ALICE, desk);
    let minted = product.start_command(ALICE, desk, "command");
    let own = |iat: Option<i64>| World::token(json!({"ws": desk, "cmd": "alicemark-old", "iat": iat}));
    let tokens = [minted, own(Some(now())), own(None)];
    tokens.iter().for_each(|token| drop(product.read(token, ALICE).ok()));
    let link = product.api(&format!("POST /api/workspaces/{desk}/connect-link"), json!({}))["url"].take();
    product.erase(ALICE);
    let sent = |product: &Product| {
        product.world.upstream.requests().iter().filter(|seen| seen.target.contains("/tickets")).count()
    };

    tokens.iter().for_each(|token| drop(product.read(token, ALICE).refused(401, "token_revoked")));
    assert_eq!(product.items("calls").len(), 6);
    product.get("commands");
    eventually("the spools to be cleared", || product.places_of(ALICE).is_empty().then_some(()));

    // The same person comes back, under the same names.
    product.world.gateway.stop();
    product.world.restart();
    product.sign_up(ALICE, desk);
    for (token, code) in tokens.iter().zip(["token_revoked", "token_revoked", "token_invalid"]) {
        product.read(token, ALICE).refused(401, code);
    }
    let query = link.as_str().unwrap().split_once('?').unwrap().1;
    assert_eq!(product.world.gateway.api_with(&format!("GET /connect?{query}"), &[], Value::Null).status, 403);
    assert_eq!(sent(&product), 3);
    product.read(&product.start_command(ALICE, desk, "new"), ALICE).ok();
    assert_eq!(column(&product.export(ALICE)["calls"], "command"), json!(["alicemark-new"]));
    product.erase(ALICE);
    product.assert_gone(ALICE);
}

fn a_workspace_that_changed_hands_loses_only_the_erased_owners_lives(database: Option<Postgres>) {
    let product = Product::start(database);
    product.sign_up(BOB, "desk");
    product.read(&product.start_command(BOB, "desk", "first"), BOB).ok();
    let in_bobs_time = jiff::Timestamp::now();
    let alices_token = product.use_everything(ALICE, "desk");
    let in_alices_time = jiff::Timestamp::now();
    let bobs_token = product.use_everything(BOB, "desk");
    product.read(&alices_token, ALICE).refused(401, "token_revoked");
    product.get("commands");
    let (alice, bob) = (product.export(ALICE), product.export(BOB));
    assert!(!alice.to_string().contains(BOB) && !bob.to_string().contains(ALICE), "{alice:#}{bob:#}");
    assert_eq!(alice["calls"].as_array().unwrap().last().unwrap()["outcome"], "token_revoked");
    let bobs_commands = product.items("commands?workspace=desk");

    product.erase(ALICE);

    product.assert_gone(ALICE);
    let mut left = product.export(BOB);
    // The two handovers now read as the end of one of Bob's lives, and the start of the next.
    for (part, added) in [("changes", 2), ("authority", 1)] {
        let items = left[part].as_array_mut().unwrap();
        assert_eq!(items.len(), bob[part].as_array().unwrap().len() + added);
        items.retain(|item| bob[part].as_array().unwrap().contains(item));
    }
    assert_eq!(left, bob);
    assert_eq!(product.items("commands?workspace=desk"), bobs_commands);
    assert_eq!(product.items(&format!("authority?at={in_bobs_time}"))[0]["actor"], actor(BOB));
    assert_eq!(product.items(&format!("authority?at={in_alices_time}")), [Value::Null; 0]);
    product.read(&alices_token, ALICE).refused(401, "token_revoked");
    product.read(&bobs_token, BOB).ok();
    let revoked = World::token(json!({"ws": "desk", "cmd": "bobmark-revoked", "iat": now()}));
    product.read(&revoked, BOB).refused(401, "token_revoked");
    eventually("the spools to be cleared", || product.places_of(ALICE).is_empty().then_some(()));
}

#[test]
fn a_change_to_several_customers_loses_one_part_at_a_time_and_a_shared_credential_stays() {
    let mut product = Product::start(None);
    product.api("PUT /api/credentials/shared", json!({"connector": "api", "fields": {"token": SECRET}}));
    let workspace =
        |who| json!({"actor": actor(who), "connectors": [{"connector": "api", "credential": "shared", "tools": "*"}]});
    let both = json!({"workspaces": {"alicemark-desk": workspace(ALICE), "bobmark-desk": workspace(BOB)}});
    product.world.gateway.stop();
    let dir = &product.world.dir;
    dir.write("both.json", both.to_string());
    dir.keyhatch(&["workspace", "import", "both.json"]).ok();
    let changes = || dir.keyhatch(&["authority", "--changes", "--json"]).ok().json();

    assert_contains(&dir.keyhatch(&["actor", "erase", &actor(ALICE)]).stderr, "Add --yes");
    assert!(!product.places_of(ALICE).is_empty());
    let said = dir.keyhatch(&["actor", "erase", &actor(ALICE), "--yes"]).ok().stdout;
    assert_contains(&said, "erased 1 workspace, 0 credentials");
    assert_contains(&said, "kept, since they have no actor: shared");
    product.assert_gone(ALICE);
    assert_eq!(column(&changes(), "target"), json!(["shared", "bobmark-desk", ""]));
    assert_eq!(changes()[1]["workspaces"], json!(["bobmark-desk"]));

    dir.keyhatch(&["actor", "erase", &actor(BOB), "--yes", "--no-vacuum"]).ok();
    dir.keyhatch(&["actor", "erase", &actor(BOB), "--yes"]).ok();
    product.assert_gone(BOB);
    assert_eq!(changes()[0]["target"], "shared");
}

#[test]
fn an_actor_in_the_configuration_file_is_not_erased_until_a_gateway_has_loaded_it_without_them() {
    let mut world = Setup::new().start();
    world.ping().ok();
    let erase = |world: &World| world.gateway.api("DELETE /api/actors/user_17", Value::Null);
    assert_contains(&erase(&world).refused(409, "read_only"), "acme");
    world.gateway.stop();
    (world.config["workspaces"], world.config["credentials"]) = (json!({}), json!({}));
    assert_contains(&world.save().keyhatch(&["actor", "erase", "user_17", "--yes"]).stderr, "Nothing was erased");
    assert_eq!(world.records(1)[0]["actor"], "user_17");
    world.restart();
    erase(&world).ok();
    assert_eq!(places_with(&world.dir, None, &["user_17", "acme"]), [""; 0]);
}

#[test]
fn rows_that_have_moved_between_pages_leave_no_copy() {
    let product = Product::start(None);
    let tokens = [ALICE, BOB].map(|who| {
        product.sign_up(who, &format!("{who}-desk"));
        (who, format!("{who}-desk"))
    });
    for _ in 0..300 {
        for (who, desk) in &tokens {
            let command = format!("{:08x}-{who}-{}", rand::random::<u32>(), "x".repeat(200));
            product.read(&World::token(json!({"ws": desk, "cmd": command})), who).ok();
        }
    }
    assert_eq!(product.erase(ALICE)["calls"], 300);
    product.assert_gone(ALICE);
}
