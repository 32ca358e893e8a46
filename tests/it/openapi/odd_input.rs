use super::*;

#[test]
fn a_reference_outside_the_file_is_listed_and_never_followed() {
    let setup = Setup::new();
    let remote = Upstream::start(&setup.ca, Protocol::Plain);
    let url = format!("http://{}/pet.json", remote.address);
    setup.dir.write("local.json", json!({"type": "integer"}).to_string());
    let mut description =
        posting_json(json!({"properties": {"pet": {"$ref": url}, "age": {"$ref": "local.json"}}}), json!({}));
    description["paths"]["/u"] = json!({"get": {"parameters": [{"$ref": url}]}});
    description["paths"]["/v"] = json!({"$ref": url});
    let (world, said) = start(setup, description, &[]);
    for what in ["t: the check of a schema", "get_u (GET /u)", "the path `/v`"] {
        assert_contains(&said, &format!("left out: {what}: `{url}` is outside the file"));
    }
    assert_passes(&world, json!({"pet": {"any": 1}, "age": "old"}));
    assert_contains(
        &world.dir.keyhatch(&["connector", "import-openapi", &url, "--id", "a"]).stderr,
        "nothing is fetched",
    );
    remote.assert_untouched();
}

#[test]
fn circles_of_references_end() {
    let schemas = json!({
        "A": reference("B"),
        "B": {"allOf": [reference("A"), {"type": "integer"}]},
        "C": {"anyOf": [reference("D"), {"type": "integer"}]},
        "D": {"anyOf": [reference("C"), {"type": "string"}]},
    });
    let mut description = posting_json(json!({"properties": {"a": reference("A"), "c": reference("C")}}), schemas);
    description["paths"]["/u"] = json!({"get": {"parameters": [{"$ref": "#/paths/~1u/get/parameters/0"}]}});
    let (world, said) = start(Setup::new(), description, &[]);
    assert_contains(&said, "left out: get_u (GET /u): `#/paths/~1u/get/parameters/0` is a circular reference");
    assert_passes(&world, json!({"a": 1, "c": "text"}));
    assert_refused(&world, "t", json!({"a": "text"}));
}

#[test]
fn references_that_double_at_each_step_are_not_multiplied_out() {
    let doubling: [fn(Value) -> Value; 3] = [
        |next| json!({"type": "object", "properties": {"left": next, "right": next}}),
        |next| json!({"allOf": [next, next]}),
        |next| json!({"anyOf": [next, next]}),
    ];
    for double in doubling {
        let mut schemas: Value =
            (0..2000).map(|step| (format!("S{step}"), double(reference(&format!("S{}", step + 1))))).collect();
        schemas["S2000"] = json!({"type": "object"});
        let world = serving(posting_json(json!({"properties": {"a": reference("S0")}}), schemas));
        assert!(world.dir.read("imported.yaml").len() < 10_000);
        assert_passes(&world, json!({"a": {"left": {}}}));
    }
}

#[test]
fn choices_that_multiply_cannot_stall_a_call() {
    let choice = |step: usize| json!({"anyOf": vec![reference(&format!("S{}", step + 1)); 10]});
    let mut schemas: Value = (0..13).map(|step| (format!("S{step}"), choice(step))).collect();
    schemas["S13"] = json!({"type": "integer"});
    let (world, said) = start(Setup::new(), posting_json(json!({"properties": {"a": reference("S0")}}), schemas), &[]);
    assert_contains(&said, "left out: t: the check of a `oneOf` or `anyOf`: ");
    assert_passes(&world, json!({"a": "fits no branch"}));
}

#[test]
fn a_schema_past_the_limits_is_checked_as_far_as_they_go_and_listed() {
    let nest = |inner: Value| (0..40).fold(inner, |inner, _| json!({"type": "object", "properties": {"a": inner}}));
    let (world, said) = start(Setup::new(), posting_json(nest(json!({"type": "integer"})), json!({})), &[]);
    assert_contains(&said, "left out: t: the check of deeply nested fields: ");
    assert_passes(&world, (0..40).fold(json!("unchecked"), |inner, _| json!({"a": inner})));
    assert_refused(&world, "t", json!({"a": {"a": {"a": 1}}}));
}

#[test]
fn a_file_that_expands_without_bound_is_refused() {
    let mut wide = posting_json(json!({"properties": {"a": {"enum": ["x".repeat(1 << 20)]}}}), json!({}));
    for number in 0..1000 {
        wide["paths"][format!("/copy{number}")] = json!({"$ref": "#/paths/~1t"});
    }
    assert_contains(&failure(wide, &[]), "Choose a part of it with `--tag`");

    let fields: Value = (0..1001).map(|number| (format!("f{number}"), json!({}))).collect();
    assert_contains(&failure(posting_json(json!({"properties": fields}), json!({})), &[]), "more than 1000 arguments");

    assert_contains(&failure("[".repeat(100_000), &[]), "description:1: ");
    let laughs: String = (1..30).map(|step| format!("a{step}: &a{step} [*a{0}, *a{0}, *a{0}]\n", step - 1)).collect();
    assert_contains(&failure(format!("openapi: 3.0.0\na0: &a0 [ha]\n{laughs}"), &[]), "description:");
}

#[test]
fn text_stays_text_in_the_terminal_and_in_yaml() {
    let hostile = "a\u{1b}[2J\u{9b}\u{202e}\u{e0041}\u{2028}\"\r\nhosts: [other.test] # &x *x\n---\n  कु";
    let long = "k".repeat(1100);
    let values =
        json!([hostile, "null", "No", "1e3", "007", "~", "", " a", "a: b", "<<", "a\n\n b\nc", "a\n", "- a", "@a"]);
    let fields = json!({"v": {"enum": values, "description": hostile}, hostile: {}, "<<": {}, "true": {}, &long: {}});
    let mut description = posting_json(json!({"properties": fields}), json!({}));
    description["info"] = json!({"title": hostile, "description": hostile});
    description["paths"]["/t"]["post"]["summary"] = json!(hostile);
    description["paths"][hostile] = json!({"get": {}});
    let (world, said) = start(Setup::new(), &description, &[]);

    let (yaml, docs) = (world.dir.read("imported.yaml"), world.nh(&["docs", "api", "t"]).ok().stdout);
    for text in [&said, &yaml, &docs] {
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{e0041}', '\u{2028}', '\r']), "{text:?}");
    }
    assert!(said.lines().all(|line| ["left out: ", "note: ", "imported "].iter().any(|start| line.starts_with(start))));
    assert_contains(&docs, "a[2J\"\nhosts: [other.test] # &x *x\n---\n  कु\n");
    let shown = world.dir.keyhatch(&["connector", "show", "api", "--json"]).ok().json();
    assert_eq!(shown["hosts"], json!(["api.test"]));
    assert_eq!(
        shown["tools"][0]["input"]["properties"],
        declaration(&description, &[])["tools"][0]["input"]["properties"]
    );
    assert_passes(&world, json!({"v": hostile, "<<": 1, "true": 2, &long: 3}));
}

/// `sound` with one value replaced by one of `wrong`, in every way.
fn spoiled(sound: &Value, wrong: &[Value]) -> Vec<Value> {
    let keys = sound.as_object().into_iter().flat_map(|fields| fields.keys().map(|key| key.replace('/', "~1")));
    let steps = keys.chain((0..sound.as_array().map_or(0, Vec::len)).map(|index| index.to_string()));
    let inner = steps.map(|step| format!("/{step}")).flat_map(|pointer| {
        spoiled(sound.pointer(&pointer).unwrap(), wrong).into_iter().map(move |replacement| {
            let mut copy = sound.clone();
            *copy.pointer_mut(&pointer).unwrap() = replacement;
            copy
        })
    });
    inner.chain(wrong.iter().cloned()).collect()
}

#[test]
fn a_value_of_the_wrong_type_anywhere_gives_an_error_or_a_valid_declaration() {
    let (dir, mut description) = (TestDir::new(), prism::shop());
    let wrong = [json!("{"), json!([-1]), json!(null), json!({})];
    for (path, item) in description["paths"].take().as_object().unwrap() {
        for (number, item) in spoiled(item, &wrong).into_iter().enumerate() {
            description["paths"][format!("/{number}{path}")] = item;
        }
    }
    dir.write("all/operations.yaml", import(&dir, &description, &[]).ok().stdout);

    description["paths"] = json!({"/t": {"get": {}}});
    description["components"]["schemas"] = json!({});
    for (number, description) in spoiled(&description, &wrong[..2]).iter().enumerate() {
        let output = import(&dir, description, &[]);
        assert!(output.code == 0 || output.code == 1, "{description}: {}", output.stderr);
        if output.code == 0 {
            dir.write(&format!("all/{number}.yaml"), output.stdout.replace("id: api", &format!("id: api{number}")));
        }
    }
    dir.keyhatch(&["check", "all"]).ok();
}
