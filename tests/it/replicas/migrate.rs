use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sqlite_state_moves_to_postgres_whole() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup.dir.env.insert("KEYHATCH_MASTER_KEY".into(), MASTER_KEY.into());
    let mut world = setup.start();
    api(
        &world.gateway,
        "PUT /api/credentials/stored",
        json!({"connector": "api", "fields": {"token": "a-stored-secret"}}),
    );
    api(
        &world.gateway,
        "PUT /api/workspaces/team",
        json!({"connectors": [{"connector": "api", "credential": "stored", "tools": "*"}]}),
    );
    let [team, revoked] =
        ["kept", "revoked"].map(|cmd| World::token(json!({"ws": "team", "cmd": cmd, "max_calls": 301})));
    race(10, |_| (0..30).for_each(|_| drop(world.ping_with(&team).ok())));
    world.ping_with(&revoked).ok();
    api(&world.gateway, "DELETE /api/commands/revoked", Value::Null);
    let approval = world.write().json()["error"]["approval_id"].as_str().unwrap().to_string();

    let (database, on_sqlite) = (Postgres::start(), world.config.clone());
    assert_contains(&world.dir.keyhatch(&["store", "migrate"]).stderr, "set `database`");
    use_database(&mut world, &database);
    world.dir.write("next.yaml", world.config.to_string());
    assert_contains(
        &world.dir.keyhatch(&["store", "migrate", "--config", "next.yaml"]).stderr,
        "stop the gateway first",
    );
    world.gateway.stop();
    world.dir.write("before.yaml", on_sqlite.to_string());
    world.save();
    let copied = world.dir.keyhatch(&["store", "migrate", "--json"]).ok().json();
    let tables =
        database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename != 'keyhatch_format'");
    for table in tables.lines() {
        assert_eq!(
            database.sql(&format!("SELECT count(*) FROM {table}")),
            copied["rows"][table].to_string(),
            "{table}"
        );
    }
    for command in
        ["audit list", "audit verify", "workspace export team", "credential list", "approval list", "authority", "ca"]
    {
        let show = |file| {
            world.dir.keyhatch(&command.split(' ').chain(["--json", "--config", file]).collect::<Vec<_>>()).ok().stdout
        };
        assert_eq!(show("keyhatch.yaml"), show("before.yaml"), "{command}");
    }
    assert_contains(&world.dir.keyhatch(&["store", "migrate"]).stderr, "has been used already");

    world.restart();
    world.ping_with(&team).ok();
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer a-stored-secret"));
    world.ping_with(&team).refused(403, "call_ceiling");
    world.ping_with(&revoked).refused(401, "token_revoked");
    api(&world.gateway, &format!("POST /api/approvals/{approval}/approve"), json!({}));
    world.write().ok();
    world.gateway.stop();
    world.dir.keyhatch(&["audit", "verify"]).ok();
}
