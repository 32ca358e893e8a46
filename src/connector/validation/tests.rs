//! Tests that validation accepts ordinary values, and stops costly ones.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;

fn verdict(schema: &Value, value: &Value) -> Result<bool, TooCostly> {
    CompiledSchema::build(schema).unwrap().is_valid(value)
}

fn noise(length: usize) -> String {
    let mut random = StdRng::seed_from_u64(1);
    (0..length).map(|_| if random.random() { 'a' } else { 'b' }).collect()
}

#[test]
fn large_ordinary_values_are_checked() {
    let row =
        json!({"properties": {"id": {"type": "integer"}, "x": {"minimum": 0, "maximum": 1}, "tag": {"enum": ["a"]}}});
    let rows: Value = (0..20_000).map(|id| json!({"id": id, "x": 0.123456789012345, "tag": "a"})).collect();
    let image = format!("data:image/png;base64,{}", "QUJD".repeat(1 << 19));
    let names: Value = (0..1000).map(|n| format!("host-{n}")).collect();
    for (schema, value) in [
        (json!({"items": row, "uniqueItems": true}), rows),
        (json!({"pattern": "^data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}$"}), image.into()),
        (json!({"pattern": "^(?!\\s*$).+"}), noise(100_000).into()),
        (json!({"items": {"pattern": "^.{1,1000}$"}}), vec!["é".repeat(100); 5000].into()),
        (json!({"items": {"pattern": "^(?!.*--)[a-z0-9-]{1,63}$"}}), names),
        (json!({"pattern": "^((?!abc).)*$"}), noise(255).into()),
    ] {
        assert_eq!(verdict(&schema, &value), Ok(true), "{schema}");
    }
}

#[test]
fn each_way_to_multiply_the_work_is_stopped() {
    let (text, many) = (Value::from("a".repeat(1 << 18)), Value::from_iter(0..5_000));
    let fields: Value = (0..5_000).map(|n| (n.to_string(), n)).collect();
    for (branch, value) in [
        (json!({"items": {"minimum": 0}}), &many),
        (json!({"uniqueItems": true}), &many),
        (json!({"minLength": 100_000}), &text),
        (json!({"pattern": "^a*[ab]$"}), &text),
        (json!({"propertyNames": {"minLength": 1}}), &fields),
        (json!({"patternProperties": {"a": false}}), &fields),
        (json!({"unevaluatedProperties": {"type": "integer"}}), &fields),
        (json!({"multipleOf": 5}), &"1e4000".parse().unwrap()),
    ] {
        assert_eq!(verdict(&branch, value), Ok(true), "{branch}");
        assert_eq!(verdict(&json!({"allOf": vec![&branch; 1000]}), value), Err(TooCostly), "{branch}");
    }
}

#[test]
fn a_costly_pattern_gives_no_verdict() {
    for (pattern, text) in [
        ("[ab]*a[ab]{2000}c", noise(100_000)),
        ("^(a*)*\\1b$", "a".repeat(40)),
        ("^(?:(?=.*c).)*$", "a".repeat(100_000) + "c"),
    ] {
        assert_eq!(verdict(&json!({"not": {"pattern": pattern}}), &text.as_str().into()), Err(TooCostly), "{pattern}");
        let by_name = json!({"patternProperties": {pattern: false}});
        assert_eq!(verdict(&by_name, &json!({text: 1})), Err(TooCostly), "{pattern}");
    }
}

#[test]
fn items_that_share_a_hash_are_charged_for() {
    let close: Value = (0..5_000).map(|n| format!("1.{n:030}1").parse::<Value>().unwrap()).collect();
    assert_eq!(verdict(&json!({"uniqueItems": true}), &close), Err(TooCostly));
}

#[test]
fn a_long_chain_of_references_does_not_overflow_the_stack() {
    let link =
        |n: usize| (format!("d{n}"), json!({"anyOf": [{"type": "null"}, {"$ref": format!("#/$defs/d{}", n + 1)}]}));
    let mut definitions: Value = (0..400).map(link).collect();
    definitions["d400"] = json!({"items": {"$ref": "#/$defs/d0"}});
    let nested = (0..120).fold(json!([]), |inner, _| json!([inner]));
    assert_eq!(verdict(&json!({"$ref": "#/$defs/d0", "$defs": definitions}), &nested), Err(TooCostly));
}

#[test]
fn verdicts_are_those_of_the_plain_validator() {
    let schemas = [
        json!({"uniqueItems": true}),
        json!({"const": {"a": [1, 0], "b": null}}),
        json!({"enum": [1, "é", [1.0]]}),
        json!({"pattern": "^\\d{1,300}\\s?$"}),
        json!({"pattern": "\\bé|(.)\\1"}),
        json!({"minLength": 2, "maxLength": 3}),
        json!({"propertyNames": {"pattern": "^a"}, "patternProperties": {"^(?!a)": false}}),
    ];
    let values = format!(
        r#"[[1,1.0],[0,-0.0],[[],[[]]],[{{"a":1,"b":2}},{{"b":2,"a":1e0}}],[9007199254740993,9007199254740992],[1],1.0,
        {{"b":null,"a":[1.0,0]}},{{"a":1}},"é","éé","aé","{0}","{0}\u00a0","{0}x","٣"]"#,
        "7".repeat(200)
    );
    for schema in schemas {
        for value in values.parse::<Value>().unwrap().as_array().unwrap() {
            assert_eq!(verdict(&schema, value), Ok(jsonschema::is_valid(&schema, value)), "{schema} {value}");
        }
    }
}
