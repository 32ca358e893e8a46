//! Whether the guest still waits, and how a person learns that something does.

use std::io::Write;

use super::*;

fn see(world: &World, text: &str) {
    eventually(text, || world.dir.read("screen").contains(text).then_some(()));
}

fn waiting() -> World {
    let mut setup = with_targets();
    setup.config["approvals"]["wait"] = "60s".into();
    start_with_targets(setup)
}

/// Its write is outside the token's targets.
fn start_guest(world: &World, title: &str) -> Process {
    let args = json!({"project": "hr", "title": title}).to_string();
    world.dir.spawn(&mut world.nh_command(&["call", "api", "create_ticket", &args]), "nh.log")
}

#[test]
fn an_approver_is_told_that_the_guest_has_stopped_waiting() {
    let world = waiting();
    let is_waiting = |id: &str| get(&world, &format!("approvals/{id}"))["guest_waiting"] == true;
    let (mut guest, id) = (start_guest(&world, "Stays"), first_pending(&world));
    assert!(is_waiting(&id));
    assert!(!world.dir.keyhatch(&["approval", "approve", &id]).ok().stderr.contains("stopped waiting"));
    assert!(guest.0.wait().unwrap().success());

    let (guest, id) = (start_guest(&world, "Leaves"), first_pending(&world));
    drop(guest);
    eventually("the guest to count as gone", || (!is_waiting(&id)).then_some(()));
    let said = world.dir.keyhatch(&["approval", "approve", &id]).ok().stderr;
    assert_contains(&said, "stopped waiting, so nothing was sent");
    assert_contains(&said, &format!("keyhatch approval approve {id} --run"));
    assert_eq!(writes(&world), 1);
}

#[test]
fn a_write_that_was_held_when_its_lookup_failed_is_sent_once() {
    let mut setup = with_targets();
    let input = json!({"properties": {"project": {"type": "string"}}});
    setup.add_tool(
        json!({"name": "get_project", "method": "GET", "url": "https://api.test/projects/{project}", "input": input}),
    );
    setup.connector["tools"][1]["routine"] = json!({"checks": [{"tool": "get_project", "at": "/state", "is": "open"}]});
    let world = start_with_targets(setup);
    let file = |title: &str| file_ticket(&world, &world.token, title);
    world.upstream.respond(|_| Reply::new(503, ""));
    let [ran, approved, denied, unanswered] =
        ["Ran", "Approved", "Denied", "Unanswered"].map(|title| pending(file(title)));
    world.upstream.respond(|_| Reply::json(200, json!({"state": "open"})));

    let run = |id: &str| decide(&world, id, "approve", json!({"run": true}));
    run(&ran).ok();
    assert_contains(&file("Ran").refused(403, "approval_denied"), "already sent");
    decide(&world, &denied, "deny", json!({})).ok();
    file("Denied").refused(403, "approval_denied");
    approve(&world, &approved);
    for (title, id) in [("Approved", approved), ("Unanswered", unanswered)] {
        file(title).ok();
        run(&id).refused(409, "conflict");
    }
    assert_eq!(writes(&world), 3);
}

#[test]
fn a_guest_that_returns_after_an_expiry_is_told() {
    let mut setup = gated();
    setup.config["approvals"]["ttl"] = "1s".into();
    let world = setup.start();
    let id = pending(world.write());
    eventually("the expiry", || (listed(&world, "approvals", "state") == ["expired"]).then_some(()));
    assert_contains(&world.write().refused(403, "approval_pending"), &format!("({id}) expired"));
    world.upstream.assert_untouched();
}

#[test]
#[ignore = "needs Python"]
fn the_terminal_offers_to_send_for_a_guest_that_left_and_to_stop_asking() {
    let world = waiting();
    let (_terminal, mut keys) = on_terminal(&world, &["approval", "list", "--follow"]);
    let guest = start_guest(&world, "URGENT");
    see(&world, "Allow api.create_ticket? [y]es once, [n]o, [d]etails, [s]kip:");
    let id = first_pending(&world);
    drop(guest);
    eventually("the guest to count as gone", || {
        (listed(&world, "approvals", "guest_waiting") == [false]).then_some(())
    });
    writeln!(keys, "y").unwrap();
    see(&world, "Send it now?");
    world.upstream.assert_untouched();
    writeln!(keys, "y").unwrap();
    see(&world, &format!("{id}: executed, ok"));

    let mut guest = start_guest(&world, "One");
    see(&world, "for this [c]ommand");
    writeln!(keys, "d").unwrap();
    eventually("the question again", || (world.dir.read("screen").matches("[c]ommand").count() == 2).then_some(()));
    see(&world, r#""title":"One""#);
    writeln!(keys, "c").unwrap();
    assert!(guest.0.wait().unwrap().success() && start_guest(&world, "Two").0.wait().unwrap().success());
    assert_eq!((writes(&world), world.dir.read("screen").matches("Send it now?").count()), (3, 1));
}

#[test]
#[ignore = "needs Python"]
fn a_long_line_is_wrapped_behind_the_margin() {
    let world = gated().start();
    pending(file_ticket(&world, &world.token, &"界 FORGED ".repeat(40)));
    let spawn = r#"import pty, sys; pty.spawn(["sh", "-c", 'stty cols 60; exec "$0" approval list', sys.argv[1]])"#;
    let mut python = world.dir.command(tool("venv/bin/python"), &["-c", spawn, env!("CARGO_BIN_EXE_keyhatch")]);
    let screen = Output::of(&mut python, "").ok().stdout;
    let lines = Vec::from_iter(screen.lines().filter(|line| line.contains("FORGED")));
    let fits = |line: &&str| line.starts_with("  │ ") && line.chars().count() + line.matches('界').count() <= 60;
    assert!(lines.len() > 5 && lines.iter().all(fits), "{screen}");
}

#[test]
#[ignore = "needs Python"]
fn a_runs_terminal_gets_a_bell_and_a_notification_and_a_pipe_gets_neither() {
    let mut world = gated().start();
    world.dir.env.insert("TERM".into(), "xterm-256color".into());
    world.dir.env.remove("KEYHATCH_LOG");
    let script = r#"printf '<'; nh call api create_ticket '{"project": "web", "title": "'$RANDOM'"}' 2>/dev/null
        until [ -e done ]; do sleep 0.05; done; echo '>'"#;
    let words = ["run", "--workspace", "acme", "--", "bash", "-c", script];
    let _terminal = on_terminal(&world, &words);
    see(&world, "\x07");
    world.dir.write("done", "");
    see(&world, "<\x1b]9;Keyhatch: api.create_ticket waits for your approval\x1b\\\x07>");

    let piped = world.dir.keyhatch(&words).ok();
    assert_eq!(listed(&world, "approvals", "state").len(), 2);
    assert!(!(piped.stdout + &piped.stderr).contains(['\x07', '\x1b']));
}
