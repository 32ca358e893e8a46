//! Editing and revoking grants, and the table of all that is granted.

use super::*;

const GRANT: &str = "/workspaces/team/grants/api";

#[test]
fn a_new_grant_is_unconnected_and_not_autonomous_and_nothing_outside_is_called() {
    let (setup, nango, sheets) = crate::accounts::with_sheets_at_nango();
    let world = setup.start();
    let client = Client::admin(&world);
    client.post("/workspaces", &[("id", " team "), ("actor", "user_17")]).taken();
    client.post("/workspaces", &[("id", "team")]).problem(412, "already exists");
    assert_eq!(
        ["TEA", "user_1", "other"].map(|find| client.page(&format!("/workspaces?find={find}")).contains(">team<")),
        [true, true, false]
    );
    let path = "/workspaces/team/grants/spreadsheet";
    let editor = client.page(&format!("{path}?connector=spreadsheet"));
    assert!(!editor.contains(" checked"));
    let (reads, writes) = editor.split_once("Mutating: writes").unwrap();
    assert!(reads.contains("list_rows") && !reads.contains("append_row") && writes.contains("append_row"));

    client.change(&world, path, &[("connector", "spreadsheet"), ("tool", "append_row")]).taken();
    let grant = api(&world, "GET /api/workspaces/team/grants/spreadsheet", Value::Null);
    assert_eq!(
        [&grant["tools"], &grant["autonomous"], &grant["readiness"]],
        [&json!(["append_row"]), &json!(false), &json!("granted")]
    );
    assert_contains(&client.page("/workspaces/team/catalogue"), "grants/spreadsheet-2?connector=spreadsheet");
    nango.upstream.assert_untouched();
    sheets.upstream.assert_untouched();
}

#[test]
fn an_edit_holds_for_tokens_that_are_out() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let client = Client::admin(&world);
    let form = [
        ("tool", "create_ticket"),
        ("autonomous", "on"),
        ("limit.", "project"),
        ("values.", "web\r\n docs-* \r\n"),
        ("rate", "60/min"),
    ];
    client.change(&world, GRANT, &form).taken();
    team_calls(&world, "ping", json!({})).refused(403, "not_granted");
    team_calls(&world, "create_ticket", json!({"project": "api", "title": "x"})).refused(403, "constraint");
    world.upstream.assert_untouched();
    team_calls(&world, "create_ticket", json!({"project": "docs-1", "title": "x"})).ok();
    assert_eq!(team_grant(&world)["rate"], "60/min");
}

#[test]
fn what_the_form_does_not_show_is_kept() {
    let own = json!({"name": "create_ticket", "autonomous": false, "where": {"title": [" padded ", ""]}});
    let world = with_team(Setup::new(), json!(["*", own]));
    let client = Client::admin(&world);
    let all = [("tool", "ping"), ("tool", "get_ticket"), ("tool", "create_ticket")];
    let opened = [
        ("opened.create_ticket", ""),
        ("autonomous.create_ticket", "false"),
        ("own.create_ticket", "on"),
        ("limit.create_ticket", "title"),
        ("values.create_ticket", " padded \r\n"),
    ];
    client.change(&world, GRANT, &[&all[..], &opened].concat()).taken();
    assert_eq!(team_grant(&world)["tools"], json!(["*", own]));
    client.change(&world, GRANT, &all[1..]).taken();
    assert_eq!(
        (&team_grant(&world)["tools"], &team_grant(&world)["credential"]),
        (&json!(["get_ticket", own]), &json!("key"))
    );
}

#[test]
fn a_review_confirms_only_what_it_showed_and_a_preview_saves_nothing() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let (client, before) = (Client::admin(&world), team_grant(&world));
    let write = ("tool", "create_ticket");
    let preview = client.change(&world, &format!("{GRANT}/preview"), &[write, ("autonomous", "on")]);
    assert_contains(&preview.ok().words(), "Write without approval create_ticket");
    let review = client.change(&world, GRANT, &[write, ("reviewed", "")]).ok().body;
    let digest = between(&review, r#"name="reviewed" value=""#, "\"");
    let again = client.change(&world, GRANT, &[write, ("autonomous", "on"), ("reviewed", &digest)]);
    assert_contains(&again.ok().words(), "New writes without approval, with any arguments: create_ticket");
    assert_eq!(team_grant(&world), before);
    client.change(&world, GRANT, &[write, ("reviewed", &digest)]).taken();
    held_write(&world, "granted, and still gated");
    world.upstream.assert_untouched();
}

#[test]
fn a_route_is_reviewed_unless_an_earlier_one_covers_it() {
    let world = with_team(Setup::new(), json!([]));
    let client = Client::admin(&world);
    for (old, new, is_wider) in [
        ("* /a/**", "GET /a/b/**", false),
        ("GET /a/*", "HEAD /a/b*", false),
        ("GET /a/**", "* /a/b", true),
        ("GET /a/*", "GET /a/**", true),
        ("GET /a/*/**", "GET /a/**", true),
        ("GET /a/b*", "GET /a/*", true),
    ] {
        client.change(&world, GRANT, &[("routes", old)]).taken();
        let status = client.change(&world, GRANT, &[("routes", new), ("reviewed", "")]).status;
        assert_eq!(status, if is_wider { 200 } else { 303 }, "{old} to {new}");
    }
}

#[test]
fn a_bad_or_stale_form_is_explained_and_changes_nothing() {
    let world = with_team(Setup::new(), json!(["get_ticket"]));
    let (client, before) = (Client::admin(&world), team_grant(&world));
    for (form, message) in [
        (&[("limit.", "projcet"), ("values.", "web")][..], "Did you mean project"),
        (&[("limit.", "project"), ("values.", " ")], "an empty list allows nothing"),
        (&[("limit.", ""), ("values.", "web")], "names no argument"),
        (&[("limit.", "id"), ("values.", "1"), ("limit.", "id"), ("values.", "2")], "is limited twice"),
        (&[("rate", "fast")], "fast"),
        (&[("max_calls", "-1")], "Calls per command"),
        (&[("tool", "launch")], "has no tool"),
    ] {
        client.change(&world, GRANT, form).problem(422, message);
    }
    for etag in ["", "\"stale\""] {
        client.post(GRANT, &[("etag", etag), ("tool", "ping")]).problem(412, "Reload the page");
    }
    assert_eq!(team_grant(&world), before);
    assert_contains(&client.get("/workspaces/acme/grants/api").ok().words(), "read-only here");
    client
        .post("/workspaces/acme/grants/api/revoke", &[("etag", "*")])
        .problem(409, "defined in the configuration file");
}

#[test]
fn readiness_is_said_in_words_and_shown_by_shape() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let client = Client::admin(&world);
    let shown =
        || ["/workspaces/team", GRANT].map(|path| between(&client.page(path), "<span class=\"state ", "</span>"));
    let assert_shown = |shape: &str, words: &str| {
        assert!(
            shown().iter().all(|sign| sign.contains(&format!("#i-{shape}")) && sign.ends_with(words)),
            "{:?}",
            shown()
        );
    };
    assert_shown("connected", "Connected");
    client.change(&world, &format!("{GRANT}/connect"), &[]).taken();
    assert_shown("granted", "Granted, not connected");
    client.change(&world, &format!("{GRANT}/connect"), &[("credential", "key")]).taken();
    world.upstream.respond(|_| Reply::new(401, ""));
    client.post(&format!("{GRANT}/verify"), &[]).taken();
    assert_shown("error", "Error");
    assert_contains(&client.page("/workspaces/team"), "answered 401");
}

#[test]
fn the_table_of_authority_is_filtered_and_paged() {
    let mut setup = Setup::new();
    setup.dir.write("big.json", big_connector().to_string());
    setup.config["connectors"] = json!(["api.json", "big.json"]);
    let world = with_team(setup, json!(["ping", "create_ticket"]));
    api(&world, "PUT /api/workspaces/team/grants/big", json!({"connector": "big", "tools": "*"}));
    let client = Client::admin(&world);
    let count = |query: &str| {
        let (mut rows, mut next) = (0, Some(format!("?{query}")));
        while let Some(query) = next {
            let page = client.page(&format!("/authority{query}"));
            rows += page.matches("<td class=\"lead\">").count();
            next = page.contains("Next page").then(|| {
                between(&page, "\"more\"><a class=\"button\" href=\"", "\"").replace("&amp;", "&").replace("&#38;", "&")
            });
        }
        rows
    };
    let queries = [
        "",
        "workspace=team&connector=api",
        "access=mutating&workspace=team",
        "access=autonomous",
        "actor=nobody",
        "at=1h",
    ];
    assert_eq!(queries.map(count), [1005, 2, 501, 1, 0, 0]);
}

#[test]
fn bounds_and_exceptions_are_shown_edited_and_never_lost() {
    let world = with_team(Setup::new(), json!(["get_ticket"]));
    let client = Client::admin(&world);
    let row = |argument, values, min, max, not| {
        [("limit.", argument), ("values.", values), ("min.", min), ("max.", max), ("not.", not)]
    };
    let save = |rows: &[[(&str, &str); 5]]| {
        client.change(&world, GRANT, &[&[("tool", "get_ticket")][..], &rows.concat()].concat())
    };
    save(&[row("id", "", "1", " 50 ", ""), row("project", "docs-*", "", "", "docs-a\r\ndocs-b")]).taken();
    let mut limits = json!({"id": {"min": 1, "max": 50}, "project": {"is": "docs-*", "not": ["docs-a", "docs-b"]}});
    assert_eq!(team_grant(&world)["where"], limits);
    let editor = client.page(GRANT);
    for part in [r#"name="min." value="1""#, r#"name="max." value="50""#, "docs-b</textarea>"] {
        assert_contains(&editor, part);
    }
    assert_contains(&client.page("/authority"), "a whole number from 1 to 50");

    // A page from before these fields existed lacks them.
    let old = [("tool", "get_ticket"), ("limit.", "id"), ("values.", ""), ("limit.", "project"), ("values.", "d*")];
    client.change(&world, GRANT, &old).taken();
    limits["project"]["is"] = json!("d*");
    save(&[row("id", "", "", "fifty", "")]).problem(422, "is not a number");
    assert_eq!(team_grant(&world)["where"], limits);
    for (project, id) in [("docs-a", 7), ("docs-c", 51)] {
        team_calls(&world, "get_ticket", json!({"project": project, "id": id})).refused(403, "constraint");
    }
    world.upstream.assert_untouched();
    save(&[row("id", "7", "", "", "")]).taken();
    assert_eq!(team_grant(&world)["where"], json!({"id": "7"}));
}

#[test]
fn a_credential_that_nothing_has_checked_says_so() {
    let mut world = with_team(Setup::new(), json!(["ping"]));
    let shown = |world: &World| {
        let page = Client::admin(world).page("/workspaces/team");
        let listed = world.dir.keyhatch(&["credential", "list"]).ok().stdout;
        let grant = team_grant(world);
        assert_eq!(grant["readiness"], "connected");
        assert_eq!([page.contains("Not checked"), listed.contains("not checked")], [grant["reason"].is_string(); 2]);
        grant["reason"].clone()
    };
    assert_eq!(shown(&world), "not checked yet");
    api(&world, "POST /api/credentials/key/verify", Value::Null);
    assert_eq!(shown(&world), Value::Null);

    world.connector["auth"] = json!({"type": "header", "headers": {"X-Key": "{token}"}});
    world.reload();
    api(&world, "POST /api/credentials/key/verify", Value::Null);
    assert_contains(shown(&world).as_str().unwrap(), "declares no `verify`");
}
