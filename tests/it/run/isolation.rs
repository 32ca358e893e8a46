use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use rustix::process::Signal;

use super::*;

#[test]
fn the_gateway_is_all_that_the_network_holds() {
    let setup = fixture();
    let canary = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dns.set("canary.test", &["127.0.0.1"], 60);
    let script = format!(
        "tail -n +3 /proc/net/dev | cut -d: -f1 | tr -d ' ' | paste -s; tail -n +2 /proc/net/route | wc -l
        curl -s --noproxy '*' http://{}/; echo $?
        curl -s --noproxy '*' http://canary.test/; echo $?
        curl -s --noproxy '*' -H 'Host: canary.test' -o /dev/null -w '%{{http_code}}\\n' http://api.test/
        curl -s --noproxy '*' --resolve other.test:443:127.0.0.1 https://other.test/; echo $?
        curl -s --noproxy '*' https://api.test/ping",
        canary.address
    );
    let output = run(&setup, "--with api", &script).ok();
    let (devices, rest) = output.stdout.split_once('\n').unwrap();
    // Some kernels put idle tunnel devices into every namespace; with no route, they lead nowhere.
    assert!(devices.starts_with("lo") && !devices.contains("eth"), "{devices}");
    assert_eq!(rest, "0\n7\n6\n403\n35\n{\"ok\":true}");
    canary.assert_untouched();
    assert_eq!((setup.upstream.requests().len(), setup.dns.asked().len()), (1, 0));
    assert_contains(&output.stderr, "--allow canary.test");
}

#[test]
fn no_variable_holds_a_secret() {
    let mut setup = fixture().with_built_ins();
    setup.dir.write("token", "the-key-in-a-file\n");
    setup.config["credentials"]["filed"] = json!({"connector": "github", "fields": {"token": {"file": "token"}}});
    let planted = [
        ("COPY", format!("https://user:{SECRET}@api.test")),
        ("ENCODED", base64::Engine::encode(&base64::engine::general_purpose::STANDARD, SECRET)),
        ("FILED", "the-key-in-a-file".into()),
        ("OPENAI_API_KEY", "a-key-of-no-granted-connector".into()),
        ("VAULT_TOKEN", "a-vault-token".into()),
    ];
    setup.dir.env.extend(planted.iter().map(|(name, value)| (name.to_string(), value.clone())));
    setup.dir.env.insert("HARMLESS".into(), "kept".into());
    let seen = run(&setup, "--with api", "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'").stdout;
    for secret in planted.iter().map(|(_, value)| value.as_str()).chain([SECRET, SIGNING_KEY, ADMIN_TOKEN]) {
        assert!(!seen.contains(secret), "{secret}");
    }
    for line in [
        "HARMLESS=kept",
        "API_KEY=keyhatch-stand-in",
        "NH_PROMPT=You can act",
        "https_proxy=http://",
        "HTTPS_PROXY=http://",
    ] {
        assert_contains(&seen, line);
    }
}

#[test]
#[ignore = "needs util-linux"]
fn secret_files_and_sockets_are_out_of_sight_and_stay_so() {
    let mut setup = fixture().with_built_ins();
    // These stay hidden even from a guest that is given the whole home.
    setup.dir.env.insert("HOME".into(), setup.dir.path("").display().to_string());
    setup.config["credentials"]["filed"] = json!({"connector": "github", "fields": {"token": {"file": "token"}}});
    let files = [
        "token",
        ".ssh/id",
        ".config/gh/hosts.yml",
        ".aws/credentials",
        ".npmrc",
        ".git-credentials",
        "state/note",
        "mine/a",
    ];
    files
        .iter()
        .chain(&[".ssh/known_hosts", "work", ".netrc"])
        .for_each(|name| drop(setup.dir.write(name, format!("<{name}>"))));
    let agent = UnixListener::bind(setup.dir.path("agent.sock")).unwrap();
    agent.set_nonblocking(true).unwrap();
    let script = format!(
        "look() {{ cat {} keyhatch.yaml api.json state/* /proc/1/root$PWD/token .ssh/known_hosts work .netrc; }}
        export -f look; look; umount token state; look; unshare -Um --propagation unchanged --keep-caps bash -c 'umount token state; look'
        curl -s --max-time 1 --unix-socket agent.sock --noproxy '*' http://localhost/; echo written > work",
        files.join(" ")
    );
    let output =
        run(&setup, "--with api --write . --hide mine --expose .ssh/known_hosts --expose .netrc", &script).ok();
    assert_eq!(output.stdout, "<.ssh/known_hosts><work><.netrc>".repeat(3));
    assert!(agent.accept().is_err());
    assert_eq!(setup.dir.read("work"), "written\n");
    assert_contains(&run(&setup, "--with api --write . --expose state", "true").stderr, "cannot be exposed");
}

#[test]
fn it_works_for_an_ordinary_user() {
    let mut setup = fixture();
    setup.config["state_dir"] = "own/state".into();
    for program in [env!("CARGO_BIN_EXE_keyhatch"), env!("CARGO_BIN_EXE_nh")].map(std::path::Path::new) {
        std::fs::copy(program, setup.dir.path(program.file_name().unwrap().to_str().unwrap())).unwrap();
    }
    let script = "id -u; grep CapEff /proc/self/status; ls own/state; nh call api ping";
    let mut command =
        setup.save().command(setup.dir.path("keyhatch"), &["run", "--with", "api", "--", "sh", "-c", script]);
    let mut user = rustix::process::getuid().as_raw();
    if user == 0 {
        user = 65534;
        std::os::unix::fs::chown(setup.dir.path(""), Some(user), Some(user)).unwrap();
        command.uid(user).gid(user);
    }
    assert_eq!(Output::of(&mut command, "").ok().stdout, format!("{user}\nCapEff:\t0000000000000000\n{{\"ok\":true}}"));
}

#[test]
fn input_signals_and_the_exit_status_pass_through() {
    let setup = fixture();
    setup.save();
    for flags in ["--with api", "--with api --no-isolation"] {
        let output = Output::of(&mut run_command(&setup, flags, "cat; exit 7"), "typed");
        assert_eq!((output.code, output.stdout.as_str(), output.stderr.as_str()), (7, "typed", "keyhatch: 0 calls\n"));
        assert_eq!(run(&setup, flags, "kill -KILL $$").code, 137);
        let script = "trap 'exit 42' TERM; echo ready; while sleep 0.05; do :; done";
        let mut running = setup.dir.spawn(&mut run_command(&setup, flags, script), "run.log");
        eventually("the command", || setup.dir.read("run.log").contains("ready").then_some(()));
        running.signal(Signal::TERM);
        assert_eq!(running.0.wait().unwrap().code(), Some(42));
    }
    assert_eq!(setup.dir.keyhatch(&["run", "--with", "api", "--", "no-such-program"]).code, 127);
}

#[test]
#[ignore = "needs Python"]
fn a_terminal_works_and_cannot_be_typed_into() {
    let setup = fixture();
    let mut driver = setup.save().command(tool("venv/bin/python"), &[]);
    driver.arg(repository().join("tests/it/scripts/terminal.py")).arg(env!("CARGO_BIN_EXE_keyhatch"));
    let expected =
        json!({"is_terminal": true, "interrupts": 1, "typing": "EPERM", "other_terminals": [], "taken_back": true});
    assert_eq!(Output::of(&mut driver, "").ok().json(), expected);
}

#[test]
#[ignore = "needs util-linux"]
fn nothing_outlives_the_command_or_the_gateway() {
    let setup = fixture();
    let is_free = || std::fs::File::open(setup.dir.path("lock")).unwrap().try_lock().is_ok().then_some(());
    run(&setup, "--with api", "exec 9>lock; flock 9; setsid sleep 300 >/dev/null 2>&1 &").ok();
    assert!(is_free().is_some());
    let script = "exec 9>lock; flock 9; echo ready; sleep 300";
    let running = setup.dir.spawn(&mut run_command(&setup, "--with api", script), "run.log");
    eventually("the command", || setup.dir.read("run.log").contains("ready").then_some(()));
    running.signal(Signal::KILL);
    eventually("the sandbox to end", is_free);
}

#[test]
#[ignore = "needs util-linux"]
fn without_namespaces_it_refuses_and_says_why() {
    let setup = fixture();
    let script = |flags: &str| {
        let run = format!("{} run --with api {flags} -- nh call api ping", env!("CARGO_BIN_EXE_keyhatch"));
        let limited = format!("echo 0 >/proc/sys/user/max_user_namespaces && {run}");
        Output::of(&mut setup.save().command("unshare", &["--map-root-user", "sh", "-c", &limited]), "")
    };
    let refused = script("");
    assert_eq!(refused.code, 1);
    assert_contains(&refused.stderr, "does not allow user namespaces");
    assert_contains(&refused.stderr, "--no-isolation");
    setup.upstream.assert_untouched();
    assert_eq!(script("--no-isolation").ok().stdout, "{\"ok\":true}");
}
