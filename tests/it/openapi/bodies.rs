use super::*;

/// Bytes that are not UTF-8, and their base64.
const BYTES: (&[u8], &str) = (&[0xff, 0x00, 0xfe], "/wD+");

fn typed_body(seen: &ReceivedRequest) -> (&str, &str) {
    (seen.header("content-type").unwrap_or_default(), seen.text())
}

/// Each part, with anything but ASCII escaped.
fn parts(seen: &ReceivedRequest) -> Vec<String> {
    let boundary = seen.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let text = seen.body.escape_ascii().to_string().replace(r"\r\n", "|").replace(r#"\""#, "'");
    let boundary = format!("--{boundary}");
    let parts = text.split(&boundary).filter_map(|part| part.strip_prefix("|Content-Disposition: form-data; "));
    parts.map(String::from).collect()
}

#[test]
fn a_body_with_no_named_fields_is_one_argument() {
    let cases = [
        (json!({"type": "array", "items": {"type": "integer"}}), json!([1, 2]), json!(["one"])),
        (json!({"type": "object", "additionalProperties": {"type": "string"}}), json!({"a": "b"}), json!({"a": 1})),
        (json!({"type": "string"}), json!("text"), json!(1)),
    ];
    for (schema, good, bad) in cases {
        let world = serving(posting_json(schema, json!({})));
        assert_eq!(typed_body(&sent(&world, "t", json!({"body": good}))), ("application/json", &*good.to_string()));
        assert_refused(&world, "t", json!({"body": bad}));
        assert_refused(&world, "t", json!({}));
    }
}

#[test]
fn json_is_chosen_among_media_types_and_keeps_its_own() {
    let media = json!({"schema": {"properties": {"a": {}}, "additionalProperties": {"type": "integer"}}});
    let mut description = posting(json!({"application/xml": media, "application/merge-patch+json": media}));
    description["paths"]["/t"]["post"]["responses"] =
        json!({"200": {"content": {"application/xml": {}, "application/json": {}}}});
    let world = serving(description);
    let seen = sent(&world, "t", json!({"a": "x", "extra": 1}));
    assert_eq!(typed_body(&seen), ("application/merge-patch+json", r#"{"a":"x","extra":1}"#));
    assert_eq!(seen.header("accept"), Some("application/json"));
    assert_refused(&world, "t", json!({"extra": "x"}));
}

#[test]
fn an_optional_body_is_sent_whole_or_not_at_all() {
    let mut description = posting_json(json!({"properties": {"a": {}, "b": {}}, "required": ["a"]}), json!({}));
    description["paths"]["/t"]["post"]["requestBody"]["required"] = json!(false);
    let world = serving(description);
    assert_eq!(typed_body(&sent(&world, "t", json!({}))), ("", ""));
    assert_passes(&world, json!({"a": 1, "b": 2}));
    assert_refused(&world, "t", json!({"b": 2}));
}

#[test]
fn a_form_follows_its_encoding() {
    let fields = json!({"id": {}, "tags": {}, "codes": {}, "meta": {}, "blob": {"type": "object"}, "_method": {}});
    let encoding = json!({"codes": {"explode": false}, "meta": {"style": "deepObject"}, "blob": {"contentType": "application/json"}});
    let mut description =
        posting(json!({"application/x-www-form-urlencoded": {"schema": {"properties": fields}, "encoding": encoding}}));
    description["paths"]["/t"]["parameters"] = json!([{"name": "id", "in": "query"}]);
    let world = serving(description);
    let args =
        json!({"id": 1, "id_body": "a b", "tags": [1, 2], "codes": [3, 4], "meta": {"k": "v"}, "blob": {"k": 1}});
    let seen = sent(&world, "t", args);
    let form = "id=a%20b&tags=1&tags=2&codes=3,4&meta%5Bk%5D=v&blob=%7B%22k%22%3A1%7D";
    assert_eq!((seen.target.as_str(), typed_body(&seen)), ("/t?id=1", ("application/x-www-form-urlencoded", form)));
    assert_refused(&world, "t", json!({"_method": "DELETE"}));
}

#[test]
fn a_multipart_body_carries_files_fields_and_objects() {
    let file = json!({"type": "string", "format": "binary"});
    let fields =
        json!({"title": {}, "meta": {"type": "object"}, "photo": file, "extras": {"type": "array", "items": file}});
    let media =
        json!({"schema": {"properties": fields}, "encoding": {"photo": {"contentType": "image/png, image/jpeg"}}});
    let world = serving(posting(json!({"multipart/form-data": media})));
    let args = json!({"title": "T", "meta": {"a": 1}, "photo": BYTES.1, "photo_filename": "a.png", "extras": ["YQ==", "Yg=="]});
    assert_eq!(
        parts(&sent(&world, "t", args)),
        [
            "name='title'||T|",
            "name='meta'|Content-Type: application/json||{'a':1}|",
            r"name='photo'; filename='a.png'|Content-Type: image/png||\xff\x00\xfe|",
            "name='extras'; filename='extras'|Content-Type: application/octet-stream||a|",
            "name='extras'; filename='extras'|Content-Type: application/octet-stream||b|",
        ]
    );
}

#[test]
fn a_binary_body_is_given_in_base64_and_a_text_body_as_it_is() {
    let world =
        serving(posting(json!({"image/png": {"schema": {"type": "string", "format": "binary"}}, "image/gif": {}})));
    let seen = sent(&world, "t", json!({"body": BYTES.1}));
    assert_eq!((seen.header("content-type"), &seen.body[..]), (Some("image/png"), BYTES.0));
    let seen = sent(&world, "t", json!({"body": "YQ==", "Content-Type": "image/gif"}));
    assert_eq!(typed_body(&seen), ("image/gif", "a"));

    let world = serving(posting(json!({"application/xml": {"schema": {"properties": {"a": {}}}}})));
    assert_eq!(typed_body(&sent(&world, "t", json!({"body": "<a>é</a>"}))), ("application/xml", "<a>é</a>"));
}

#[test]
fn swagger_s_body_and_form_parameters_become_bodies() {
    let post = |id: &str, parameters: Value| json!({"post": {"operationId": id, "parameters": parameters}});
    let tags =
        json!({"name": "tags", "in": "formData", "type": "array", "items": {"type": "string"}, "required": true});
    let mut description = swagger(json!({
        "/json": post("json", json!([{"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}])),
        "/form": post("form", json!([tags])),
        "/file": post("file", json!([tags, {"name": "file", "in": "formData", "type": "file"}])),
    }));
    description["definitions"] =
        json!({"Pet": {"required": ["name"], "properties": {"name": {"type": "string", "x-nullable": true}}}});
    let world = serving(description);
    assert_eq!(typed_body(&sent(&world, "json", json!({"name": null}))), ("application/json", r#"{"name":null}"#));
    assert_eq!(
        typed_body(&sent(&world, "form", json!({"tags": ["a", "b"]}))),
        ("application/x-www-form-urlencoded", "tags=a,b")
    );
    assert_eq!(
        parts(&sent(&world, "file", json!({"tags": ["a", "b"], "file": "YQ=="}))),
        ["name='tags'||a,b|", "name='file'; filename='file'|Content-Type: application/octet-stream||a|"]
    );
    assert_refused(&world, "json", json!({}));
    assert_refused(&world, "form", json!({}));
}
