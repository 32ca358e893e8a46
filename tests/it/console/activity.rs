//! The activity pages, which sum up calls.

use super::*;

fn words(client: &Client, query: &str) -> String {
    let counted = |words: &String| !words.contains("still being counted");
    eventually("the calls to be counted", || {
        Some(client.get(&format!("/activity?{query}")).ok().words()).filter(counted)
    })
}

#[test]
fn calls_are_grouped_by_command_and_counted_once() {
    let mut world = with_team(Setup::new(), json!(["ping", "create_ticket"]));
    world.ping().ok();
    world.write().ok();
    team_calls(&world, "ping", json!({})).ok();
    team_calls(&world, "get_ticket", json!({})).refused(403, "not_granted");
    held_write(&world, "x");
    world.ping_with("no token");
    let assert_counted = |world: &World| {
        let all = words(&Client::admin(world), "");
        for part in [
            "Calls 6",
            "Refusals 2",
            "api 5 1 0",
            "No valid token 1 refused",
            "cmd_1 team api 1 ok 1 held 1 refused",
            "cmd_1 1 write acme api 2 ok",
        ] {
            assert_contains(&all, part);
        }
    };
    assert_counted(&world);
    world.gateway.stop();
    world.restart();
    assert_counted(&world);
    let command = Client::admin(&world).get("/activity/command?workspace=team&id=cmd_1").ok().words();
    assert!(
        ["api.ping ok", "api.get_ticket not_granted", "approval_pending"].iter().all(|part| command.contains(part)),
        "{command}"
    );
}

#[test]
fn pages_name_a_failures_status_a_rate_a_delete_and_an_empty_past() {
    let mut setup = Setup::new();
    setup.grant()["rate"] = json!("10/s");
    setup.connector["tools"][0]["kind"] = json!("delete");
    let deleting = setup.connector["tools"][0]["name"].clone();
    setup.upstream.respond(|_| Reply::new(500, ""));
    let world = with_team(setup, json!([]));
    api(&world, "POST /api/suggestions", json!({"workspace": "team", "connector": "api", "tools": [deleting]}));
    world.ping();
    let client = Client::admin(&world);
    for (page, words) in [
        ("/authority", "at most 10/s for the grant"),
        ("/authority?workspace=&at=400d", "Nothing was granted at that time"),
        ("/workspaces/team", "Let it delete in"),
        ("/activity/calls", "The upstream answered 500."),
    ] {
        eventually(words, || client.get(page).ok().words().contains(words).then_some(()));
    }
    assert_contains(&client.page("/authority.csv"), "at most 10/s for the grant");
}

#[test]
fn filters_and_periods_narrow_the_charts_and_the_list() {
    let world = Setup::new().start();
    let slow = (0..10).map(|_| (0, json!({"connector": "slack", "command": "slow", "duration_ms": 2000.0})));
    let others = [
        (3 * 86_400, json!({"command": "old", "workspace": "team", "outcome": "constraint", "count": 500})),
        (40 * 86_400, json!({"command": "ancient"})),
        (0, json!({"command": "crashed", "kind": "open", "mutating": true, "outcome": "unknown", "duration_ms": null})),
    ];
    plant(&world, (0..90).map(|_| (0, json!({}))).chain(slow).chain(others));
    let client = Client::admin(&world);
    for (query, has, lacks) in [
        ("", "Calls 101 ", "Refusals 500"),
        ("", "Latency, 95th percentile 2.1 s", "No connector:"),
        ("", "api 91 0 0 9.7 ms 9.7 ms slack 10 0 0 2.1 s 2.1 s", "No connector:"),
        ("period=30d", "Calls 601 ", "Calls 602"),
        ("period=7d&workspace=team", "Refusals 500", "cmd_1"),
        ("connector=slack", "slow acme slack 10 ok", "cmd_1"),
        ("ending=unknown", "crashed 1 write acme api 1 unknown", "slow"),
        ("command=ancient", "40 days ago", "slow"),
        ("workspace=nobody", "Nothing matches", "cmd_1"),
    ] {
        let shown = words(&client, query);
        assert!(shown.contains(has) && !shown.contains(lacks), "{query}: {shown}");
    }
}

#[test]
fn each_figure_and_row_leads_to_the_calls_that_it_counts() {
    let world = Setup::new().start();
    let refused = |tool: &str| json!({"tool": tool, "outcome": "constraint"});
    let records = [
        (40 * 86_400, json!({"tool": "ancient", "command": "old"})),
        (3 * 86_400, refused("earlier")),
        (0, refused("lately")),
        (0, json!({"tool": "broken", "outcome": "upstream_error"})),
        (0, json!({"tool": "nameless", "connector": null, "outcome": "not_granted"})),
        (0, json!({"tool": "stranger", "workspace": null, "command": null, "outcome": "token_invalid"})),
    ];
    plant(&world, records.into_iter());
    let client = Client::admin(&world);
    let tools = |address: &str| {
        let page = client.get(address).ok().words();
        let all = ["ancient", "earlier", "lately", "broken", "nameless", "stranger"];
        Vec::from_iter(all.into_iter().filter(|tool| page.contains(tool))).join(" ")
    };
    let bar = (now() - 3 * 86_400) / 86_400;
    for (query, expected) in [
        ("calls?period=7d&ending=refused&workspace=acme", "earlier lately nameless"),
        ("calls?period=24h&ending=failed", "broken"),
        ("calls?connector=-", "nameless"),
        (format!("calls?period=30d&bar={bar}").as_str(), "earlier"),
        (format!("calls?period=1h&bar={}&ending=failed", i64::MAX).as_str(), "broken"),
        ("command?workspace=acme&id=cmd_1&period=24h&connector=api&ending=refused", "lately"),
        ("command?workspace=&id=", "stranger"),
    ] {
        assert_eq!(tools(&format!("/activity/{query}")), expected, "{query}");
    }
    words(&client, "");
    let row = between(&client.page("/activity?command=old"), "href=\"/activity/command", "\"").replace("&#38;", "&");
    assert_eq!(tools(&format!("/activity/command{row}")), "ancient", "a command that is older than the period");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_are_filtered_in_postgresql_too() {
    let (mut setup, database) = (Setup::new(), Postgres::start());
    crate::replicas::use_database(&mut setup, &database);
    let world = with_team(setup, json!(["create_ticket"]));
    (0..3).for_each(|_| drop(held_write(&world, "x")));
    team_calls(&world, "ping", json!({})).refused(403, "not_granted");
    world.ping_with("no token");
    let client = Client::admin(&world);
    let count = |query: &str| client.page(&format!("/activity/{query}")).matches("<summary>").count();
    let queries =
        ["calls?ending=held", "calls?polls=on", "calls?ending=refused&period=1h", "calls?connector=-", "command?id="];
    assert_eq!(queries.map(count), [1, 5, 2, 1, 1]);
}

#[test]
fn each_command_is_on_one_page_and_the_log_is_not_read_for_it() {
    let world = Setup::new().start();
    let call = |number: usize| {
        (0, json!({"command": format!("job{}", number % 70), "outcome": (["ok", "constraint", "mock"][number % 3])}))
    };
    plant(&world, (0..4900_usize).map(call));
    let client = Client::admin(&world);
    words(&client, "");
    // The page reads only the tallies, which keeps it fast however long the log is.
    database(&world).execute("DELETE FROM entries WHERE chain = 99", []).unwrap();
    let (mut commands, mut before) = (Vec::new(), Some(String::new()));
    while let Some(place) = before {
        let page = client.get(&format!("/activity?before={place}")).ok();
        assert_contains(&page.words(), "Calls 4,900");
        commands.extend(page.words().split(' ').filter(|word| word.starts_with("job")).map(String::from));
        before = page.body.contains("Older commands").then(|| between(&page.body, "before=", "\""));
    }
    assert_eq!(commands, (0..70).rev().map(|number| format!("job{number}")).collect::<Vec<_>>());
}
