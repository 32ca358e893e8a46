use super::sheets::DISCOVERY;
use super::*;

const TOKEN: &str = "ya29.an-access-token";
const ODD_TAB: &str = "Bob's \"Q1/Q2\" 100% ü!A1?#";

/// With a credential of the connector's own scheme, whose token is minted at a stand-in for Google's endpoint.
fn start(limits: Value) -> (World, FakeSheets, Upstream) {
    let mut setup = Setup::new().with_built_ins();
    let (sheets, oauth) = (FakeSheets::start(&mut setup), stand_in_for("oauth2.googleapis.com", &mut setup));
    oauth.respond(|_| Reply::json(200, json!({"access_token": TOKEN, "expires_in": 3599})));
    sheets.accept(TOKEN, WRITE_SCOPE);
    let secret = json!({"env": "API_KEY"});
    let fields = json!({"client_id": {"value": "app"}, "client_secret": secret, "refresh_token": secret});
    setup.config["credentials"]["key"] = json!({"connector": "spreadsheet", "fields": fields});
    (setup.grant()["connector"], setup.grant()["where"]) = ("spreadsheet".into(), limits);
    (setup.start(), sheets, oauth)
}

fn call(world: &World, tool: &str, mut args: Value) -> TestResponse {
    args["spreadsheet_id"] = SHEET_ID.into();
    world.gateway.call(&world.token, "spreadsheet", tool, args)
}

#[test]
#[ignore = "needs Python"]
fn each_request_is_the_one_that_googles_client_makes_under_a_scope_that_allows_it() {
    let (world, sheets, _oauth) = start(json!({}));
    sheets.set_tab(ODD_TAB, json!([["Name"], ["Ada"]]));
    let tab = "'Bob''s \"Q1/Q2\" 100% ü!A1?#'";
    let cases = [
        ("read_range", json!({"range": format!("{tab}!A1:B2")}), "get", json!({"range": format!("{tab}!A1:B2")})),
        (
            "list_rows",
            json!({"sheet": ODD_TAB}),
            "batchGet",
            json!({"ranges": [format!("{tab}!1:1"), format!("{tab}!1:1101")]}),
        ),
        (
            "append_row",
            json!({"sheet": ODD_TAB, "values": ["=IMPORTXML(A1)", 7, true]}),
            "append",
            json!({
                "range": tab, "valueInputOption": "RAW", "insertDataOption": "INSERT_ROWS",
                "body": {"values": [["=IMPORTXML(A1)", 7, true]]},
            }),
        ),
        (
            "update_cell",
            json!({"sheet": ODD_TAB, "cell": "b2", "value": "=1+1"}),
            "update",
            json!({"range": format!("{tab}!B2"), "valueInputOption": "RAW", "body": {"values": [["=1+1"]]}}),
        ),
    ];
    let declared = world.dir.keyhatch(&["connector", "show", "spreadsheet", "--json"]).ok().json()["tools"].take();
    assert_eq!(declared.as_array().unwrap().len(), cases.len());
    let mut for_google = Vec::new();
    for (index, (tool, args, method, mut arguments)) in cases.into_iter().enumerate() {
        call(&world, tool, args).ok();
        let described = &DISCOVERY["resources"]["spreadsheets"]["resources"]["values"]["methods"][method];
        let reads = described["scopes"].as_array().unwrap().contains(&json!(READ_SCOPE));
        assert_eq!(declared[index]["scopes"], json!([if reads { READ_SCOPE } else { WRITE_SCOPE }]), "{tool}");
        assert_eq!(declared[index]["mutating"], !reads, "{tool}");
        arguments["spreadsheetId"] = SHEET_ID.into();
        for_google.push(json!([method, arguments]));
    }
    let parts = |method: &str, url: &str, body: &str| {
        let url = url::Url::parse(url).unwrap();
        let mut query: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| name != "alt").collect();
        query.sort();
        json!([method, url.host_str(), url.path(), query, body.parse::<Value>().ok()])
    };
    let expected = python("sheets_requests.py", for_google.into());
    for (index, ours) in sheets.upstream.requests().iter().enumerate() {
        let theirs = |key: &str| expected[index][key].as_str().unwrap_or_default();
        assert_eq!(
            parts(&ours.method, &format!("https://{}{}", ours.host, ours.target), ours.text()),
            parts(theirs("method"), theirs("url"), theirs("body"))
        );
    }
    assert_eq!(sheets.rows(ODD_TAB), json!([["Name"], ["Ada", "=1+1"], ["=IMPORTXML(A1)", 7, true]]));
}

#[test]
#[ignore = "needs Google's API description"]
fn rows_are_keyed_by_the_header_however_untidy_the_tab_is() {
    let (world, sheets, _oauth) = start(json!({}));
    let list = |rows: Value| {
        sheets.set_tab("T", rows);
        call(&world, "list_rows", json!({"sheet": "T"})).ok().json()
    };
    assert_eq!(list(json!([])), json!({"columns": [], "first_row": 2, "rows": [], "next_offset": null}));
    assert_eq!(call(&world, "read_range", json!({"range": "T!A1:B2"})).ok().json()["values"], json!([]));
    assert_eq!(list(json!([["A"]])), json!({"columns": ["A"], "first_row": 2, "rows": [], "next_offset": null}));
    assert_eq!(list(json!([[], ["x"]]))["rows"], json!([{"column_A": "x"}]));
    assert_eq!(
        list(json!([["Name", "Mail"], ["Ada"], [], ["", "b@x", "extra"]]))["rows"],
        json!([
            {"Name": "Ada", "Mail": "", "column_C": ""},
            {"Name": "", "Mail": "", "column_C": ""},
            {"Name": "", "Mail": "b@x", "column_C": "extra"},
        ])
    );
    assert_eq!(
        list(json!([["Tag", "Tag", "", "Tag_B", "Tag"], [1, 2, 3, 4, 5]]))["rows"],
        json!([{"Tag": "1", "Tag_B_": "2", "column_C": "3", "Tag_B": "4", "Tag_E": "5"}])
    );
    let columns = list(json!([vec!["x"; 703]]))["columns"].take();
    assert_eq!([25, 26, 701, 702].map(|index| &columns[index]), ["x_Z", "x_AA", "x_ZZ", "x_AAA"]);
}

#[test]
#[ignore = "needs Google's API description"]
fn pages_give_each_row_once_even_across_a_gap() {
    let (world, sheets, _oauth) = start(json!({}));
    let names = ["a", "b", "", "", "", "", "c", "d"];
    sheets.set_tab("T", ["Name"].iter().chain(&names).map(|name| json!([name])).collect());
    for limit in [1, 2, 3, 8] {
        let (mut offset, mut found, mut pages) = (json!(0), Vec::new(), 0);
        while !offset.is_null() {
            let mut page =
                call(&world, "list_rows", json!({"sheet": "T", "offset": offset, "limit": limit})).ok().json();
            assert_eq!(page["first_row"], found.len() + 2);
            found.extend(page["rows"].as_array().unwrap().iter().map(|row| row["Name"].clone()));
            (offset, pages) = (page["next_offset"].take(), pages + 1);
        }
        assert_eq!((json!(found), pages), (json!(names), names.len().div_ceil(limit)));
    }
    let page = call(&world, "list_rows", r#"{"sheet": "T", "offset": 6.0, "limit": 1e0}"#.parse().unwrap());
    assert_eq!(page.ok().json()["rows"], json!([{"Name": "c"}]));
}

#[test]
#[ignore = "needs Google's API description"]
fn a_page_that_is_too_large_is_refused_and_a_smaller_one_works() {
    let (world, sheets, _oauth) = start(json!({}));
    sheets.set_tab("T", [json!(vec!["x"; 3000])].into_iter().chain(vec![json!(["y"]); 100]).collect());
    assert_contains(&call(&world, "list_rows", json!({"sheet": "T"})).refused(502, "upstream_failed"), "lower `limit`");

    sheets.set_tab("T", json!(vec![["x".repeat(9000)]; 1000]));
    assert_contains(&call(&world, "list_rows", json!({"sheet": "T"})).refused(502, "upstream_failed"), "Ask for less");
    assert_eq!(call(&world, "list_rows", json!({"sheet": "T", "limit": 10})).ok().json()["next_offset"], 10);
}

#[test]
#[ignore = "needs Google's API description"]
fn a_grant_for_one_tab_reaches_one_cell_at_a_time_and_no_other_tab() {
    let (world, sheets, _oauth) = start(json!({"sheet": "Leads*"}));
    for cell in ["A1:B2", "A", "1", "A0", "Pay!A1", "A1\n"] {
        call(&world, "update_cell", json!({"sheet": "Leads", "cell": cell, "value": 1})).refused(422, "invalid_args");
    }
    call(&world, "update_cell", json!({"sheet": "Leads", "cell": "A1", "value": [1, 2]})).refused(422, "invalid_args");
    call(&world, "append_row", json!({"sheet": "Leads", "values": [[1], [2]]})).refused(422, "invalid_args");
    call(&world, "list_rows", json!({"sheet": "Pay"})).refused(403, "constraint");
    call(&world, "read_range", json!({"range": "Pay!A1"})).refused(403, "constraint");
    sheets.upstream.assert_untouched();

    sheets.set_tab("Leads", json!([["Name"]]));
    let unknown = call(&world, "append_row", json!({"sheet": "Leads'!A1", "values": [1]}));
    assert_eq!((unknown.status, sheets.rows("Leads")), (400, json!([["Name"]])));
    assert_contains(&unknown.body, "Unable to parse range");
    let manual = world.nh(&["docs", "spreadsheet"]).ok().stdout;
    assert!(manual.contains("append_row") && !manual.contains("googleapis"), "{manual}");
}
