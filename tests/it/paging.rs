//! `paging`, and `nh call --all`.

use serde_json::{Value, json};

use crate::support::*;

const ISSUES: [&str; 5] =
    ["call", "github", "list_issues", r#"{"owner": "acme", "repo": "web", "per_page": 2}"#, "--all"];

fn built_in(connector: &str, host: &str) -> Setup {
    let mut setup = Setup::new().with_built_ins();
    setup.stand_in_for(&[host]);
    (setup.config["credentials"]["key"]["connector"], setup.grant()["connector"]) =
        (connector.into(), connector.into());
    setup
}

/// GitHub with `last` pages of one issue each. Its links name a repository by number, as the real ones do.
fn github(last: usize) -> World {
    let mut setup = built_in("github", "api.github.com");
    setup.grant()["where"] = json!({"owner": "acme"});
    setup.upstream.respond(move |seen| {
        let page = seen.target.split(['?', '&']).find_map(|pair| pair.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
        let link = |page, relation| {
            format!("<https://api.github.com/repositories/9/issues?state=all&page={page}>; rel=\"{relation}\"")
        };
        let links = [link(1, "first"), if page < last { link(page + 1, "next") } else { link(page - 1, "prev") }];
        Reply::json(200, json!([{"number": page}])).header("link", &links.join(", "))
    });
    setup.start()
}

/// The tool `list`, with the string argument `after`, sent as `start-at`.
fn declared(paging: Value) -> Setup {
    let mut setup = Setup::new();
    setup.add_tool(json!({
        "name": "list", "method": "GET", "url": "https://api.test/list", "paging": paging,
        "input": {"properties": {"after": {"type": "string"}, "key": {"type": "string"}}},
        "params": {"after": {"name": "start-at"}, "key": "header"},
    }));
    setup
}

/// Has the upstream give these answers in turn, and follows them.
fn follow(world: &World, replies: Vec<Reply>) -> Output {
    let replies = std::sync::Mutex::new(replies.into_iter());
    world.upstream.respond(move |_| replies.lock().unwrap().next().unwrap());
    world.nh(&["call", "api", "list", "--all"])
}

fn targets(world: &World) -> Vec<String> {
    world.upstream.requests().into_iter().map(|seen| seen.target).collect()
}

#[test]
fn github_s_links_are_followed_as_calls_of_the_same_tool() {
    let world = github(3);
    let output = world.nh(&ISSUES).ok();
    assert_eq!((output.json(), output.stderr.as_str()), (json!([{"number": 1}, {"number": 2}, {"number": 3}]), ""));
    assert_eq!(
        targets(&world),
        ["", "&page=2", "&page=3"].map(|page| format!("/repos/acme/web/issues?per_page=2{page}"))
    );
    assert!(world.records(3).iter().all(|record| record["tool"] == "list_issues"));
    assert_eq!(world.nh(&[&ISSUES[..], &["--select", "map(.number) | add"]].concat()).ok().stdout, "6\n");
    assert_contains(&world.nh(&["docs", "github", "list_issues"]).ok().stdout, "--all");
}

#[test]
fn slack_s_cursors_are_followed_and_the_answer_keeps_its_shape() {
    let world = built_in("slack", "slack.com").start();
    let page = |channels: Value, next: &str| json!({"ok": true, "channels": channels, "response_metadata": {"next_cursor": next}});
    world.upstream.respond(move |seen| {
        Reply::json(
            200,
            if seen.target.contains("cursor=dGVhbQ") { page(json!([3]), "") } else { page(json!([1, 2]), "dGVhbQ==") },
        )
    });
    assert_eq!(world.nh(&["call", "slack", "list_channels", "--all"]).ok().json(), page(json!([1, 2, 3]), ""));
    assert_eq!(targets(&world).len(), 2);
}

#[test]
fn the_bound_on_pages_and_the_ceiling_each_stop_it_and_say_how_to_go_on() {
    let mut world = github(1000);
    for (claims, flags, code, pages) in [
        (json!({}), &[][..], 6, 100),
        (json!({}), &["--max-pages", "2"], 6, 2),
        (json!({"cmd": "b", "max_calls": 3}), &[], 3, 3),
    ] {
        world.token = World::token(claims);
        let before = world.upstream.requests().len();
        let output = world.nh(&[&ISSUES[..], flags].concat());
        assert_eq!((output.code, output.json().as_array().unwrap().len()), (code, pages), "{}", output.stderr);
        assert_contains(&output.stderr, &format!("To go on, add \"page\": {}", pages + 1));
        assert_eq!(world.upstream.requests().len() - before, pages);
    }
}

#[test]
fn a_repeated_cursor_an_error_or_a_page_of_another_shape_stops_it() {
    let world = declared(json!({"argument": "after", "next": "/next", "items": "/data/list"})).start();
    let page = |item: u32, next: Value| Reply::json(200, json!({"data": {"list": [item]}, "next": next}));
    let filler = " ".repeat(32 << 20);
    for (rest, code, items, said) in [
        (vec![page(2, json!("b")), page(3, json!(7))], 6, json!([1, 2, 3]), "the same `after` twice"),
        (vec![Reply::new(429, "Slow down")], 1, json!([1]), "429 Too Many Requests: Slow down"),
        (vec![Reply::new(200, "<html>")], 6, json!([1]), "not JSON"),
        (vec![Reply::json(200, json!({"data": {"list": 2}}))], 6, json!([1]), "no list"),
        (vec![page(2, json!({}))], 6, json!([1, 2]), "neither a string nor a number"),
        (vec![Reply::new(200, filler)], 6, json!([1]), "pages are longer than 32 MiB"),
        (vec![Reply::json(200, json!({}))], 0, json!([1]), ""),
    ] {
        let (before, calls) = (world.upstream.requests().len(), rest.len() + 1);
        let output = follow(&world, [page(1, json!(7))].into_iter().chain(rest).collect());
        assert_eq!((output.code, &output.json()["data"]["list"]), (code, &items), "{}", output.stderr);
        assert_contains(&output.stderr, said);
        assert_eq!(output.stderr.contains("the list is incomplete"), code != 0);
        assert_eq!(world.upstream.requests().len() - before, calls);
    }
    let output = follow(&world, vec![Reply::new(404, "No")]);
    assert_eq!((output.code, output.stdout.as_str()), (1, "No"));
}

#[test]
fn only_one_parameter_is_taken_from_a_link_wherever_it_leads() {
    let world = declared(json!({"argument": "after", "next": "link"})).start();
    let page = |links: &[&str]| links.iter().fold(Reply::new(200, "[0]"), |reply, link| reply.header("link", link));
    let pages = vec![
        page(&[
            r#"</?start-at=no>; title="a, <b>; rel=next \" c"; rel=prev, <https://other.test/x?key=1&start-at=a,b%2B#c>;REL=Next"#,
        ]),
        page(&["<?start-at=no>; rel=next-archive", r#"<?start-at=2>; rel="last next""#]),
        page(&["<?offset=3>; rel=next"]),
    ];
    let output = follow(&world, pages);
    assert_eq!((output.code, output.stdout.as_str()), (6, "[0,0,0]\n"));
    assert_contains(&output.stderr, "has no `start-at`");
    assert_eq!(targets(&world), ["/list", "/list?start-at=a%2Cb%2B", "/list?start-at=2"]);
    assert!(world.upstream.requests().iter().all(|seen| seen.host == "api.test"));

    assert_eq!(world.nh(&["call", "api", "ping", "--all"]).code, 2);
    assert_eq!(world.nh(&["call", "api", "list", "--max-pages", "0"]).code, 2);
    assert_eq!(targets(&world).len(), 3);
}

#[test]
fn every_built_in_list_with_a_page_argument_declares_where_its_example_has_the_items() {
    let mut setup = Setup::new().with_built_ins();
    let grants =
        ["github", "slack", "spreadsheet"].map(|id| json!({"connector": id, "credential": null, "tools": "*"}));
    setup.config["workspaces"]["acme"]["connectors"] = json!(grants);
    let mut world = setup.start();
    world.token = World::token(json!({"mode": "mock"}));
    let mut paged = 0;
    for connector in world.gateway.post(&world.token, json!({"verb": "list"})).json()["connectors"].as_array().unwrap()
    {
        for tool in connector["tools"].as_array().unwrap() {
            let (id, name) = (connector["id"].as_str().unwrap(), tool["name"].as_str().unwrap());
            let docs = world.gateway.post(&world.token, json!({"verb": "docs", "connector": id, "tool": name})).json();
            let has_pages = ["page", "cursor"].iter().any(|key| docs["input"]["properties"].get(key).is_some());
            if tool["kind"] == "list" && has_pages || !docs["paging"].is_null() {
                let all = world.nh(&["call", id, name, &docs["example"].to_string(), "--all"]).ok().json();
                assert!(all.pointer(docs["paging"]["items"].as_str().unwrap()).is_some_and(Value::is_array), "{name}");
                paged += 1;
            }
        }
    }
    assert!(paged > 20, "{paged}");
}

#[test]
fn check_names_what_is_wrong_with_a_declaration() {
    for (paging, kind, error) in [
        (json!({"argument": "aftre", "next": "link"}), "list", "Did you mean `after`?"),
        (json!({"argument": "key", "next": "link"}), "list", "only a query parameter"),
        (json!({"argument": "after", "next": "cursor"}), "list", "neither `link` nor a JSON Pointer"),
        (json!({"argument": "after", "next": "link", "items": "data"}), "list", "not a JSON Pointer"),
        (json!({"argument": "after", "next": "link"}), "write", "once for each page"),
    ] {
        let mut setup = declared(paging);
        setup.connector["tools"][3]["kind"] = kind.into();
        let output = setup.save().keyhatch(&["check", "api.json"]);
        assert_eq!(output.code, 1);
        assert_contains(&(output.stdout + &output.stderr), error);
    }
}
