//! The session that the README shows. `PICTURE=FILE` keeps its picture.

use super::model::{self, Step};
use super::*;

#[test]
#[ignore = "needs Claude Code, gh, Node, Python and tmux"]
fn the_session_in_the_readme_does_what_its_picture_shows() {
    let read = |name: &str| std::fs::read_to_string(repository().join("tests/it/scripts/picture").join(name)).unwrap();
    let (laptop, github) = Laptop::with_claude_and_github();
    let script: Value = read("model.json").parse().unwrap();
    let step = |step: &Value| -> Step { (step["tool"].as_str().unwrap().to_string().leak(), step["input"].clone()) };
    let steps = Vec::from_iter(script["steps"].as_array().unwrap().iter().map(step));
    laptop.servers.upstream.respond(move |seen| match seen.target.split('?').next().unwrap() {
        "/v1/messages" => model::answer_ending_with(seen, &steps, script["last_words"].as_str().unwrap()),
        "/api/claude_code/settings" => Reply::json(200, json!({"uuid": "1", "checksum": "sha256:1", "settings": {}})),
        "/api/claude_code/policy_limits" => Reply::json(200, json!({"restrictions": {}})),
        _ => Reply::json(404, json!({})),
    });
    let screen = laptop.user.shell(&read("session.sh")).ok().stdout;

    let mut draw = laptop.servers.dir.command(tool("venv/bin/python"), &["-c", &read("draw.py")]);
    let picture = Output::of(&mut draw, &screen).ok().stdout;
    if let Some(file) = std::env::var_os("PICTURE") {
        std::fs::write(file, picture).unwrap();
    }

    for shown in ["The form sends nothing.", "acme/web/pull/6", "approval_pending"] {
        assert_contains(&screen, shown);
    }
    assert!(!screen.contains(".tmp") && !screen.contains(KEY) && !screen.contains(GITHUB_TOKEN), "{screen}");
    let mut show = github.dir.command("git", &["-C", "acme/web.git", "show", "send-form:src/login.js"]);
    assert_eq!(Output::of(&mut show, "").ok().stdout, "send(form)\n");
    let asked = laptop.user.shell("keyhatch approval list --all --json").ok().json();
    assert_eq!(asked.as_array().unwrap().len(), 1, "{asked}");
    assert!(!github.has_served("acme/secrets"));
}
