//! The write gate from the command line, on both sides.

use std::io::Write;

use super::*;

const HOSTILE: &str = "Fine\u{1b}[2J\u{9b}\r\u{202e}exe\u{3164}.txt";

fn assert_harmless(text: &str) {
    assert_contains(text, r"Fine\u{1b}[2J\u{9b}\r\u{202e}exe\u{3164}.txt");
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{3164}']), "{text:?}");
}

#[test]
fn the_commands_list_approve_and_deny() {
    let mut world = gated().start();
    world.dir.env.insert("USER".into(), "operator".into());
    world.call("get_ticket", json!({"project": "public", "id": 7})).ok();
    let [first, second, third] =
        ["One", HOSTILE, "Three"].map(|title| pending(file_ticket(&world, &world.token, title)));
    let approval = |args: &[&str]| world.dir.keyhatch(&[&["approval"], args].concat());
    let shown = approval(&["list"]).ok().stdout;
    assert_harmless(&shown);
    for part in [&first, "actor user_17, command cmd_1", "title: One", "api project=public: get_ticket"] {
        assert_contains(&shown, part);
    }

    assert_eq!(approval(&["approve", &first]).ok().stdout, format!("{first}: approved\n"));
    approval(&["deny", &second, "--reason", "Looks odd", "--by", "user_17"]).ok();
    assert_eq!(approval(&["approve", &second]).code, 1);
    assert_contains(&approval(&["approve", "apr_0"]).stderr, "there is no approval");
    assert_eq!(writes(&world), 0);
    assert_eq!(approval(&["approve", &third, "--run"]).ok().stdout, format!("{third}: executed, ok\n"));
    file_ticket(&world, &world.token, "One").ok();
    assert_contains(&file_ticket(&world, &world.token, HOSTILE).refused(403, "approval_denied"), "Looks odd");
    assert_eq!(writes(&world), 2);
    assert_eq!(approval(&["list", "--json"]).ok().json(), json!([]));
    assert_eq!(listed(&world, "approvals", "decided_by"), ["operator", "user_17", "operator"]);
}

#[test]
fn follow_prints_each_approval_once_as_it_comes() {
    let world = gated().start();
    let first = pending(world.write());
    let _follow = world.dir.spawn(&mut world.dir.keyhatch_command(&["approval", "list", "--follow", "--json"]), "out");
    eventually("the first", || world.dir.read("out").contains(&first).then_some(()));
    let second = pending(file_ticket(&world, &world.token, "Two"));
    let out = eventually("the second", || {
        Some(world.dir.read("out")).filter(|out| out.contains(&second) && out.ends_with('\n'))
    });
    let ids: Vec<Value> = out.lines().map(|line| line.parse::<Value>().unwrap()["id"].clone()).collect();
    assert_eq!(ids, [first, second]);
}

#[test]
#[ignore = "needs Python"]
fn follow_on_a_terminal_asks_about_each_approval() {
    let world = gated().start();
    let (_terminal, mut keys) = on_terminal(&world, &["approval", "list", "--follow"]);
    let see = |text: &str, times| {
        eventually(text, || (world.dir.read("screen").matches(text).count() >= times).then_some(()))
    };
    let mut asked = 0;
    let mut answer = |keys: &mut dyn Write, line: &str| {
        asked += 1;
        see("Allow api.create_ticket?", asked);
        writeln!(keys, "{line}").unwrap();
    };

    // Input typed before the prompt must not answer it.
    see("Waiting", 1);
    writeln!(keys, "yes").unwrap();
    see("yes\r\n", 1);
    let denied = pending(file_ticket(&world, &world.token, HOSTILE));
    answer(&mut keys, "");
    assert_harmless(&world.dir.read("screen"));
    answer(&mut keys, "n\nLooks odd");
    see(&format!("{denied}: denied"), 1);
    assert_contains(&file_ticket(&world, &world.token, HOSTILE).refused(403, "approval_denied"), "Looks odd");

    let skipped = pending(file_ticket(&world, &world.token, "Skipped"));
    answer(&mut keys, "s");
    let approved = pending(world.write());
    answer(&mut keys, "Y");
    see(&format!("{approved}: approved"), 1);
    see("Send it now?", 1);
    writeln!(keys, "n").unwrap();
    world.upstream.assert_untouched();
    world.write().ok();
    let run = pending(file_ticket(&world, &world.token, "Run"));
    answer(&mut keys, "r");
    see(&format!("{run}: executed, ok"), 1);
    assert_eq!((writes(&world), first_pending(&world)), (2, skipped));

    world.upstream.respond(|_| Reply::new(500, ""));
    let failed = pending(file_ticket(&world, &world.token, "Fails"));
    answer(&mut keys, "r");
    see(&format!("{failed}: it is approved, but sending it ended in upstream_error"), 1);
}

#[test]
fn nh_exits_4_while_a_write_waits_and_can_wait_for_the_decision() {
    let world = gated().start();
    let call = ["call", "api", "create_ticket", r#"{"project":"web","title":"Broken link"}"#];
    let (at_once, briefly) = (world.nh(&call), world.nh(&[&call[..], &["--wait", "1s"]].concat()));
    assert_eq!((at_once.code, briefly.code, at_once.stdout.as_str()), (4, 4, ""));
    assert_contains(&at_once.stderr, &first_pending(&world));

    for (verb, code, said) in [("approve", 0, r#"{"ok":true}"#), ("deny", 3, "Once is enough")] {
        let tries = || listed(&world, "calls", "id").len();
        let before = tries();
        let ended = std::thread::scope(|scope| {
            let nh = scope.spawn(|| world.nh(&[&call[..], &["--wait", "1m"]].concat()));
            eventually("its first try", || (tries() > before).then_some(()));
            decide(&world, &first_pending(&world), verb, json!({"reason": "Once is enough"})).ok();
            nh.join().unwrap()
        });
        assert_eq!((ended.code, writes(&world)), (code, 1));
        assert_contains(&(ended.stdout + &ended.stderr), said);
    }
}
