//! Prism, which shares no code with the importer, validates compiled requests against their description.

use super::*;

/// Prism cannot read a `spaceDelimited` list, and crashes on a `label` or `matrix` one, so those are not here.
pub fn shop() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let numbers = json!({"type": "array", "minItems": 2, "items": number});
    let range = json!({"type": "object", "required": ["from"], "properties": {"from": number}});
    let parameter = |name: &str, place: &str, style: &str, schema: &Value| json!({"name": name, "in": place, "required": true, "style": style, "schema": schema});
    let operation = |id: &str, kind: &str, schema: Value| {
        let body = json!({"required": true, "content": {kind: {"schema": schema}}});
        json!({"operationId": id, "requestBody": body, "responses": {"200": {"description": ""}}})
    };
    let form = json!({"type": "object", "required": ["name", "count"], "properties": {"name": text, "count": number}});
    let upload =
        json!({"type": "object", "required": ["file"], "properties": {"file": {"type": "string", "format": "binary"}}});
    let mut description = openapi(json!({
        "/search/{label}/{matrix}": {"get": {"operationId": "search", "responses": {"200": {"description": ""}}, "parameters": [
            parameter("label", "path", "label", &number),
            parameter("matrix", "path", "matrix", &number),
            parameter("form", "query", "form", &numbers),
            parameter("pipe", "query", "pipeDelimited", &numbers),
            parameter("deep", "query", "deepObject", &range),
            parameter("X-Ids", "header", "simple", &json!({"type": "array", "minItems": 2, "items": text})),
        ]}},
        "/items": {"post": operation("create", "application/json", reference("Item"))},
        "/form": {"post": operation("form", "application/x-www-form-urlencoded", form)},
        "/upload": {"post": operation("upload", "multipart/form-data", upload)},
    }));
    let fields = json!({"name": text, "contact": {"type": "string", "format": "email", "nullable": true}});
    description["components"] = json!({
        "schemas": {"Item": {"allOf": [{"type": "object", "required": ["name"], "properties": fields}, {"properties": {"range": range}}]}},
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
    });
    description["security"] = json!([{"key": []}]);
    description
}

/// A gateway with `imported`, whose upstream is Prism with `checked`.
fn behind_prism(imported: &Value, checked: &Value) -> (World, Process) {
    let (mut setup, port) = (Setup::new(), free_port().to_string());
    setup.dir.write("prism.json", checked.to_string());
    let args = ["mock", "prism.json", "--host", "127.0.0.1", "--port", &port];
    let prism = setup.dir.spawn(&mut setup.dir.command(tool("node/node_modules/.bin/prism"), &args), "prism.log");
    setup.config["egress"]["allow_private"] = json!(["127.0.0.1"]);
    let (world, _) = start(setup, imported, &["--server", &format!("http://127.0.0.1:{port}")]);
    eventually("Prism", || world.dir.read("prism.log").contains("Prism is listening").then_some(()));
    (world, prism)
}

#[test]
#[ignore = "needs Prism"]
fn prism_accepts_each_style_and_kind_of_body() {
    let (world, _prism) = behind_prism(&shop(), &shop());
    let list = json!([1, 2]);
    let search = json!({"label": 5, "matrix": 5, "form": list, "pipe": list, "deep": {"from": 1}, "X-Ids": ["a", "b"]});
    world.call("search", search).ok();
    world.call("create", json!({"name": "é & co", "contact": null, "range": {"from": 1}})).ok();
    world.call("form", json!({"name": "a b&c", "count": 2})).ok();
    world.call("upload", json!({"file": "YQ=="})).ok();

    // The gateway leaves formats to the API, which shows that Prism does validate.
    let refused = world.call("create", json!({"name": "a", "contact": "nobody"}));
    assert_eq!((refused.status, refused.header("keyhatch-error")), (422, None));
}

#[test]
#[ignore = "needs Prism"]
fn prism_accepts_github_s_own_examples_as_the_imported_tools_send_them() {
    let mut github: Value = serde_json::from_str(&real::github()).unwrap();
    let is_kept =
        |path: &str| ["/issues", "/pulls", "/git/", "/releases", "/gists"].iter().any(|part| path.contains(part));
    github["paths"].as_object_mut().unwrap().retain(|path, _| is_kept(path));
    // Prism takes minutes to read the answers' schemas, which play no part here.
    let operations = github["paths"]
        .as_object_mut()
        .unwrap()
        .values_mut()
        .flat_map(|item| item.as_object_mut().unwrap().values_mut());
    let mut examples = serde_json::Map::new();
    for operation in operations {
        operation["responses"] = json!({"200": {"description": ""}});
        let named = operation.pointer("/requestBody/content/application~1json/examples").and_then(Value::as_object);
        let example = named.and_then(|named| named.values().next()).map(|example| example["value"].clone());
        examples.extend(
            example.map(|example| (operation["operationId"].as_str().unwrap().replace(['/', '-'], "_"), example)),
        );
    }
    let mut checked = json!({"openapi": "3.0.3", "info": github["info"], "paths": github["paths"]});
    let mut text = checked.to_string();
    let mut next = 0;
    while let Some(found) = text[next..].find("\"#/components/") {
        next += found + "\"#/components/".len();
        let (kind, name) = text[next..].split('"').next().unwrap().split_once('/').unwrap();
        if checked["components"][kind][name].is_null() {
            let component = &github["components"][kind][name];
            checked["components"][kind][name] = component.clone();
            text += &component.to_string();
        }
    }

    let (world, _prism) = behind_prism(&checked, &checked);
    let connector = world.dir.keyhatch(&["connector", "show", "api", "--json"]).ok().json();
    let tools = connector["tools"].as_array().unwrap();
    assert!(tools.len() > 100 && examples.len() > 30);
    let errors = tools.iter().filter_map(|tool| {
        let (name, mut args) = (tool["name"].as_str().unwrap(), tool["example_args"].as_object().unwrap().clone());
        let is_whole = tool["input"]["properties"].get("body").is_some_and(|body| {
            body["type"] != "string" && body["type"][0] != "string" || body["contentEncoding"] == "base64"
        });
        match examples.get(name) {
            // A few examples have fields that their schemas lack.
            Some(Value::Object(fields)) if !is_whole => {
                args.extend(fields.clone().into_iter().filter(|(key, _)| tool["params"][key]["in"] == "body"))
            }
            Some(whole) => drop(args.insert("body".into(), whole.clone())),
            None if is_whole => drop(args.insert("body".into(), "YQ==".into())),
            None => {}
        }
        let response = world.call(name, args.into());
        (response.status != 200)
            .then(|| format!("{name}: {} {:?} {}", response.status, response.header("sl-violations"), response.body))
    });
    assert_eq!(errors.collect::<Vec<_>>().join("\n"), "");
}
