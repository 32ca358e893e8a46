//! No way of getting a token gives one for a revoked command.

use super::*;

#[test]
fn a_revoked_command_gets_no_token() {
    let mut world = Setup::new().start();
    world.ping().ok();
    world.dir.keyhatch(&["token", "revoke", "cmd_1"]).ok();
    world.gateway.api("POST /api/commands", json!({"workspace": "acme", "id": "cmd_1"})).refused(409, "conflict");
    world.gateway.stop();
    world.config["public_url"] = json!("http://127.0.0.1:3001");
    world.save();
    for line in ["token mint %", "guest env %", "run % --no-isolation -- echo started"] {
        let with = |command: &str| {
            let line = line.replace('%', &format!("--workspace acme --command {command}"));
            world.dir.keyhatch(&line.split(' ').collect::<Vec<_>>())
        };
        let refused = with("cmd_1");
        assert_eq!((refused.code, &*refused.stdout), (1, ""), "{line}");
        assert_contains(&refused.stderr, "has been revoked");
        assert_ne!(with("cmd_2").ok().stdout, "");
    }
    assert_eq!(world.upstream.requests().len(), 1);
}
