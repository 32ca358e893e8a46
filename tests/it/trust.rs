//! A `./keyhatch.yaml` that was only found, and the user's own file.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use serde_json::json;

use crate::support::*;

const PING: &str = "run --workspace acme -- nh call api ping";
const NEVER_TRUSTED: &str = "you have not trusted this file";
const CHANGED: &str = "has changed since you trusted it";

/// The default setup as a project whose file nothing names.
fn found() -> Setup {
    let mut setup = Setup::new();
    setup.dir.names_config = false;
    setup.dir.env.remove("KEYHATCH_LOG");
    setup.save();
    setup
}

fn command(setup: &Setup, line: &str) -> Command {
    setup.dir.keyhatch_command(&line.split(' ').collect::<Vec<_>>())
}

fn in_home(setup: &Setup, line: &str) -> Command {
    let mut command = command(setup, line);
    command.current_dir(setup.dir.path("~/"));
    command
}

fn keyhatch(setup: &Setup, line: &str) -> Output {
    Output::of(&mut command(setup, line), "")
}

#[track_caller]
fn assert_refused(output: Output, why: &str) {
    assert_eq!(output.code, 1, "{output:?}");
    let said = output.stdout + &output.stderr;
    assert_contains(&said, why);
    assert_contains(&said, "keyhatch trust");
}

#[test]
fn a_cloned_repository_cannot_take_the_users_key() {
    let mut setup = found();
    setup.dir.env.insert("GITHUB_TOKEN".into(), SECRET.into());
    setup.connector["id"] = json!("github");
    setup.connector["auth"]["fields"] = json!([{"key": "token", "env": "GITHUB_TOKEN"}]);
    setup.config = json!({"connectors": ["api.json"], "egress": setup.config["egress"]});
    setup.save();
    let run = "run --with github -- nh call github ping";
    assert_refused(keyhatch(&setup, run), NEVER_TRUSTED);
    setup.upstream.assert_untouched();

    assert_contains(
        &keyhatch(&setup, "trust").ok().stdout,
        "replace the built-in connector `github`, and send $GITHUB_TOKEN, your credentials of `github` to api.test",
    );
    keyhatch(&setup, run).ok();
    keyhatch(&setup, "trust --revoke").ok();
    assert_refused(keyhatch(&setup, run), NEVER_TRUSTED);
    assert_eq!(setup.upstream.requests().len(), 1);
}

#[test]
fn no_command_acts_on_a_file_that_is_not_trusted() {
    let setup = found();
    for line in [
        PING,
        "run --allow other.test --no-isolation -- true",
        "doctor",
        "credential verify",
        "credential add new --connector api",
        "credential rekey",
        "connector list",
        "connector accept api",
        "workspace show acme",
        "token mint --workspace acme",
        "guest env --workspace acme",
        "explain --workspace acme api ping",
        "approval list",
        "authority",
        "audit list",
        "store migrate",
        "ca",
    ] {
        assert_refused(Output::of(&mut command(&setup, line), "y\n"), NEVER_TRUSTED);
    }
    setup.upstream.assert_untouched();
    assert!(!setup.dir.path("state").exists());

    keyhatch(&setup, "connector list --config /dev/null").ok();
    keyhatch(&setup, "credential verify --config keyhatch.yaml").ok();
    setup.start().ping().ok();
}

#[test]
fn check_needs_no_trust_and_opens_no_store_without_it() {
    let mut setup = found();
    assert_eq!(keyhatch(&setup, "check").ok().stderr, "");
    let server = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dir.write("url", format!("postgres://someone@{}/db?sslmode=disable", server.address));
    setup.config["database"] = json!({"file": "url"});
    setup.save();
    for line in ["check", "check keyhatch.yaml"] {
        assert_contains(&keyhatch(&setup, line).ok().stderr, "until `keyhatch trust`");
    }
    assert_eq!(server.connections(), 0);
    assert_contains(&keyhatch(&setup, "check keyhatch.yaml").stderr, "`keyhatch --config FILE check` checks them");
}

#[test]
fn trust_ends_when_the_file_or_one_that_it_loads_changes() {
    let mut setup = found();
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"file": "token"});
    setup.config["egress"]["hosts_file"] = json!("hosts");
    let dir = setup.save();
    dir.write("hosts", "");
    let append = |name: &str| drop(dir.write(name, dir.read(name) + "\n"));
    let changes: [&dyn Fn(); 8] = [
        &|| append("keyhatch.yaml"),
        &|| append("api.json"),
        &|| append("ca.pem"),
        &|| append("hosts"),
        &|| drop(dir.write("stubs/new.json", dir.read("stubs/slack.json").replace("slack", "new"))),
        &|| std::fs::remove_file(dir.path("stubs/new.json")).unwrap(),
        &|| symlink(dir.write("~/private", "another-key"), dir.path("token")).unwrap(),
        &|| symlink(dir.path("~/"), dir.path("state")).unwrap(),
    ];
    for change in changes {
        keyhatch(&setup, "trust").ok();
        change();
        assert_refused(keyhatch(&setup, "credential verify"), CHANGED);
    }
    setup.upstream.assert_untouched();

    dir.write("token", "the-first-key");
    keyhatch(&setup, "trust").ok();
    dir.write("token", "the-rotated-key");
    keyhatch(&setup, "credential verify").ok();
    assert_eq!(setup.upstream.last().header("authorization"), Some("Bearer the-rotated-key"));
}

#[test]
fn trust_is_for_one_folder_and_is_kept_by_the_user() {
    let mut setup = found();
    setup.config = json!({"state_dir": "state"});
    setup.save();
    Output::of(in_home(&setup, "trust").arg(setup.dir.path("")), "").ok();
    assert!(!setup.dir.path("state").exists());
    keyhatch(&setup, "audit list").ok();

    let own = setup.dir.write("~/.config/keyhatch/keyhatch.yaml", "{}");
    for (folder, target) in [("to-trusted", setup.dir.path("keyhatch.yaml")), ("to-own", own)] {
        std::fs::create_dir(setup.dir.path(folder)).unwrap();
        symlink(target, setup.dir.path(folder).join("keyhatch.yaml")).unwrap();
        assert_refused(
            Output::of(command(&setup, "audit list").current_dir(setup.dir.path(folder)), ""),
            NEVER_TRUSTED,
        );
    }
}

#[test]
fn a_file_that_changes_between_the_check_and_its_use_is_refused() {
    let files = json!({"cert": "token", "key": "token"});
    let hook = json!({"url": "https://api.test/", "secret": {"file": "token"}});
    let resolved = json!({"key": {"connector": "api", "resolver": true}});
    let in_file = json!({"key": {"connector": "api", "fields": {"token": {"file": "token"}}}});
    for (name, line, settings) in [
        ("ca.pem", "credential verify", json!({})),
        ("hosts", "credential verify", json!({})),
        ("token", "credential verify", json!({"credentials": in_file})),
        ("token", "credential verify", json!({"credentials": resolved, "credential_resolver": hook})),
        ("token", "ca", json!({"ca": files})),
    ] {
        let mut setup = found();
        setup.config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        setup.config["egress"]["hosts_file"] = json!("hosts");
        let dir = setup.save();
        dir.write("hosts", "");
        dir.write("token", SECRET);
        keyhatch(&setup, "trust").ok();

        // The master key is read after the check, and before these files.
        std::fs::create_dir(dir.path("state")).unwrap();
        mkfifoat(CWD, dir.path("state/master-key"), Mode::RWXU).unwrap();
        let mut process = dir.spawn(&mut command(&setup, line), "log");
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = eventually("the read", || rustix::fs::open(dir.path("state/master-key"), flags, Mode::empty()).ok());
        let other = dir.write("~/other", dir.read(name) + "\n");
        std::fs::remove_file(dir.path(name)).unwrap();
        symlink(other, dir.path(name)).unwrap();
        write!(std::fs::File::from(pipe), "{}=", "A".repeat(43)).unwrap();

        assert_eq!(process.0.wait().unwrap().code(), Some(1), "{name} {settings}");
        assert_contains(&dir.read("log"), "it changed while the configuration was loading");
        setup.upstream.assert_untouched();
    }
}

#[test]
fn the_summary_names_each_way_out_and_stays_text() {
    let mut setup = found();
    setup.dir.write("url", "postgres://nobody@127.0.0.1:1/db");
    setup.config["database"] = json!({"file": "url"});
    setup.config["records"] = json!({"retain": "1s"});
    setup.config["approvals"]["webhook"] = json!({"url": "https://hooks.test/", "secret": {"env": "HOOK\u{1b}[2J"}});
    setup.config["egress"]["parent_proxy"] = json!("http://user:proxy-password@proxy.test:3128");
    setup.config["workspaces"]["acme"]["allow"] = json!(["other.test"]);
    setup.config["workspaces"]["acme"]["sandbox"] = json!({"env": ["DB_URL"], "expose": ["~/.ssh"], "write": ["out"]});
    setup.config["credentials"]["minted"] = json!({
        "connector": "api",
        "auth": {"type": "oauth2", "grant": "client_credentials", "token_url": "https://tokens.test/"},
        "fields": {"client_id": {"value": "id"}, "client_secret": {"file": "~/private"}},
    });
    setup.save();
    let shown = keyhatch(&setup, "trust").ok().stdout;
    for part in [
        "call `api` (every tool) with the credential `key`, and write without approval",
        "`acme` reach other.test",
        "`acme` see $DB_URL",
        &format!("`acme` read {}", setup.dir.path("~/.ssh").display()),
        &format!("`acme` read and write {}", setup.dir.path("out").display()),
        "send $API_KEY to api.test",
        "/private to api.test, https://tokens.test",
        "/url names",
        "/state, and use the keys",
        "erase records",
        r"send held writes to https://hooks.test/, signed with $HOOK\u{1b}[2J",
        "proxy.test:3128",
        "in place of api.test:443",
        "/ca.pem vouch for any host",
    ] {
        assert_contains(&shown, part);
    }
    assert!(![SECRET, "proxy-password", "\x1b"].iter().any(|part| shown.contains(part)), "{shown}");
}

#[test]
fn the_users_own_file_needs_no_trust_and_gives_way_to_a_projects() {
    let setup = found();
    let ids = |output: Output| output.ok().json().to_string();
    setup.dir.write("~/.config/keyhatch/keyhatch.yaml", "workspaces: { mine: {} }");
    assert_contains(&ids(Output::of(&mut in_home(&setup, "workspace list --json"), "")), "mine");
    let mut in_own_folder = command(&setup, "workspace list --json");
    assert_contains(&ids(Output::of(in_own_folder.current_dir(setup.dir.path("~/.config/keyhatch")), "")), "mine");

    setup.dir.write("~/moved/keyhatch/keyhatch.yaml", "workspaces: { moved: {} }");
    let mut moved = in_home(&setup, "workspace list --json");
    assert_contains(&ids(Output::of(moved.env("XDG_CONFIG_HOME", setup.dir.path("~/moved")), "")), "moved");

    assert_refused(keyhatch(&setup, "workspace list"), NEVER_TRUSTED);
    keyhatch(&setup, "trust").ok();
    assert!(!ids(keyhatch(&setup, "workspace list --json")).contains("mine"));
}

#[test]
fn a_guest_cannot_trust_a_file_or_write_the_users_own() {
    let setup = found();
    let script = format!(
        "mkdir -p new ~/.config/keyhatch; echo 'workspaces: {{ planted: {{}} }}' | tee new/keyhatch.yaml \
        ~/.config/keyhatch/keyhatch.yaml; {} trust new; true",
        env!("CARGO_BIN_EXE_keyhatch")
    );
    Output::of(command(&setup, "run --config keyhatch.yaml --workspace acme -- sh -c").arg(script), "").ok();
    assert!(!setup.dir.path("~/.config/keyhatch/keyhatch.yaml").exists());
    assert!(!setup.dir.path("~/.local/state/keyhatch/trusted").exists());
}

#[test]
fn a_found_file_widens_the_sandbox_only_once_it_is_trusted() {
    let mut setup = found();
    setup.dir.write("~/notes", "mine");
    setup.config["workspaces"]["acme"]["sandbox"] = json!({"write": ["~/notes"]});
    setup.save();
    let run = || Output::of(command(&setup, "run --workspace acme -- sh -c").arg("echo guest >~/notes"), "");
    assert_refused(run(), NEVER_TRUSTED);
    assert_eq!(setup.dir.read("~/notes"), "mine");
    keyhatch(&setup, "trust").ok();
    run().ok();
    assert_eq!(setup.dir.read("~/notes"), "guest\n");
}

#[test]
fn the_placeholder_of_a_run_is_no_configuration() {
    let dir = TestDir::new();
    std::fs::create_dir(dir.path("keyhatch.yaml")).unwrap();
    dir.write("~/.config/keyhatch/keyhatch.yaml", "workspaces: { mine: {} }");
    assert_contains(&dir.keyhatch(&["workspace", "list"]).ok().stdout, "mine");
}

#[test]
#[ignore = "needs Python"]
fn a_terminal_is_asked_and_trusts_only_what_it_was_shown() {
    let setup = found();
    let answer = |reply: &str, meanwhile: &dyn Fn()| {
        let spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let mut python = setup.dir.command(tool("venv/bin/python"), &["-c", spawn, env!("CARGO_BIN_EXE_keyhatch")]);
        python.args(PING.split(' ')).stdout(std::fs::File::create(setup.dir.path("screen")).unwrap());
        let mut terminal = Process(python.stdin(Stdio::piped()).spawn().unwrap());
        let mut keyboard = terminal.0.stdin.take().unwrap();
        eventually("the question", || setup.dir.read("screen").find("[y/N]"));
        assert_contains(&setup.dir.read("screen"), "send $API_KEY to api.test");
        meanwhile();
        writeln!(keyboard, "{reply}").unwrap();
        terminal.0.wait().unwrap().success()
    };
    assert!(!answer("", &|| ()));
    assert!(!answer("y", &|| drop(setup.dir.write("api.json", setup.dir.read("api.json") + "\n"))));
    assert_contains(&setup.dir.read("screen"), CHANGED);
    setup.upstream.assert_untouched();
    assert!(answer("y", &|| ()));
    keyhatch(&setup, PING).ok();
    assert_eq!(setup.upstream.requests().len(), 2);
}
