//! Small descriptions in the manner of Google's, AWS's, Azure's, Slack's and Microsoft Graph's.

use super::*;

fn in_path(name: &str, more: Value) -> Value {
    let mut parameter = json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
    parameter.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    parameter
}

/// Two schemes for one token, both named in each alternative, and the broadest scope first.
fn mail() -> Value {
    let operation = |id: &str, scopes: &[&str]| {
        let urls = ["all"].iter().chain(scopes).map(|scope| [format!("https://id.test/auth/{scope}")]);
        json!({"operationId": id, "security": Vec::from_iter(urls.map(|url| json!({"implicit": url, "code": url})))})
    };
    let mut description = openapi(json!({
        "/labels": {
            "get": operation("mail.labels.list", &["mail.modify", "mail.labels", "mail.readonly"]),
            "post": operation("mail.labels.create", &["mail.modify", "mail.labels"]),
        },
        "/messages/{addonsCurrent}": {"get": operation("mail.messages.list", &["mail.modify", "mail.addons.current", "mail.readonly"])},
        "/threads": {"get": operation("mail.threads.list", &["mail.modify", "mail.readonly"])},
    }));
    let flow = json!({"authorizationUrl": "https://other.test/auth", "tokenUrl": "https://other.test/token"});
    description["components"] = json!({"securitySchemes": {
        "implicit": {"type": "oauth2", "flows": {"implicit": flow}},
        "code": {"type": "oauth2", "flows": {"authorizationCode": flow}},
    }});
    description
}

#[test]
fn the_narrowest_scope_that_shows_all_the_data_is_taken() {
    let all = declaration(mail(), &[]);
    let scopes = Vec::from_iter(all["tools"].as_array().unwrap().iter().map(|tool| tool["scopes"].clone()));
    let named = |name: &str| json!([format!("https://id.test/auth/mail.{name}")]);
    assert_eq!(scopes, ["labels", "labels", "readonly", "readonly"].map(named));
    let one = declaration(mail(), &["--operation", "mail.labels.list"]);
    assert_eq!(one["tools"][0]["scopes"], named("labels"));
    let broader = ["all", "mail.modify"].map(|name| (format!("https://id.test/auth/{name}"), named("labels")));
    assert_eq!(one["scope_includes"], Value::from_iter(broader));
}

#[test]
fn oauth_flows_that_are_required_together_mint_one_token_and_let_people_sign_in() {
    let consent = json!({"authorize_url": "https://other.test/auth", "token_url": "https://other.test/token"});
    assert_eq!(declaration(mail(), &[])["auth"]["consent"], consent);
    let (world, said) = start(security::with_fields(&["client_id", "refresh_token"]), mail(), &[]);
    assert!(!said.contains("left out"), "{said}");
    world.upstream.respond(|_| Reply::json(200, json!({"access_token": "minted-token"})));
    assert_eq!(sent(&world, "mail_labels_list", json!({})).header("authorization"), Some("Bearer minted-token"));

    let mut either = mail();
    either["components"]["securitySchemes"]["key"] = json!({"type": "http", "scheme": "bearer"});
    either["paths"] = json!({"/t": {"get": {"security": [{"key": []}, {"code": ["read"]}]}}});
    let either = declaration(either, &[]);
    assert_eq!(either["auth"], json!({"type": "bearer", "consent": consent}));
    assert_eq!(either["tools"][0]["scopes"], json!(["read"]));
}

#[test]
fn aws_s_signature_is_made_and_its_headers_are_no_arguments() {
    let parameters = ["X-Amz-Date", "X-Amz-Signature"].map(|name| json!({"name": name, "in": "header"}));
    let mut description = openapi(json!({"/t": {"get": {"operationId": "t", "parameters": parameters}}}));
    let scheme =
        json!({"type": "apiKey", "in": "header", "name": "Authorization", "x-amazon-apigateway-authtype": "awsSigv4"});
    (description["components"], description["security"]) =
        (json!({"securitySchemes": {"s": scheme}}), json!([{"s": []}]));
    description["servers"] = json!([{"url": "https://api.queue.eu-west-1.amazonaws.com"}]);
    let setup = security::with_fields(&["access_key_id", "secret_access_key"]);
    let (world, _) = start(setup, &description, &["--server", "https://api.test"]);
    assert_contains(sent(&world, "t", json!({})).header("authorization").unwrap(), "/eu-west-1/queue/aws4_request");
    assert_refused(&world, "t", json!({"X-Amz-Signature": "mine"}));
}

#[test]
fn a_parameter_for_the_token_is_no_argument() {
    let token =
        |place: &str, about: &str| json!({"name": "token", "in": place, "required": true, "description": about});
    let own = "Authentication token. Requires a scope.";
    let form = json!({"schema": {"required": ["token"], "properties": {"token": {"description": own}, "text": {}}}});
    let mut description = openapi(json!({
        "/query": {"get": {"operationId": "query", "parameters": [token("query", own)]}},
        "/header": {"post": {"operationId": "header", "parameters": [token("header", own)]}},
        "/form": {"post": {"operationId": "form", "requestBody": {"content": {"application/x-www-form-urlencoded": form}}}},
        "/page": {"get": {"operationId": "page", "parameters": [token("query", "The token of the next page.")]}},
    }));
    description["components"] = json!({"securitySchemes": {"s": {"type": "http", "scheme": "bearer"}}});
    let world = serving(description);
    for tool in ["query", "header", "form"] {
        assert_eq!(sent(&world, tool, json!({})).header("authorization"), Some(&*format!("Bearer {SECRET}")));
        assert_refused(&world, tool, json!({"token": "mine"}));
    }
    assert_eq!(sent(&world, "page", json!({"token": "2"})).target, "/page?token=2");
}

#[test]
fn the_media_type_that_can_carry_the_schema_is_chosen() {
    let fields = json!({"schema": {"type": "object", "properties": {"a": {}}}});
    let file = json!({"schema": {"type": "string", "format": "binary"}});
    let with_file = json!({"schema": {"properties": {"a": {}, "b": file["schema"]}}});
    let (named, bytes) = (json!({"a": 1}), json!({"body": "YQ=="}));
    let cases = [
        (json!({"message/cpim": fields, "message/rfc822": fields}), &named, "application/json"),
        (json!({"application/octet-stream": fields, "text/xml": fields}), &named, "application/json"),
        (
            json!({"application/json-patch+json": fields, "application/*+json": fields, "text/json": fields}),
            &named,
            "text/json",
        ),
        (json!({"application/json": with_file, "multipart/form-data": with_file}), &named, "multipart/form-data"),
        (
            json!({"application/json": {}, "application/x-www-form-urlencoded": fields}),
            &named,
            "application/x-www-form",
        ),
        (json!({"multipart/form-data": file, "application/json": file, "image/png": file}), &bytes, "image/png"),
        (json!({"application/cbor": fields}), &bytes, "application/cbor"),
    ];
    let paths = cases.iter().enumerate().map(|(number, (content, ..))| {
        (
            format!("/{number}"),
            json!({"post": {"operationId": format!("t{number}"), "requestBody": {"content": content}}}),
        )
    });
    let world = serving(openapi(paths.collect()));
    for (number, (content, args, expected)) in cases.into_iter().enumerate() {
        let seen = sent(&world, &format!("t{number}"), args.clone());
        assert!(seen.header("content-type").unwrap().starts_with(expected), "{content}");
    }
}

#[test]
fn a_path_value_keeps_its_slashes_where_the_description_says_so() {
    let cases = [
        ("/v1/{name}:cancel", in_path("name", json!({})), "/v1/a/b:cancel"),
        ("/v2/{topic}", in_path("topic", json!({"description": "As in `projects/{p}/topics/{t}`."})), "/v2/a/b"),
        ("/c/{scope}/locks", in_path("scope", json!({"x-ms-skip-url-encoding": true})), "/c/a/b/locks"),
        ("/d/{+key}", in_path("key", json!({})), "/d/a/b"),
        ("/e/{key+}", in_path("key", json!({})), "/e/a/b"),
        ("/f/{key=a/*}", in_path("key", json!({})), "/f/a/b"),
        ("/v3/users/{name}", in_path("name", json!({})), "/v3/users/a%2Fb"),
        ("/g/:key", in_path("key", json!({})), "/g/a%2Fb"),
    ];
    let paths = cases.iter().enumerate().map(|(number, (path, parameter, _))| {
        (*path, json!({"post": {"operationId": format!("t{number}"), "parameters": [parameter]}}))
    });
    let world = serving(openapi(paths.collect()));
    for (number, (_, parameter, expected)) in cases.iter().enumerate() {
        let (tool, name) = (format!("t{number}"), parameter["name"].as_str().unwrap());
        assert_eq!(sent(&world, &tool, json!({name: "a/b"})).target, *expected);
        assert_refused(&world, &tool, json!({name: "a/../b"}));
    }
}

#[test]
fn a_star_in_a_tag_or_an_operation_stands_for_any_text() {
    let get = |id: &str, tag: &str| json!({"get": {"operationId": id, "tags": [tag]}});
    let description =
        openapi(json!({"/a": get("a", "me.event"), "/b": get("b", "Me.drive"), "/c": get("cd", "meetings")}));
    assert_eq!(tool_names(&declaration(&description, &["--tag", "me.*"])), ["a", "b"]);
    assert_eq!(tool_names(&declaration(&description, &["--operation", "c*"])), ["cd"]);
    assert_contains(&failure(&description, &["--tag", "you.*"]), "no operation has the tag");
}

#[test]
fn a_get_whose_name_says_that_it_changes_something_is_a_write() {
    let writes = [
        "auth_revoke",
        "views_open",
        "workflows_updateStep",
        "Delete_List",
        "getOrCreateUser",
        "logoutUsingGET",
        "resetAndGetCounter",
        "users.findAndUpdate",
        "updateList",
        "generateToken",
    ];
    let reads = [
        "auth_test",
        "getDeleteStatus",
        "merge_requests_list",
        "RestorePoints_List",
        "mail.sendAs.list",
        "deleted_items",
    ];
    let named = writes.iter().chain(&reads).enumerate().map(|(number, id)| (format!("/{number}"), *id));
    let others = [
        ("/a/{id}/delete", "getAIdDelete"),
        ("/#Action=PurgeQueue", "GET_PurgeQueue"),
        ("/#Action=ListQueues", "GET_ListQueues"),
    ];
    let paths = named.chain(others.map(|(path, id)| (path.to_string(), id)));
    let description = openapi(paths.map(|(path, id)| (path, json!({"get": {"operationId": id}}))).collect());
    let tools = declaration(&description, &[])["tools"].take();
    let kinds = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["kind"] == "write"));
    assert_eq!(kinds, [&[true; 10][..], &[false; 6], &[true, true, false]].concat());

    let (world, said) = start(Setup::new(), description, &[]);
    assert_contains(&said, "auth_revoke (GET /0) seems to change something");
    let token = World::token(json!({"mode": "read_only"}));
    world.gateway.call(&token, "api", "auth_revoke", json!({})).refused(403, "read_only");
    world.upstream.assert_untouched();
    world.gateway.call(&token, "api", "auth_test", json!({})).ok();
}

#[test]
fn a_web_framework_s_placeholder_in_a_url_gets_a_hint() {
    for written in [":id", "<id>", ":id.json"] {
        let mut setup = Setup::new();
        setup.connector["tools"][0]["url"] = json!(format!("https://api.test/projects/{{project}}/tickets/{written}"));
        let output = setup.save().keyhatch(&["check", "api.json"]);
        assert!(output.code == 1 && output.stderr.contains("Write `{id}`."), "{output:?}");
    }
}
