use super::*;

#[test]
fn all_of_joins_fields_and_read_only_ones_are_neither_offered_nor_required() {
    let schemas = json!({
        "Id": {"type": "integer", "readOnly": true},
        "Base": {"type": "object", "required": ["id", "name"], "additionalProperties": false, "properties": {
            "id": reference("Id"),
            "name": {"type": "string", "minLength": 2},
        }},
        "Pet": {"allOf": [reference("Base"), {"required": ["age"], "properties": {
            "name": {"minLength": 1, "maxLength": 4},
            "age": {"type": "integer", "minimum": 0, "exclusiveMinimum": true},
            "owner": {"allOf": [reference("Base")], "description": "Its keeper."},
        }}]},
    });
    let world = serving(posting_json(reference("Pet"), schemas));
    assert_passes(&world, json!({"name": "Rex", "age": 1, "owner": {"name": "Al"}}));
    for args in [
        json!({"name": "Rex"}),
        json!({"name": "R", "age": 1}),
        json!({"name": "Rexford", "age": 1}),
        json!({"name": "Rex", "age": 0}),
        json!({"name": "Rex", "age": 1, "id": 7}),
        json!({"name": "Rex", "age": 1, "owner": {}}),
    ] {
        assert_refused(&world, "t", args);
    }
}

#[test]
fn a_recursive_schema_is_checked_at_every_depth() {
    let children = json!({"type": "array", "items": reference("Node")});
    let node = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}, "children": children}});
    let world = serving(posting_json(reference("Node"), json!({"Node": node})));
    let tree = |leaf| (0..25).fold(leaf, |child, _| json!({"name": "n", "children": [child]}));
    assert_passes(&world, tree(json!({"name": "leaf"})));
    assert_refused(&world, "t", tree(json!({"name": 7})));
}

#[test]
fn nullable_admits_null_beside_a_type_an_enum_a_reference_or_a_choice() {
    let fields = json!({
        "text": {"type": "string", "nullable": true},
        "state": {"type": "string", "enum": ["open"], "nullable": true},
        "user": {"allOf": [reference("User")], "nullable": true},
        "either": {"oneOf": [{"type": "string"}, {"type": "integer"}], "nullable": true},
        "strict": reference("User"),
    });
    let world = serving(posting_json(json!({"properties": fields}), json!({"User": {"type": "object"}})));
    assert_passes(&world, json!({"text": null, "state": null, "user": null, "either": null}));
    assert_passes(&world, json!({"text": "a", "state": "open", "user": {}, "either": 1, "strict": {}}));
    for args in [json!({"strict": null}), json!({"state": "shut"}), json!({"either": true})] {
        assert_refused(&world, "t", args);
    }
}

#[test]
fn openapi_3_1_s_own_keywords_hold_and_those_not_carried_over_are_listed() {
    let fields = json!({
        "due": {"type": ["string", "null"]},
        "kind": {"const": "bug"},
        "size": {"type": "number", "exclusiveMinimum": 0},
        "code": {"$ref": "#/components/schemas/Code", "maxLength": 3},
        "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": false},
        "odd": {"type": "string", "pattern": "(unclosed"},
    });
    let mut description =
        posting_json(json!({"properties": fields}), json!({"Code": {"type": "string", "pattern": "^[A-Z]+$"}}));
    description["openapi"] = json!("3.1.0");
    let (world, said) = start(Setup::new(), description, &[]);
    assert_passes(&world, json!({"due": null, "kind": "bug", "size": 0.5, "code": "ABC", "pair": ["a"], "odd": "x"}));
    for args in [json!({"kind": "task"}), json!({"size": 0}), json!({"code": "ABCD"}), json!({"code": "a"})] {
        assert_refused(&world, "t", args);
    }
    assert_contains(&said, "left out: t: the check of `prefixItems`: ");
    assert_contains(&said, "left out: t: the check of `pattern`: ");
}

#[test]
fn a_one_of_takes_any_branch_even_where_subtypes_lead_back_to_it() {
    let subtype = |field: &str| json!({"allOf": [reference("Pet"), {"required": [field], "properties": {field: {"type": "boolean"}}}]});
    let pet = json!({"type": "object", "properties": {"name": {"type": "string"}}, "oneOf": [reference("Cat"), reference("Dog")]});
    let world =
        serving(posting_json(reference("Pet"), json!({"Pet": pet, "Cat": subtype("purrs"), "Dog": subtype("barks")})));
    for pet in [json!({"purrs": true}), json!({"name": "Rex", "barks": true}), json!({"purrs": true, "barks": false})] {
        assert_eq!(sent(&world, "t", json!({"body": pet})).text(), pet.to_string());
    }
    for pet in [json!({"name": "Rex"}), json!({"barks": "loudly"}), json!({"name": 7, "barks": true})] {
        assert_refused(&world, "t", json!({"body": pet}));
    }
}

#[test]
fn a_one_of_that_only_requires_fields_leaves_them_arguments() {
    let schema =
        json!({"properties": {"id": {}, "email": {}}, "oneOf": [{"required": ["id"]}, {"required": ["email"]}]});
    let world = serving(posting_json(schema, json!({})));
    assert_passes(&world, json!({"email": "a@acme.example"}));
    assert_refused(&world, "t", json!({}));
    assert_refused(&world, "t", json!({"id": 1, "email": "a@acme.example"}));
}

#[test]
fn a_large_schema_used_twice_in_a_tool_is_written_once() {
    let codes: Vec<String> = (0..100).map(|number| format!("code{number}")).collect();
    let list = json!({"type": "array", "items": reference("Code")});
    let schemas = json!({"Code": {"type": "string", "enum": codes}});
    let world = serving(posting_json(json!({"properties": {"from": list, "to": list}}), schemas));
    assert_eq!(world.dir.read("imported.yaml").matches("code99").count(), 1);
    assert_passes(&world, json!({"from": ["code1"], "to": ["code99"]}));
    assert_refused(&world, "t", json!({"to": ["code100"]}));
}
