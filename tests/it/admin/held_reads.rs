//! Reads outside a token's targets: one answer covers one whole read, by one command.

use super::*;

const TICKET: &str = "/projects/payroll/tickets/7";

fn fetch(world: &World, path: &str) -> TestResponse {
    let request = http().get(format!("http://{}/to/api{path}", world.gateway.guest));
    request.header("authorization", format!("Bearer {}", world.token)).call().unwrap().into()
}

#[test]
fn an_approved_read_serves_its_own_command_once_and_is_never_run_for_it() {
    let world = start_with_targets(with_targets());
    let held = read_ticket(&world, &world.token, "payroll");
    let said = held.refused(403, "approval_pending");
    assert_contains(&said, "this read waits");
    assert_contains(&said, "`payroll` is not one of the command's targets");
    let id = pending(held);
    let approval = decide(&world, &id, "approve", json!({"run": true})).ok().json();
    assert_eq!(json!([approval["state"], approval["run"], approval["can_run"]]), json!(["approved", null, false]));
    decide(&world, &id, "approve", json!({"run": true})).refused(409, "conflict");
    assert_ne!(pending(read_ticket(&world, &token_for("cmd_2"), "payroll")), id);
    world.upstream.assert_untouched();

    read_ticket(&world, &world.token, "payroll").ok();
    let again = pending(read_ticket(&world, &world.token, "payroll"));
    decide(&world, &again, "deny", json!({})).ok();
    assert_contains(&read_ticket(&world, &world.token, "payroll").refused(403, "approval_denied"), "denied this read");
    assert_eq!(sent(&world), [format!("GET {TICKET}")]);
}

#[test]
fn one_answer_covers_the_pages_of_that_list_only() {
    let mut setup = with_targets();
    let properties =
        json!({"project": {"type": "string"}, "state": {"type": "string"}, "page": {"type": "integer", "default": 1}});
    setup.add_tool(json!({
        "name": "list_tickets", "method": "GET", "url": "https://api.test/projects/{project}/tickets",
        "input": {"properties": properties}, "paging": {"argument": "page", "next": "link"},
    }));
    let world = start_with_targets(setup);
    let list = |token: &str, args| world.gateway.call(token, "api", "list_tickets", args);
    let id = pending(list(&world.token, json!({"project": "payroll"})));
    approve(&world, &id);
    for page in 1..=3 {
        list(&world.token, json!({"project": "payroll", "page": page})).ok();
    }
    let last = world.records(4).remove(3);
    assert_eq!((&last["approval"], &last["decided_by"]), (&json!(id), &json!("user_17")));

    pending(list(&world.token, json!({"project": "payroll"})));
    pending(list(&world.token, json!({"project": "payroll", "page": 2, "state": "closed"})));
    pending(list(&world.token, json!({"project": "hr", "page": 2})));
    pending(list(&token_for("cmd_2"), json!({"project": "payroll", "page": 2})));
    assert_eq!(sent(&world).len(), 3);
}

#[test]
fn one_answer_covers_the_pages_of_a_graphql_query() {
    let mut setup = with_targets();
    setup.add_tool(json!({"name": "query", "method": "POST", "url": "https://api.test/graphql", "graphql": "query"}));
    let world = start_with_targets(setup);
    let query = |text: &str, variables| world.call("query", json!({"query": text, "variables": variables}));
    let paged = "query($name: String, $end: String) { project(name: $name) { tickets(after: $end) { id } } }";
    let reused = "query($end: String) { project(name: $end) { tickets(after: $end) { id } } }";
    for (text, variables) in [(paged, json!({"name": "payroll"})), (reused, json!({"end": "payroll"}))] {
        approve(&world, &pending(query(text, variables.clone())));
        query(text, variables).ok();
    }
    query(paged, json!({"name": "payroll", "end": "abc"})).ok();
    let all = "query($end: String) { projects(after: $end) { id } }";
    approve(&world, &pending(query(all, Value::Null)));
    query(all, Value::Null).ok();
    query(all, json!({"end": "abc"})).ok();
    pending(query(paged, json!({"name": "hr", "end": "abc"})));
    pending(query(reused, json!({"end": "hr"})));
    assert_eq!(sent(&world).len(), 5);
}

#[test]
fn one_answer_covers_redirects_and_links_that_keep_to_its_target() {
    let world = start_with_targets(with_targets());
    let place = |project: &str, id: u32| format!("https://api.test/projects/{project}/tickets/{id}");
    world.upstream.respond(move |seen| match seen.target.rsplit('/').next().unwrap() {
        "7" => Reply::redirect(302, &place("payroll", 8)),
        "8" => Reply::json(200, json!({})).header("link", &format!("<{}>; rel=\"next\"", place("payroll", 9))),
        _ => Reply::redirect(302, &place("hr", 1)),
    });
    let by_name = |id: u32| {
        let call = || world.call("get_ticket", json!({"project": "payroll", "id": id}));
        approve(&world, &pending(call()));
        call()
    };
    by_name(7).ok();
    by_name(9).refused(403, "not_granted");
    assert_eq!(sent(&world).len(), 3);

    approve(&world, &pending(fetch(&world, TICKET)));
    pending(fetch(&world, "/projects/payroll/tickets/8"));
    let statuses = [7, 8, 9].map(|id| fetch(&world, &format!("/projects/payroll/tickets/{id}")).status);
    assert_eq!(statuses, [302, 200, 302]);
    pending(fetch(&world, "/projects/hr/tickets/1"));
    pending(fetch(&world, "/projects/payroll/tickets/9"));
    assert_eq!(sent(&world).len(), 6);
}

#[test]
fn one_answer_covers_a_whole_clone_or_the_start_of_a_push() {
    let mut setup = with_targets();
    for service in ["fetch", "push"] {
        let input = json!({"properties": {"project": {"type": "string"}}});
        setup.add_tool(json!({"name": service, "method": "POST", "url": "https://api.test/{project}.git", "git": service, "input": input}));
    }
    let world = start_with_targets(setup);
    let shell = |script: &str| {
        let mut command = world.dir.command("bash", &["-ec", script]);
        Output::of(command.env("URL", format!("http://{}/to/api/payroll.git", world.gateway.guest)), "")
    };
    shell(&format!(
        "git config --global user.name A; git config --global user.email a@api.test
        git config --global http.extraHeader 'Authorization: Bearer {}'
        git init -q -b main seed; echo pay >seed/file; git -C seed add .; git -C seed commit -qm One
        git clone -q --bare seed payroll.git",
        world.token
    ))
    .ok();
    let root = world.dir.path("");
    world.upstream.respond(move |seen| git_backend(&root, seen));
    let approve_next = |title: &str| {
        let id = first_pending(&world);
        assert_eq!(get(&world, &format!("approvals/{id}"))["description"]["title"], title);
        approve(&world, &id);
    };

    assert_contains(&shell("git clone -q $URL work").stderr, "this read waits");
    world.upstream.assert_untouched();
    approve_next("Clone or fetch payroll");
    assert_eq!(shell("git clone -q $URL work; cat work/file").ok().stdout, "pay\n");
    let requests = sent(&world).len();
    assert!(requests > 1);
    assert_contains(&shell("git -C work fetch").stderr, "this read waits");
    assert_eq!(sent(&world).len(), requests);
    decide(&world, &first_pending(&world), "deny", json!({})).ok();

    let push = || shell("git -C work push origin HEAD:refs/heads/new");
    shell("echo more >>work/file; git -C work commit -qam Two").ok();
    assert_contains(&push().stderr, "this read waits");
    approve_next("List the branches and tags of payroll, to start a push");
    assert_contains(&push().stderr, "this write waits");
    assert_eq!(shell("git -C payroll.git branch --list new").ok().stdout, "");
    let shown = world.dir.keyhatch(&["approval", "list"]).ok().stdout;
    for part in [" Two (A <a@api.test>)", "changed +1 -0     file", "  │   +more\n"] {
        assert_contains(&shown, part);
    }
    approve_next("Push 1 commit to the new branch new of payroll");
    push().ok();
    assert_contains(&shell("git -C payroll.git branch --list new").ok().stdout, "new");

    for (script, title) in [
        (
            "commit -q --amend -m Three; git push -f origin HEAD:new",
            "FORCE push 1 commit over the branch new of payroll",
        ),
        ("push origin :new", "DELETE the branch new of payroll"),
    ] {
        assert_contains(&shell(&format!("cd work; git {script}")).stderr, "this write waits");
        approve_next(title);
    }
}
