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

#[test]
fn a_listed_schema_keeps_the_definitions_that_it_uses_and_they_are_sanitized() {
    let (setup, server) = fixture();
    let page = |title: Value| {
        let children = json!({"type": "array", "items": {"$ref": "#/$defs/page"}});
        json!({"type": "object", "properties": {"title": title, "children": children, "id": {"$ref": "#/$defs/id"}}})
    };
    let schema = |definitions: Value| {
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "$defs": definitions,
            "properties": {"page": {"$ref": "#/$defs/page"}}, "required": ["page"], "additionalProperties": false,
        })
    };
    server.state().tools[0]["inputSchema"] = schema(json!({
        "page": page(json!({"type": "string", "description": "A\u{202e} title.", "audit": true})),
        "id": {"type": "integer", "x-mcp-header": "Id"},
        "unused": {"$ref": "https://other.test/schema.json"},
    }));
    let arguments = json!({"type": "object", "properties": {"id": {"$ref": "#/definitions/id"}}});
    server.state().tools[1]["inputSchema"] =
        json!({"$ref": "#/definitions/arguments", "definitions": {"arguments": arguments, "id": {"type": "integer"}}});
    let world = setup.start();

    let tools = world.mcp("tools/list", json!({}))["tools"].take();
    let shown = page(json!({"type": "string", "description": r"A\u{202e} title."}));
    assert_eq!(tools[0]["inputSchema"], schema(json!({"page": shown, "id": {"type": "integer"}})));
    let second = &tools[1]["inputSchema"];
    assert_eq!(second["properties"], arguments["properties"]);
    assert_eq!(second["definitions"], json!({"id": {"type": "integer"}}));

    assert_eq!(world.mcp_call("api__search", json!({"page": {"id": "one"}}))["isError"], true);
    assert_eq!(world.mcp_call("api__search", json!({"page": {"id": 1, "children": [{}]}}))["isError"], false);
    assert_eq!(server.state().ran.len(), 1);
}
