use super::*;

#[test]
fn a_path_s_parameters_are_inherited_and_an_operation_s_own_replace_them() {
    let mut description = openapi(json!({"/pets/{id}/{undeclared}": {
        "parameters": [
            {"$ref": "#/components/parameters/id"},
            {"name": "limit", "in": "query", "schema": {"type": "integer", "maximum": 5}},
        ],
        "get": {"operationId": "get", "parameters": [{"name": "limit", "in": "query", "schema": {"type": "integer"}}]},
        "delete": {"operationId": "remove"},
    }}));
    description["components"] =
        json!({"parameters": {"id": {"name": "id", "in": "path", "schema": {"type": "integer"}}}});
    let world = serving(description);
    let args = |limit: u8| json!({"id": 7, "undeclared": "a/b", "limit": limit});
    assert_eq!(sent(&world, "get", args(50)).target, "/pets/7/a%2Fb?limit=50");
    let seen = sent(&world, "remove", args(5));
    assert_eq!([&seen.method, &seen.target, seen.text()], ["DELETE", "/pets/7/a%2Fb?limit=5", ""]);
    assert_refused(&world, "remove", args(50));
    assert_refused(&world, "get", json!({"id": "seven", "undeclared": "a"}));
}

#[test]
fn one_name_in_several_places_gives_an_argument_for_each() {
    let parameters = ["header", "query", "path"].map(|place| json!({"name": "id", "in": place, "schema": {}}));
    let body = json!({"content": {"application/json": {"schema": {"properties": {"id": {}, "title": {}}}}}});
    let put = json!({"operationId": "t", "parameters": parameters, "requestBody": body});
    let world = serving(openapi(json!({"/t/{id}": {"put": put}})));
    let seen = sent(&world, "t", json!({"id": 1, "id_query": 2, "id_header": 3, "body": {"id": 4, "title": "T"}}));
    assert_eq!([&seen.target, seen.header("id").unwrap(), seen.text()], ["/t/1?id=2", "3", r#"{"id":4,"title":"T"}"#]);
}

/// Each case is a place, what its parameter `v` says, a value, and what follows `/NUMBER` or fills the header.
fn assert_written(describe: fn(Value) -> Value, cases: &[(&str, Value, &Value, &str)]) -> World {
    let paths = cases.iter().enumerate().map(|(number, (place, parameter, ..))| {
        let mut parameter = parameter.clone();
        (parameter["name"], parameter["in"]) = (json!("v"), json!(place));
        let path = format!("/{number}{}", if *place == "path" { "/{v}" } else { "" });
        (path, json!({"get": {"operationId": format!("t{number}"), "parameters": [parameter]}}))
    });
    let world = serving(describe(paths.collect()));
    for (number, (place, parameter, value, expected)) in cases.iter().enumerate() {
        let seen = sent(&world, &format!("t{number}"), json!({"v": value}));
        let written = seen.header("v").or(seen.target.strip_prefix(&format!("/{number}")));
        assert_eq!(written, Some(*expected), "{place} {parameter}");
    }
    world
}

#[test]
fn every_style_is_written_as_the_specification_shows() {
    let (word, list, object) = (&json!("blue"), &json!(["blue", "black"]), &json!({"R": 100, "G": 200}));
    let style = |style: &str| json!({"style": style});
    let exploded = |style: &str| json!({"style": style, "explode": true});
    let as_json = || json!({"content": {"application/json": {"schema": {"type": "object"}}}});
    let cases = [
        ("path", style("label"), word, "/.blue"),
        ("path", exploded("matrix"), list, "/;v=blue;v=black"),
        ("header", exploded("simple"), object, "R=100,G=200"),
        ("path", json!({}), list, "/blue,black"),
        ("path", style("simple"), object, "/R,100,G,200"),
        ("path", exploded("simple"), object, "/R=100,G=200"),
        ("path", style("label"), list, "/.blue,black"),
        ("path", exploded("label"), list, "/.blue.black"),
        ("path", exploded("label"), object, "/.R=100.G=200"),
        ("path", style("matrix"), word, "/;v=blue"),
        ("path", style("matrix"), object, "/;v=R,100,G,200"),
        ("path", exploded("matrix"), object, "/;R=100;G=200"),
        ("query", json!({}), list, "?v=blue&v=black"),
        ("query", style("form"), object, "?R=100&G=200"),
        ("query", json!({"explode": false}), list, "?v=blue,black"),
        ("query", json!({"explode": false}), object, "?v=R,100,G,200"),
        ("query", style("spaceDelimited"), list, "?v=blue%20black"),
        ("query", style("pipeDelimited"), list, "?v=blue%7Cblack"),
        ("query", exploded("pipeDelimited"), list, "?v=blue&v=black"),
        ("query", style("deepObject"), object, "?v%5BR%5D=100&v%5BG%5D=200"),
        ("query", as_json(), object, "?v=%7B%22R%22%3A100%2C%22G%22%3A200%7D"),
        ("header", json!({}), list, "blue,black"),
        ("header", json!({}), object, "R,100,G,200"),
        ("header", as_json(), object, r#"{"R":100,"G":200}"#),
    ];
    let world = assert_written(openapi, &cases);

    for value in [json!("."), json!("/admin"), json!(""), json!([])] {
        assert_refused(&world, "t0", json!({"v": value}));
    }
    assert_refused(&world, "t1", json!({"v": ["a;v=b"]}));
    assert_refused(&world, "t1", json!({"v": "a;v=b"}));
    assert_refused(&world, "t2", json!({"v": {"R": "1,G=2"}}));
    assert_refused(&world, "t2", json!({"v": {"G=2": "1"}}));
}

#[test]
fn swagger_s_lists_follow_their_collection_format() {
    let list = &json!([1, 2]);
    let format = |name: &str| json!({"type": "array", "items": {"type": "integer"}, "collectionFormat": name});
    let cases = [
        ("query", json!({"type": "array", "items": {"type": "integer"}}), list, "?v=1,2"),
        ("query", format("multi"), list, "?v=1&v=2"),
        ("query", format("ssv"), list, "?v=1%202"),
        ("query", format("tsv"), list, "?v=1%092"),
        ("query", format("pipes"), list, "?v=1%7C2"),
        ("path", format("pipes"), list, "/1%7C2"),
        ("header", format("ssv"), list, "1 2"),
    ];
    assert_refused(&assert_written(swagger, &cases), "t0", json!({"v": ["one"]}));
}

#[test]
fn a_default_is_left_to_the_api_unless_the_parameter_is_required() {
    let parameters = json!([
        {"name": "version", "in": "query", "required": true, "schema": {"type": "string", "default": "2"}},
        {"name": "page", "in": "query", "schema": {"type": "integer", "default": 1}},
    ]);
    let fields = json!({"name": {}, "private": {"type": "boolean", "default": false}});
    let mut description = posting_json(json!({"properties": fields}), json!({}));
    description["paths"]["/t"]["parameters"] = parameters;
    let world = serving(description);
    let seen = sent(&world, "t", json!({"name": "web"}));
    assert_eq!([&seen.target, seen.text()], ["/t?version=2", r#"{"name":"web"}"#]);
    assert_contains(&world.nh(&["docs", "api", "t"]).ok().stdout, "private: boolean. (Default: false)");
}

#[test]
fn parameters_that_are_not_a_guest_s_to_set_are_listed_and_cannot_be_sent() {
    let withheld = [
        ("header", "Authorization"),
        ("header", "X-HTTP-Method-Override"),
        ("header", "Content-Length"),
        ("header", "Range"),
        ("query", "access_token"),
        ("query", "_method"),
        ("cookie", "session"),
    ];
    let parameters = withheld.map(|(place, name)| json!({"name": name, "in": place, "schema": {}}));
    let needs_cookie = json!({"operationId": "u", "parameters": [{"name": "s", "in": "cookie", "required": true}]});
    let description =
        openapi(json!({"/t": {"get": {"operationId": "t", "parameters": parameters}, "put": needs_cookie}}));
    let (world, said) = start(Setup::new(), description, &[]);
    for (place, name) in withheld {
        assert_contains(&said, &format!("left out: t: the {place} parameter `{name}`: "));
        assert_refused(&world, "t", json!({name: "1"}));
    }
    assert_contains(&said, "left out: u (PUT /t): it needs the cookie `s`");
    assert_eq!(sent(&world, "t", json!({})).target, "/t");
}

#[test]
fn a_style_in_a_place_that_cannot_write_it_fails_the_check() {
    for (entry, message) in [
        (json!({"in": "query", "style": "matrix"}), "`label` and `matrix` are for the path"),
        (json!({"in": "header", "style": "deepObject"}), "`deepObject` is for a query or form"),
        (json!({"explode": true}), "`style` and `explode` are for "),
    ] {
        let mut setup = Setup::new();
        setup.connector["tools"][1]["params"]["title"] = entry;
        assert_contains(&setup.save().keyhatch(&["check", "api.json"]).stderr, message);
    }
}
