use super::*;

const PETS: &str = "\
openapi: 3.0.3
info: { title: Pets, version: 1.0 }
servers: [{ url: 'https://api.test/v1' }]
paths:
  /pets/{petId}:
    patch:
      operationId: updatePet
      summary: Update a pet
      description: |
        Only the given fields change.
      parameters:
        - { name: petId, in: path, required: true, schema: { type: integer } }
        - { name: notify, in: query, schema: { type: boolean } }
      requestBody:
        content:
          application/json:
            schema: { properties: { fed: { type: string, enum: [yes, no] } } }
      responses: { 200: { description: Done } }
";

#[test]
fn the_declaration_is_for_people_and_the_same_however_the_file_was_saved() {
    let expected = r#"schema: 1
id: api
name: Pets
description: Pets
hosts: [api.test]
auth: { type: bearer, fields: [{ key: token, required: false }] }
tools:
  - name: update_pet
    description: |-
      Update a pet

      Only the given fields change.
    method: PATCH
    url: "https://api.test/v1/pets/{petId}"
    input:
      properties: { petId: { type: integer }, notify: { type: boolean }, fed: { type: string, enum: ["yes", "no"] } }
      required: [petId]
    params: { notify: query }
"#;
    let dir = TestDir::new();
    let as_json = format!(
        "{:#}",
        serde_saphyr::from_str_with_options::<Value>(PETS, serde_saphyr::options! {strict_booleans: true}).unwrap()
    );
    for text in [PETS, &as_json] {
        for saved in [text.to_string(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(import(&dir, saved, &[]).ok().stdout, expected);
        }
    }
    dir.write("pets.yaml", expected);
    dir.keyhatch(&["check", "pets.yaml"]).ok();
}

#[test]
fn names_are_snake_case_and_do_not_depend_on_order_or_choice() {
    let ids = [
        "getHTTPStatus",
        "repos/list-for-org",
        "listUserIDs",
        "v2.Get",
        "宠物",
        "same-name",
        "sameName",
        &"x".repeat(200),
    ];
    let paths = ids
        .iter()
        .enumerate()
        .map(|(number, id)| (format!("/p{number}/{{petId}}"), json!({"get": {"operationId": id}})));
    let all = declaration(openapi(paths.clone().collect()), &[]);
    let mut names = tool_names(&all);
    assert_eq!(names[..5], ["get_http_status", "repos_list_for_org", "list_user_ids", "v2_get", "get_p4_by_pet_id"]);
    assert!(names[5] != names[6] && names[5..7].iter().all(|name| name.starts_with("same_name_")), "{names:?}");

    assert_eq!(tool_names(&declaration(openapi(paths.clone().collect()), &["--operation", "sameName"])), [names[6]]);
    names.reverse();
    assert_eq!(tool_names(&declaration(openapi(paths.rev().collect()), &[])), names);
}

#[test]
fn tags_and_operations_add_up_and_a_mistyped_one_is_an_error() {
    let get = |id: &str, tag: &str| json!({"get": {"operationId": id, "tags": [tag]}});
    let description =
        openapi(json!({"/a": get("listPets", "Pets"), "/b": get("getUser", "users"), "/c": get("getShop", "shops")}));
    let chosen = declaration(&description, &["--tag", "pets", "--operation", "get_shop"]);
    assert_eq!(tool_names(&chosen), ["list_pets", "get_shop"]);
    assert_contains(&failure(&description, &["--tag", "user"]), "Did you mean `users`?");
    assert_contains(&failure(&description, &["--operation", "getUsr"]), "Did you mean `get_user`?");
}

#[test]
fn a_file_that_is_no_usable_description_gets_a_reason() {
    for (text, reason) in [
        ("".to_string(), "no `openapi` or `swagger` version"),
        ("[1]".into(), "no `openapi` or `swagger` version"),
        ("swaggerVersion: '1.2'".into(), "version `1.2` is not known"),
        ("{\"openapi\": \"3.0.0\",\n\"paths\": ]".into(), "description:2: "),
        (openapi(json!({})).to_string(), "no operation under `paths`"),
        (
            openapi(json!({"/t": {"trace": {}}})).to_string(),
            "TRACE would echo the credential\nkeyhatch: no operation could",
        ),
    ] {
        assert_contains(&failure(text, &[]), reason);
    }
}
