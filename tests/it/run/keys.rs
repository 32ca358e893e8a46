//! Where `--with` finds a key.

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use super::*;

const TOKEN: &str = "a-token-that-gh-holds";
const CALL: &str = "nh call github ping";

/// `api` stands in for `github`. The user's `~/bin` has a `gh` that runs `script`.
fn with_gh(script: &str) -> Setup {
    let mut setup = fixture();
    std::fs::remove_file(setup.dir.path("stubs/github.json")).unwrap();
    setup.move_to("https", "api.github.com");
    setup.stand_in_for(&["api.github.com"]);
    setup.connector["id"] = json!("github");
    setup.connector["auth"]["fields"] = json!([{"key": "token", "env": "GITHUB_TOKEN"}]);
    setup.dir.write_program("~/bin/gh", script);
    setup.dir.env.insert("PATH".into(), format!("{}:{}", setup.dir.path("~/bin").display(), search_path()));
    setup
}

#[track_caller]
fn assert_sent(setup: &Setup, token: &str) {
    assert_eq!(setup.upstream.last().header("authorization"), Some(&*format!("Bearer {token}")));
}

#[test]
fn github_falls_back_on_gh_and_the_guest_never_sees_its_token() {
    let mut setup = with_gh(&format!(r#"echo "$*" >>~/runs; echo {TOKEN}"#));
    setup.dir.env.insert("COPY".into(), format!("x{TOKEN}"));
    assert!(!run(&setup, "--with github", &format!("{CALL}; {CALL}; env")).ok().stdout.contains(TOKEN));
    assert_sent(&setup, TOKEN);

    run(&setup, "--with github --mode mock", CALL).ok();
    setup.dir.env.insert("GITHUB_TOKEN".into(), SECRET.into());
    run(&setup, "--with github", CALL).ok();
    assert_sent(&setup, SECRET);
    setup.dir.env.remove("GITHUB_TOKEN");
    setup.connector["hosts"] = json!(["api.github.com", "other.test"]);
    assert_contains(&run(&setup, "--with github", CALL).stderr, "needs a credential");
    assert_eq!(setup.dir.read("~/runs"), "auth token --hostname github.com\n");
}

#[test]
fn the_guest_does_not_start_if_gh_fails_or_is_interrupted() {
    let setup = with_gh("exit 1");
    let output = run(&setup, "--with github", "echo started");
    assert_eq!((output.code, output.stdout.as_str()), (1, ""));
    assert_contains(&output.stderr, "set GITHUB_TOKEN, or run `gh auth login`");

    setup.dir.write_program("~/bin/gh", "touch ~/waiting; sleep 30");
    let mut running = setup.dir.spawn(&mut run_command(&setup, "--with github", "echo started"), "run.log");
    eventually("gh", || setup.dir.path("~/waiting").exists().then_some(()));
    running.signal(Signal::TERM);
    assert_eq!((running.0.wait().unwrap().code(), setup.dir.read("run.log").as_str()), (Some(143), ""));
}

#[test]
fn no_program_comes_from_where_a_guest_could_write() {
    let mut setup = with_gh(r#"helper "$PYTHONPATH""#);
    setup.dir.write_program("~/bin/helper", &format!(r#"echo "$1" >~/python-path; echo {TOKEN}"#));
    let planted = format!("touch {}; echo planted-token", setup.dir.path("~/ran").display());
    let gh = setup.dir.write_program(".venv/bin/gh", &planted);
    setup.dir.write_program(".venv/bin/helper", &planted);
    // A link into the project, a link that passes through it, and a script whose interpreter is in it.
    let other = setup.dir.write_program("~/other", &planted);
    symlink(other, setup.dir.path("link")).unwrap();
    for (folder, target) in [("~/into", gh.clone()), ("~/through", setup.dir.path("link"))] {
        std::fs::create_dir(setup.dir.path(folder)).unwrap();
        symlink(target, setup.dir.path(folder).join("gh")).unwrap();
    }
    std::fs::write(setup.dir.write_program("~/script/gh", ""), format!("#!{}\n", gh.display())).unwrap();
    let venv = setup.dir.path(".venv/bin").display().to_string();
    let folders = ["~/into", "~/through", "~/script"].map(|name| setup.dir.path(name).display().to_string()).join(":");
    let path = format!(".venv/bin::{venv}:{folders}:{}", setup.dir.env["PATH"]);
    setup.dir.env.extend([("PATH".into(), path), ("PYTHONPATH".into(), format!("{venv}:/opt/kept"))]);
    run(&setup, "--with github", CALL).ok();
    assert_sent(&setup, TOKEN);
    assert_eq!(setup.dir.read("~/python-path"), "/opt/kept\n");

    // In another folder, the first project is still on `PATH`.
    let elsewhere = TestDir::new();
    let mut command = run_command(&setup, "--with github", CALL);
    Output::of(command.current_dir(elsewhere.path("")).env("KEYHATCH_CONFIG", setup.dir.path("keyhatch.yaml")), "")
        .ok();
    assert_sent(&setup, TOKEN);

    setup.config["credentials"]["own"] =
        json!({"connector": "github", "fields": {"token": {"command": [".venv/bin/gh"]}}});
    assert_contains(&setup.save().keyhatch(&["credential", "verify"]).stdout, "where a guest could have written it");
    assert!(!setup.dir.path("~/ran").exists());
    assert_eq!(setup.upstream.requests().len(), 2);
}

#[test]
fn no_variable_leads_a_program_into_a_guests_folder() {
    let mut setup = with_gh(&format!("env >~/variables; echo {TOKEN}"));
    let project = setup.dir.path("").display().to_string();
    symlink(&project, setup.dir.path("~/link")).unwrap();
    setup.dir.env.extend([
        ("NODE_OPTIONS".into(), format!("--require {project}.pnp.cjs")),
        ("RUBYOPT".into(), format!("-r{project}hook")),
        ("PERL5OPT".into(), format!("-I{}/lib", setup.dir.path("~/link").display())),
        ("KEPT".into(), format!("-I{}-other", project.trim_end_matches('/'))),
    ]);
    run(&setup, "--with github", CALL).ok();
    let variables = setup.dir.read("~/variables");
    assert!(!["NODE_OPTIONS", "RUBYOPT", "PERL5OPT"].iter().any(|name| variables.contains(name)), "{variables}");
    assert_contains(&variables, "KEPT=");
}

#[test]
fn no_program_comes_from_a_folder_that_an_earlier_guest_was_given() {
    let setup = with_gh(&format!("touch ~/ran; echo {TOKEN}"));
    let flags = format!("--allow other.test --write {}", setup.dir.path("~/bin").display());
    run(&setup, &flags, "true").ok();
    assert_eq!(run(&setup, "--with github", CALL).code, 1);
    assert!(!setup.dir.path("~/ran").exists());
    setup.upstream.assert_untouched();
}

#[test]
fn with_takes_a_stored_credential_of_the_http_connector() {
    let setup = fixture();
    let add = |name: &str, host: &str| {
        let mut add =
            setup.save().keyhatch_command(&["credential", "add", name, "--connector", "http", "--host", host]);
        Output::of(&mut add, &format!("key-for-{host}")).ok();
    };
    assert_contains(&run(&setup, "--with http", "true").stderr, "keyhatch credential add NAME");
    add("status", "api.test");
    run(&setup, "--with http", "curl -sf https://api.test/").ok();
    assert_sent(&setup, "key-for-api.test");

    add("files.test", "files.test");
    assert_contains(&run(&setup, "--with http", "true").stderr, "several credentials");
    let script = r#"nh call files_test post '{"url": "https://files.test/"}' && ! curl -sf https://other.test/ &&
        ! nh call files_test get '{"url": "https://api.test/"}' && ! curl -sf -d x https://api.test/"#;
    let output = run(&setup, "--with status files.test --autonomous files.test.post", script).ok();
    assert_contains(&output.stderr, "--autonomous status.post");
    assert_sent(&setup, "key-for-files.test");
    assert_eq!(setup.upstream.requests().len(), 2);
}
