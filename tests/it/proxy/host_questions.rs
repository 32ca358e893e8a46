//! While a person follows approvals, they are asked about a host that is not allowed.

use std::thread::scope;

use super::*;

const OTHER: &str = "https://other.test/page";

/// With `wait: 0s`, a request raises its question and is refused at once.
fn waiting(wait: &str) -> Setup {
    let mut setup = Setup::new();
    setup.config["approvals"]["wait"] = wait.into();
    setup
}

fn refusal(world: &World, target: &str) -> String {
    connect(world, target).1.refused(403, "host_not_allowed")
}

fn listed(world: &World) -> String {
    world.dir.keyhatch(&["approval", "list"]).ok().stdout
}

fn open_questions(world: &World) -> usize {
    listed(world).matches("  pending  host ").count()
}

#[test]
fn a_host_waits_with_no_look_up_and_is_allowed_for_that_command_alone() {
    let mut setup = waiting("60s");
    let host = format!("new.wild.test:{}", setup.upstream.address.port());
    setup.dns.set("new.wild.test", &["127.0.0.1"], 60);
    setup.config["egress"]["allow_private"] = json!(["new.wild.test"]);
    let (mut world, url) = (setup.start(), format!("https://{host}/"));
    assert_contains(&refusal(&world, &host), "neither a granted connector's host nor an allowed one");
    assert_eq!(open_questions(&world), 0);

    let follower = Follower::start(&world.dir, &[]);
    scope(|scope| {
        let requests = scope.spawn(|| race(4, |_| connect(&world, &host).1.status));
        follower.question(&host);
        assert_eq!((open_questions(&world), world.dns.asked()), (1, vec![]));
        world.upstream.assert_untouched();
        follower.answer(&world.dir, "approve", &host);
        assert_eq!(requests.join().unwrap(), [200; 4]);
    });
    assert_contains(&follower.screen(), "`allow_private` covers it");
    curl(&world, &[&url]).ok();
    assert_eq!((world.upstream.requests().len(), world.upstream.last().header("authorization")), (1, None));

    let tunnel = |records: Vec<Value>| records.into_iter().find(|record| record["outcome"] == "ok");
    assert_eq!(eventually("the record", || tunnel(world.records_now()))["decided_by"], "Ada");
    assert_contains(&world.dir.keyhatch(&["authority", "--changes"]).ok().stdout, &format!("{host} for cmd_1"));
    assert_contains(&world.dir.keyhatch(&["authority"]).ok().stdout, "only for command cmd_1");

    world.token = World::token(json!({"cmd": "cmd_2"}));
    scope(|scope| {
        let request = scope.spawn(|| refusal(&world, &host));
        eventually("another command's question", || follower.screen().find("command cmd_2"));
        // This kills it. A wait that ran out instead would say that a person has been asked.
        drop(follower);
        assert_contains(&request.join().unwrap(), "neither a granted connector's host nor an allowed one");
    });
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_plain_request_waits_too_and_a_no_is_remembered() {
    let mut setup = waiting("60s");
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    for host in ["other.test:80", "files.test:80"] {
        setup.config["egress"]["connect_to"][host] = plain.address.to_string().into();
    }
    let world = setup.start();
    let follower = Follower::start(&world.dir, &["--workspace", "acme"]);
    let answered = |verb, host: &str| {
        scope(|scope| {
            let request = scope.spawn(|| post(&world, &format!("http://{host}/"), "{}"));
            follower.answer(&world.dir, verb, host);
            request.join().unwrap()
        })
    };
    assert_contains(&answered("deny", "files.test").refused(403, "host_not_allowed"), "as a person chose");
    assert_contains(&refusal(&world, "files.test:443"), "a person denied this command `files.test`");
    assert_eq!(open_questions(&world), 0);
    plain.assert_untouched();

    answered("approve", "other.test").ok();
    assert_eq!((plain.requests().len(), plain.last().text()), (1, "{}"));
    let records = world.records(3);
    assert!(records.iter().all(|record| record["decided_by"] == "Ada" && record["host"].is_string()), "{records:#?}");
}

#[test]
fn an_answer_ends_with_the_life_of_its_workspace_and_opens_no_other() {
    let mut world = waiting("0s").start();
    let put = |world: &World, actor: &str| {
        world.gateway.api("PUT /api/workspaces/team", json!({"actor": actor, "allow": ["files.test"]})).ok();
    };
    let token = || World::token(json!({"ws": "team", "iat": now()}));
    put(&world, "first");
    world.token = token();
    let follower = Follower::start(&world.dir, &[]);
    assert_contains(&refusal(&world, "other.test:443"), "has not answered yet");
    follower.answer(&world.dir, "approve", "other.test");
    curl(&world, &[OTHER]).ok();
    refusal(&world, "late.wild.test:443");
    let late = follower.question("late.wild.test");

    put(&world, "second");
    assert_contains(&world.dir.keyhatch(&["approval", "approve", &late]).stderr, "is not open");
    for token in [token(), World::token(json!({}))] {
        world.token = token;
        refusal(&world, "other.test:443");
    }
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn an_answer_expires() {
    let mut setup = waiting("0s");
    setup.config["approvals"]["ttl"] = "3s".into();
    let world = setup.start();
    let follower = Follower::start(&world.dir, &[]);
    refusal(&world, "other.test:443");
    follower.answer(&world.dir, "approve", "other.test");
    curl(&world, &[OTHER]).ok();
    eventually("the end of the answer", || (connect(&world, "other.test:443").1.status == 403).then_some(()));
    assert_eq!((world.upstream.requests().len(), open_questions(&world)), (1, 1));
}

#[test]
fn a_revocation_ends_the_waits_questions_and_answers_of_its_command() {
    let world = waiting("60s").start();
    let follower = Follower::start(&world.dir, &[]);
    world.ping().ok();
    scope(|scope| {
        scope.spawn(|| connect(&world, "files.test:443"));
        follower.answer(&world.dir, "approve", "files.test");
    });
    let authority = || world.dir.keyhatch(&["authority"]).ok().stdout;
    assert_contains(&authority(), "only for command cmd_1");
    scope(|scope| {
        let request = scope.spawn(|| connect(&world, "other.test:443").1);
        follower.question("other.test");
        world.gateway.api("DELETE /api/commands/cmd_1", Value::Null).ok();
        assert_eq!(request.join().unwrap().header("keyhatch-error"), Some("token_revoked"));
    });
    assert_eq!((open_questions(&world), world.upstream.requests().len()), (0, 1));
    let late = world.dir.keyhatch(&["approval", "approve", &follower.question("other.test")]);
    assert_contains(&late.stderr, "is not open");
    assert!(!authority().contains("cmd_1"));
}

#[test]
fn nobody_is_asked_about_a_local_a_quiet_or_a_limited_host() {
    let mut setup = waiting("0s");
    setup.config["approvals"]["never_ask"] = json!(["*.telemetry.test"]);
    setup.config["workspaces"]["acme"]["allow"] = json!(["@npm", {"host": "files.test", "methods": ["GET"]}]);
    setup.stand_in_for(&["api.test", "files.test", "registry.npmjs.org"]);
    let world = setup.start();
    let _follower = Follower::start(&world.dir, &[]);
    let port = world.upstream.address.port();
    for host in ["127.0.0.1", "[::1]", "localhost", "app.localhost", "intranet", "a.telemetry.test"] {
        refusal(&world, &format!("{host}:{port}"));
    }
    for host in ["api.test", "files.test", "registry.npmjs.org"] {
        refusal(&world, &format!("{host}:{port}"));
        assert_eq!(post(&world, &format!("https://{host}/upload"), "{}").status, 403);
    }
    assert_eq!(open_questions(&world), 0);
    world.upstream.assert_untouched();
}

#[test]
fn nobody_is_asked_for_a_workspace_that_is_not_followed() {
    let world = waiting("0s").start();
    let _follower = Follower::start(&world.dir, &["--workspace", "another"]);
    refusal(&world, "other.test:443");
    assert_eq!(open_questions(&world), 0);
}

#[test]
fn a_registry_is_offered_for_downloads_and_a_wider_question_says_so() {
    let mut setup = waiting("0s").with_built_ins();
    setup.stand_in_for(&["pypi.org", "files.pythonhosted.org", "crates.io", "api.github.com"]);
    let world = setup.start();
    let follower = Follower::start(&world.dir, &[]);
    for host in ["pypi.org", "files.pythonhosted.org", "crates.io", "api.github.com"] {
        refusal(&world, &format!("{host}:443"));
    }
    assert_eq!(open_questions(&world), 3);
    for effect in ["allows @pypi (pypi.org,", "more than `@crates`", "a host of `github`, which is not granted"] {
        assert_contains(&listed(&world), effect);
    }
    follower.answer(&world.dir, "approve", "pypi.org");
    curl(&world, &["https://files.pythonhosted.org/greet.whl"]).ok();
    assert_contains(&post(&world, "https://pypi.org/legacy/", "{}").refused(403, "host_not_allowed"), "GET /**");
    assert_eq!((world.upstream.requests().len(), open_questions(&world)), (1, 2));
}

#[test]
fn an_answer_opens_no_private_address_and_no_host_that_has_gained_limits() {
    let mut world = waiting("0s").start();
    let nas = format!("nas.wild.test:{}", world.upstream.address.port());
    world.dns.set("nas.wild.test", &["127.0.0.1"], 60);
    let follower = Follower::start(&world.dir, &[]);
    for (target, host) in [(&*nas, &*nas), ("other.test:443", "other.test")] {
        refusal(&world, target);
        follower.answer(&world.dir, "approve", host);
    }
    connect(&world, &nas).1.refused(403, "private_address");
    world.config["workspaces"]["acme"]["allow"] = json!([{"host": "other.test", "methods": ["GET"]}]);
    world.reload();
    post(&world, OTHER, "{}").refused(403, "host_not_allowed");
    world.upstream.assert_untouched();
}

#[test]
fn a_guest_cannot_flood_the_person_with_questions() {
    let mut world = waiting("0s").start();
    let _follower = Follower::start(&world.dir, &[]);
    let flood = |world: &World, round: usize| {
        race(8, |number| refusal(world, &format!("n{round}-{number}.wild.test:443")));
        Vec::from_iter(
            listed(world).lines().filter_map(|line| Some(line.split_once("  pending  host ")?.0.to_string())),
        )
    };
    for round in 0..2 {
        let ids = flood(&world, round);
        assert_eq!(ids.len(), 5);
        race(5, |number| world.dir.keyhatch(&["approval", "deny", &ids[number]]).ok());
    }
    assert_eq!(flood(&world, 2).len(), 0, "ten denials end a command's questions");
    let mut open = Vec::new();
    for command in 2..7 {
        world.token = World::token(json!({"cmd": format!("cmd_{command}")}));
        open.push(flood(&world, 0).len());
    }
    assert_eq!(open, [5, 10, 15, 20, 20]);
    assert!(world.dns.asked().is_empty());
}

#[test]
#[ignore = "needs Python"]
fn a_terminal_is_asked_about_a_host() {
    let world = waiting("60s").start();
    let spawn = "import pty, sys; pty.spawn(sys.argv[1:])";
    let words = ["-c", spawn, env!("CARGO_BIN_EXE_keyhatch"), "approval", "list", "--follow"];
    let mut python = world.dir.command(tool("venv/bin/python"), &words);
    python.stdout(std::fs::File::create(world.dir.path("screen")).unwrap());
    let mut terminal = Process(python.stdin(std::process::Stdio::piped()).spawn().unwrap());
    let mut keyboard = terminal.0.stdin.take().unwrap();
    Follower::wait_until_present(&world.dir);
    scope(|scope| {
        let request = scope.spawn(|| curl(&world, &[OTHER]));
        eventually("the question", || world.dir.read("screen").find("Allow other.test for this command?"));
        world.upstream.assert_untouched();
        writeln!(keyboard, "y").unwrap();
        request.join().unwrap().ok();
    });
    assert_eq!(world.upstream.last().target, "/page");
}
