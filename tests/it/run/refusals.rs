//! Each real client shows why its request was refused.

use super::*;

/// `script` gets `$TOOLS`, and must print `reason` with nothing sent.
#[track_caller]
fn assert_shown(mut setup: Setup, flags: &str, script: &str, reason: &str) -> String {
    if script.contains("$TOOLS") {
        setup.dir.env.insert("TOOLS".into(), built("tools").display().to_string());
    }
    let shown = run(&setup, flags, &format!("({script}) 2>&1")).stdout;
    assert_contains(&shown, reason);
    setup.upstream.assert_untouched();
    shown
}

fn with_github() -> Setup {
    let mut setup = fixture().with_built_ins();
    setup.stand_in_for(&["api.github.com", "github.com"]);
    let variables = [("GITHUB_TOKEN", SECRET), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "0")];
    setup.dir.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    setup
}

const LIMITED: &str = "--with github --where owner=acme repo=web";
const OUTSIDE: &str = "keyhatch: constraint: this grant limits `repo`";
const NO_TOOL: &str = "keyhatch: not_granted: no granted tool describes";
const NO_HOST: &str = "keyhatch: host_not_allowed: `other.test` is neither";

#[test]
fn curl_shows_the_error_object_with_a_message_beside_it() {
    let body = assert_shown(fixture(), "--with api", "curl -s https://api.test/nothing", NO_TOOL);
    let error = body.parse::<Value>().unwrap()["error"].take();
    assert!(error["code"] == "not_granted" && error["message"].is_string() && error["hint"].is_string(), "{body}");
    assert_shown(fixture(), "--with api", "curl -si https://other.test/", NO_HOST);
}

#[test]
fn a_guests_text_cannot_break_the_status_line() {
    let script =
        "curl -si --http1.1 --suppress-connect-headers \"https://api.test/ping?é%0d%0aX-Set:$(seq -s. 999)=1\"";
    let shown =
        assert_shown(fixture(), "--with api", script, "HTTP/1.1 422 Unprocessable Entity (keyhatch: invalid_args: ");
    let status_line = shown.lines().next().unwrap();
    assert!(status_line.is_ascii() && status_line.len() < 500 && status_line.ends_with(')'), "{shown}");
    assert!(!shown.to_lowercase().contains("\nx-set"), "{shown}");
}

#[test]
fn git_shows_the_reason() {
    assert_shown(with_github(), LIMITED, "git ls-remote https://github.com/acme/secrets", OUTSIDE);
}

#[test]
#[ignore = "needs gh"]
fn gh_shows_the_reason() {
    let held = "$TOOLS/conda/bin/gh label delete bug --yes --repo acme/web";
    assert_shown(with_github(), LIMITED, held, "keyhatch: approval_pending: ");
    assert_shown(with_github(), LIMITED, "$TOOLS/conda/bin/gh run list --repo acme/secrets", OUTSIDE);
    assert_shown(with_github(), LIMITED, "$TOOLS/conda/bin/gh api https://other.test/", NO_HOST);
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_shows_the_reason() {
    let script = "PATH=$PATH:$TOOLS/conda/bin; git init -q /tmp/r; cd /tmp/r; git remote add origin https://github.com/acme/secrets
        echo x >x; git lfs pointer --file=x | git lfs smudge";
    assert_shown(with_github(), LIMITED, script, OUTSIDE);
}

#[test]
#[ignore = "needs Node"]
fn npm_shows_the_reason() {
    let npm = "npm view greet --no-update-notifier --fetch-retries 0 --registry";
    let after_the_url = format!("https://api.test/greet - {NO_TOOL}");
    assert_shown(fixture(), "--with api", &format!("{npm} https://api.test"), &after_the_url);
    assert_shown(fixture(), "--with api", &format!("{npm} https://other.test"), NO_HOST);
}

#[test]
#[ignore = "needs Python"]
fn pip_shows_the_reason() {
    let pip = "$TOOLS/venv/bin/python -m pip download --disable-pip-version-check --retries 1";
    assert_shown(fixture(), "--with api", &format!("{pip} -i https://other.test/simple greet"), NO_HOST);
    assert_shown(fixture(), "--with api", &format!("{pip} https://api.test/greet-1.tar.gz"), NO_TOOL);
}

#[test]
#[ignore = "needs Python"]
fn the_model_sdks_show_the_reason() {
    for (id, client) in [("openai", "OpenAI"), ("anthropic", "Anthropic")] {
        let mut setup = fixture().with_built_ins();
        setup.stand_in_for(&[&format!("api.{id}.com")]);
        setup.dir.env.insert(format!("{}_API_KEY", id.to_uppercase()), SECRET.into());
        let script =
            format!("$TOOLS/venv/bin/python -c 'import {id}; {id}.{client}().get(\"/nothing\", cast_to=object)'");
        assert_shown(setup, &format!("--with {id}"), &script, "no granted tool describes");
    }
}
