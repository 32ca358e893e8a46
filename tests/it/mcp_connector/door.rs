//! Discovered tools at the gateway's own MCP door.

use super::fake_server::result;
use super::*;

#[test]
fn discovered_tools_are_listed_and_their_results_pass_as_they_are() {
    let (setup, server) = fixture();
    server.state().tools[0]["inputSchema"]["properties"]["space"]["x-mcp-header"] = "Space".into();
    let world = setup.start();
    let tools = world.mcp("tools/list", json!({}))["tools"].take();
    assert_eq!([&tools[0]["name"], &tools[1]["name"]], ["api__search", "api__pages.create"]);
    assert_eq!([&tools[0], &tools[1]].map(|tool| &tool["annotations"]["readOnlyHint"]), [true, false]);
    assert_eq!(tools[0]["inputSchema"]["properties"]["space"], json!({"type": "string"}));

    assert_eq!(world.mcp_call("api__search", json!({"space": 7}))["isError"], true);
    let created = world.mcp_call("api__pages.create", json!({"space": "eng"}));
    assert_eq!(
        (&created["content"], &created["isError"]),
        (&json!([{"type": "text", "text": "Done."}]), &json!(false))
    );
    assert_eq!(server.state().ran, [json!({"name": "pages.create", "arguments": {"space": "eng"}})]);

    let image = json!([{"type": "image", "mimeType": "image/png", "data": "AA=="}]);
    let failure = json!({"content": image, "structuredContent": {"key": SECRET}, "isError": true});
    server.quirk("tools/call", move |_, request| Some(Reply::json(200, result(request, failure.clone()))));
    let failed = world.mcp_call("api__search", json!({"space": "eng"}));
    assert_eq!((&failed["content"], &failed["isError"]), (&image, &json!(true)));
    assert_eq!(failed["structuredContent"]["key"], "*".repeat(SECRET.len()));
}
