//! Arguments that are costly to check, or whose errors are costly to list.

use super::*;

fn with_input(input: Value) -> World {
    let mut setup = capped_at_a_gibibyte();
    setup.add_tool(json!({"name": "t", "method": "POST", "url": "https://api.test/t", "input": input}));
    setup.start()
}

/// Asserts that each door refuses `args` as a call of `t`, and that the gateway goes on. Gives what `nh` is told.
#[track_caller]
fn assert_refused_by_every_door(world: &World, args: &Value) -> String {
    let error = world.call("t", args.clone()).refused(422, "invalid_args");
    post_own(world, &world.token, "/t", "application/json", args.to_string()).refused(422, "invalid_args");
    assert_eq!(world.mcp_call("api__t", args.clone())["_meta"]["keyhatch/outcome"], "invalid_args");
    world.gateway.probe("/healthz").ok();
    world.upstream.assert_untouched();
    error
}

fn nested(depth: usize, leaf: Value) -> Value {
    json!({"filter": (0..depth).fold(leaf, |inner, _| json!({"op": "and", "args": [inner]}))})
}

#[test]
fn wrong_arguments_deep_in_an_imported_recursive_schema_are_refused_and_right_ones_pass() {
    let filter = json!({"$ref": "#/components/schemas/Filter"});
    let group = |op| {
        let properties = json!({"op": {"enum": [op]}, "args": {"type": "array", "items": filter}});
        json!({"type": "object", "required": ["op", "args"], "properties": properties})
    };
    let leaf = json!({"type": "object", "required": ["field"], "properties": {"field": {"type": "string"}}});
    let body =
        json!({"content": {"application/json": {"schema": {"type": "object", "properties": {"filter": filter}}}}});
    let description = json!({
        "openapi": "3.0.3", "info": {"title": "T", "version": "1"}, "servers": [{"url": "https://api.test"}],
        "paths": {"/t": {"post": {"operationId": "t", "requestBody": body}}},
        "components": {"schemas": {"Filter": {"oneOf": [group("and"), group("or"), group("not"), leaf]}}},
    });
    let mut setup = capped_at_a_gibibyte();
    setup.dir.write("openapi.json", description.to_string());
    let imported = setup.dir.keyhatch(&["connector", "import-openapi", "openapi.json", "--id", "api", "--json"]);
    setup.connector["tools"] = imported.ok().json()["tools"].take();
    let world = setup.start();

    for depth in [22, 60] {
        assert_contains(&assert_refused_by_every_door(&world, &nested(depth, json!(7))), "do not fit the schema");
    }
    assert_contains(&assert_refused_by_every_door(&world, &nested(2, json!(7))), "`filter");
    let explain = ["explain", "--workspace", "acme", "api", "t", &nested(22, json!(7)).to_string()];
    assert_eq!(world.dir.keyhatch(&explain).code, 3);
    let right = nested(60, json!({"field": "name"}));
    world.call("t", right.clone()).ok();
    assert_eq!(world.upstream.last().text(), right.to_string());
}

#[test]
fn each_keyword_that_branches_is_bounded_in_a_recursive_schema() {
    let next = json!({"type": "object", "properties": {"args": {"items": {"$ref": "#/$defs/node"}}}});
    for node in [
        json!({"anyOf": [next, next]}),
        json!({"allOf": [next, next]}),
        json!({"allOf": [next], "if": next, "then": next, "else": next}),
        json!({"allOf": [next], "dependentSchemas": {"op": next}, "not": {"not": next}}),
        json!({"anyOf": [next, next], "properties": {"op": {}}, "unevaluatedProperties": false}),
    ] {
        let world = with_input(json!({"properties": {"filter": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}));
        assert_refused_by_every_door(&world, &nested(40, json!(7)));
    }
}

#[test]
fn many_faults_under_a_long_name_or_against_a_long_enum_take_little_memory() {
    let options = Vec::from_iter((0..2000).map(|n| format!("option-{n}")));
    let by_name = json!({"additionalProperties": {"items": {"type": "string"}}});
    let world = with_input(json!({"properties": {"named": by_name, "chosen": {"items": {"enum": options}}}}));
    assert_refused_by_every_door(&world, &json!({"named": {"n".repeat(100_000): vec![0; 20_000]}}));
    assert_contains(&assert_refused_by_every_door(&world, &json!({"chosen": vec!["x"; 20_000]})), "`chosen.0`");
}

#[test]
fn costly_patterns_numbers_and_defaults_are_refused() {
    let world = with_input(json!({"properties": {
        "words": {"items": {"not": {"pattern": "^(a*)*\\1b$"}}},
        "unique": {"uniqueItems": true},
        "numbers": {"items": {"multipleOf": 0.1}},
        "rows": {"items": {"properties": {"note": {"default": "x".repeat(20_000)}}}},
    }}));
    let numbers =
        |spell: fn(usize) -> String| Value::from_iter((1..20_000).map(|n| spell(n).parse::<Value>().unwrap()));
    for args in [
        json!({"words": vec!["a".repeat(40); 2000]}),
        json!({"unique": numbers(|n| format!("1.{n:030}1"))}),
        json!({"numbers": numbers(|n| format!("{n}e4000"))}),
        json!({"rows": vec![json!({}); 100_000]}),
    ] {
        assert_contains(&assert_refused_by_every_door(&world, &args), "too much to check");
    }
}

#[test]
fn an_opt_in_that_is_too_costly_to_rule_out_is_needed() {
    let mut setup = capped_at_a_gibibyte();
    let unless = json!({"properties": {"title": {"not": {"pattern": "^(a*)*\\1b$"}}}});
    setup.connector["opt_in"] = json!({"extra": {"description": "More.", "unless": unless}});
    let world = setup.start();
    world.call("create_ticket", json!({"project": "web", "title": "a".repeat(40)})).refused(403, "not_granted");
    world.upstream.assert_untouched();
    world.write().ok();
}
