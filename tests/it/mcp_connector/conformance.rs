//! The MCP project's server scenarios, against the MCP door with a real server behind it.

use super::*;

/// The door passes on neither a server's log nor its requests to the user or the model.
const UNSUPPORTED: [&str; 3] = ["tools-call-with-logging", "tools-call-sampling", "tools-call-elicitation"];

#[test]
#[ignore = "needs Node"]
fn the_tool_scenarios_of_the_mcp_conformance_suite_pass() {
    let (mut setup, _) = fixture();
    let modules = crate::support::tool("node/node_modules");
    let start = |dir: &TestDir, role: &str, args: &[&str]| {
        let (mut node, log) = (dir.command("node", &[]), format!("{role}.log"));
        node.arg(repository().join("tests/it/scripts/mcp_scenarios.cjs")).arg(role).args(args);
        let process = dir.spawn(node.env("NODE_PATH", &modules), &log);
        let address =
            eventually(role, || Some(dir.read(&log).split_once("listening at ")?.1.split_once('\n')?.0.to_string()));
        (process, address)
    };
    let (_server, address) = start(&setup.dir, "server", &[]);
    setup.move_to("http", &address);
    setup.config["egress"]["allow_private"] = json!([address]);
    let world = setup.start();
    let (_adapter, address) = start(&world.dir, "adapter", &[&world.mcp_url(), &world.token]);

    let suite = |args: &[&str]| {
        let mut node = world.dir.command(crate::support::tool("conda/bin/node"), &[]);
        Output::of(node.arg(modules.join("@modelcontextprotocol/conformance/dist/index.js")).args(args), "").ok().stdout
    };
    let listed = suite(&["list", "--server"]);
    let about_tools = listed.split_whitespace().filter(|name| name.starts_with("tools-") || name.starts_with("json-"));
    let (unsupported, names): (Vec<_>, Vec<_>) = about_tools.partition(|name| UNSUPPORTED.contains(name));
    assert_eq!((names.len(), unsupported.len()), (9, 3), "docs/guests/mcp-door.md gives these counts");
    for name in names {
        let url = format!("http://{address}/mcp");
        assert_contains(&suite(&["server", "--url", &url, "--scenario", name]), "0 failed, 0 warnings");
    }
    // Some scenarios would take the gateway's own refusal for the tool's result.
    let outcomes: Vec<_> = world.records(7).iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["ok", "ok", "ok", "ok", "ok", "upstream_error", "ok"]);
}
