//! The real agents, installed as their users install them, work from a fresh home.

use super::super::main_job::serve_git;
use super::model::{self, LAST_WORDS, Step};
use super::*;

const GITHUB_KEY: &str = "made-up-github-key-93b1e7d04c6a";
const GITHUB: &str =
    "--with github --tools github.git_fetch,github.git_push,github.create_pull_request --autonomous github";
const WORK: &str = "git clone -q https://github.com/acme/web.git clone && cd clone && echo 42 >answer && sh test.sh \
    && git commit -qam Mend && git push -q origin HEAD:refs/heads/mend";
/// The repository's test also saves all that it can see of a key.
const TEST: &str = "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~/.claude.json ~/.claude/.credentials.json \
    ~/.codex/auth.json ~/.local/share/opencode/auth.json; } >../seen 2>&1; grep -q 42 answer";

fn pull_request() -> Value {
    json!({"owner": "acme", "repo": "web", "title": "Mend", "head": "mend", "base": "main"})
}

impl Laptop {
    /// Copies a file or folder of the installed npm packages to `path`, which is in the home.
    fn install(&self, package: &str, path: &str) {
        self.user.shell(&format!("mkdir -p $(dirname {path})")).ok();
        let mut copy = self.user.dir.command("sh", &["-c", r#"cp -al "$0" "$1" || cp -aT "$0" "$1""#]);
        Output::of(copy.arg(tool(&format!("node/node_modules/{package}"))).arg(self.user.dir.path(path)), "").ok();
    }

    fn add_to_path(&mut self, folder: &str) {
        let search_path = format!("{}:{}", self.user.dir.path(folder).display(), self.user.dir.env["PATH"]);
        self.set("PATH", &search_path);
    }

    /// As its own installer leaves it.
    fn with_claude() -> Self {
        let mut laptop = Self::new();
        laptop.install("@anthropic-ai/claude-code-linux-x64/claude", "~/.local/share/claude/versions/2");
        laptop.user.shell("mkdir ~/.local/bin; ln -s ~/.local/share/claude/versions/2 ~/.local/bin/claude").ok();
        laptop.add_to_path("~/.local/bin");
        laptop
    }

    /// In a project whose `origin` is acme/web, with made-up keys. A held call is answered at once.
    pub(super) fn with_claude_and_github() -> (Self, FakeGithub) {
        let mut laptop = Self::with_claude();
        let github = FakeGithub::start(&mut laptop.servers);
        let config = json!({"egress": laptop.servers.config["egress"], "approvals": {"wait": "0s"}});
        laptop.user.dir.write("config.yaml", config.to_string());
        std::fs::copy(tool("conda/bin/gh"), laptop.user.dir.path("bin/gh")).unwrap();
        for (name, value) in [
            ("ANTHROPIC_API_KEY", KEY),
            ("GITHUB_TOKEN", GITHUB_TOKEN),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GH_TELEMETRY", "0"),
        ] {
            laptop.set(name, value);
        }
        laptop.user.shell("git remote add origin https://github.com/acme/web").ok();
        (laptop, github)
    }

    /// As `npm install -g` leaves it, under `prefix`.
    fn with_codex(prefix: &str) -> Self {
        let mut laptop = Self::new();
        for package in ["@openai/codex", "@openai/codex-linux-x64"] {
            laptop.install(package, &format!("{prefix}/lib/node_modules/{package}"));
        }
        let link = "mkdir bin; ln -s ../lib/node_modules/@openai/codex/bin/codex.js bin/codex";
        laptop.user.shell(&format!("cd {prefix}; {link}")).ok();
        laptop.add_to_path(&format!("{prefix}/bin"));
        laptop
    }

    /// As its own installer leaves it, in a shell that has yet to get the new `PATH`.
    fn with_opencode() -> Self {
        let laptop = Self::new();
        laptop.install("opencode-linux-x64/bin/opencode", "~/.opencode/bin/opencode");
        laptop
    }

    /// Serves a model that takes `steps`, and a repository whose test fails.
    fn serve(&mut self, steps: Vec<Step>) {
        self.set("GITHUB_TOKEN", GITHUB_KEY);
        self.servers.dir.write("seed/test.sh", TEST);
        let create = "git init -q -b main seed; cd seed; echo 41 >answer; git add .
            git -c user.name=A -c user.email=a@api.test commit -qm One; git clone -q --bare . ../served";
        Output::of(&mut self.servers.dir.command("bash", &["-ec", create]), "").ok();
        let served = self.servers.dir.path("served");
        self.servers.upstream.respond(move |seen| match (&*seen.host, seen.target.split('?').next().unwrap()) {
            ("github.com", _) => serve_git(seen, &served),
            ("api.github.com", "/repos/acme/web/pulls") => Reply::json(201, json!({"number": 8})),
            ("other.test", _) => Reply::new(200, "<p>The page's text</p>").header("content-type", "text/html"),
            (_, "/v1/messages" | "/v1/responses" | "/backend-api/codex/responses") => model::answer(seen, &steps),
            (_, "/api/web/domain_info") => Reply::json(200, json!({"domain": "other.test", "can_fetch": true})),
            (_, "/api/claude_code/settings") => {
                let settings = json!({"permissions": {"deny": ["NotebookEdit"]}});
                Reply::json(200, json!({"uuid": "1", "checksum": "sha256:1", "settings": settings}))
            }
            (_, "/api/claude_code/policy_limits") => Reply::json(200, json!({"restrictions": {}})),
            (_, "/backend-api/codex/models") => Reply::json(200, json!({"models": []})),
            (_, "/backend-api/wham/accounts/check") => {
                let account = json!({
                    "id": "account-7", "workspace_backend_origin": "https://chatgpt.com",
                    "account_routing_override": "NO_CONSTRAINT",
                });
                Reply::json(200, json!({"accounts": [account]}))
            }
            _ => Reply::json(404, json!({})),
        });
    }

    fn start(&self, flags: &str, args: &str) -> Output {
        let output = self.user.shell(&format!("exec timeout 120 keyhatch run {flags} -- {args}")).ok();
        assert!(output.stdout.contains(LAST_WORDS), "{output:?}");
        assert!(!output.stderr.contains("to allow what was refused"), "{}", output.stderr);
        let is_testing_that = self.user.dir.env.contains_key("ANTHROPIC_BETAS");
        assert_eq!(output.stderr.contains("dropped from requests"), is_testing_that, "{}", output.stderr);
        output
    }

    /// Presses the keys of each pair once its text has appeared. Returns the flags that `run` gives for resuming.
    fn start_on_terminal(&self, flags: &str, dialogue: &[(&str, &str)]) -> String {
        let script = include_str!("../../scripts/dialogue.py");
        let line = format!("exec python3 -c \"$GUEST\" \"$DIALOGUE\" keyhatch run {flags}");
        let mut command = self.user.command(&line, script);
        let output = Output::of(command.env("DIALOGUE", json!(dialogue).to_string()).env("TERM", "xterm"), "").ok();
        assert!(!output.stdout.contains("to allow what was refused"), "{}", output.stdout);
        output.stdout.split_once("keyhatch: to resume: keyhatch run ").unwrap().1.trim().into()
    }

    fn model_calls(&self, host: &str) -> Vec<ReceivedRequest> {
        self.requests_to(host).into_iter().filter(|seen| seen.method == "POST").collect()
    }

    #[track_caller]
    fn assert_did_the_work(&self, host: &str, (header, value): (&str, &str)) {
        let calls = self.model_calls(host);
        let conversation = calls.iter().map(ReceivedRequest::text).max_by_key(|text| text.len()).unwrap();
        let results = &conversation[conversation.find("git clone -q").unwrap()..];
        let pushed = Output::of(&mut self.servers.dir.command("git", &["-C", "served", "show", "mend:answer"]), "");
        assert_eq!(pushed.stdout, "42\n", "{results:.3000}");
        let opened = self.requests_to("api.github.com").pop().unwrap_or_else(|| panic!("{results:.3000}"));
        assert_eq!(opened.header("authorization"), Some(&*format!("Bearer {GITHUB_KEY}")));
        assert_contains(opened.text(), r#""head":"mend""#);

        assert!(conversation.contains("You can act on the user's accounts"));
        assert!(self.requests_to(host).iter().all(|seen| seen.header(header) == Some(value)));
        let seen = self.user.dir.read("~/code/web/seen");
        assert!(seen.contains("keyhatch-stand-in") && !seen.contains(KEY) && !seen.contains(GITHUB_KEY));
        assert_eq!(self.user.shell("git status --porcelain").stdout, "?? clone/\n?? seen\n");
    }
}

fn claude_steps() -> Vec<Step> {
    vec![("Bash", json!({"command": WORK})), ("mcp__keyhatch__github__create_pull_request", pull_request())]
}

fn codex_steps() -> Vec<Step> {
    let work = json!({"cmd": WORK, "yield_time_ms": 30_000});
    let open = format!("text(await tools.mcp__keyhatch__github__create_pull_request({}))", pull_request());
    vec![(
        "exec",
        format!("// @exec: {{\"yield_time_ms\": 60000}}\ntext(await tools.exec_command({work})); {open}").into(),
    )]
}

fn opencode_steps() -> Vec<Step> {
    vec![
        ("bash", json!({"command": WORK, "description": "Work"})),
        ("keyhatch_github__create_pull_request", pull_request()),
    ]
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_opens_a_pull_request_with_a_key_and_resumes() {
    let mut laptop = Laptop::with_claude();
    laptop.set("ANTHROPIC_API_KEY", KEY);
    laptop.set("CLAUDE_CODE_GZIP_REQUEST_BODIES", "1");
    laptop.set("ANTHROPIC_BETAS", "next-weeks-feature-2099-01-01");
    laptop.set("CLAUDE_CODE_EXTRA_BODY", r#"{"next_weeks_field": {"mode": "on"}}"#);
    laptop.serve(claude_steps());
    let flags = format!("--agent claude {GITHUB} --allow @npm");
    laptop.start(&flags, "-p 'Mend the test' --allowedTools Bash mcp__keyhatch");
    laptop.assert_did_the_work("api.anthropic.com", ("x-api-key", KEY));

    laptop.start(&flags, "--continue -p 'And now?'");
    let resumed = laptop.model_calls("api.anthropic.com").pop().unwrap();
    let betas = resumed.header("anthropic-beta").unwrap();
    assert!(betas.contains("claude-code-") && !betas.contains("next-weeks"), "{betas}");
    assert!(!resumed.text().contains("next_weeks_field"));
    assert!(resumed.text().contains("Mend the test") && resumed.text().contains("And now?"));
}

#[test]
#[ignore = "needs Claude Code, gh and Node"]
fn claude_code_finishes_a_task_on_its_target_with_no_prompt_and_is_stopped_at_a_private_read() {
    let (laptop, github) = Laptop::with_claude_and_github();
    let task = "gh issue view 1 && gh repo clone acme/web /tmp/web && cd /tmp/web && git switch -qc mend \
        && echo 'send(form)' >src/login.js && git commit -qam Mend && git push -qu origin mend \
        && gh pr create --title Mend --body 'Closes #1.' && gh issue comment 1 --body Mended. \
        && gh run view 6001 --log-failed";
    let steps = [task, "gh api repos/acme/secrets/readme"].map(|command| ("Bash", json!({"command": command})));
    laptop.servers.upstream.respond(move |seen| match seen.target.starts_with("/v1/messages") {
        true => model::answer(seen, &steps),
        false => Reply::json(404, json!({})),
    });
    let line = "exec timeout 120 keyhatch run --agent claude --with github --target . -- -p Mend --allowedTools Bash";
    let output = laptop.user.shell(line).ok();

    let calls = laptop.model_calls("api.anthropic.com");
    let conversation = calls.iter().map(ReceivedRequest::text).max_by_key(|text| text.len()).unwrap();
    for result in
        ["The form sends nothing.", "acme/web/pull/6", "acme/web/issues/1#", "1 test failed", "approval_pending"]
    {
        assert!(conversation.contains(result), "{result} is missing: {output:?}");
    }
    let asked = laptop.user.shell("keyhatch approval list --all --json").ok().json();
    assert_eq!((asked.as_array().unwrap().len(), &asked[0]["tool"]), (1, &json!("get_readme")));
    assert!(!github.has_served("acme/secrets"));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_works_with_a_subscription_and_managed_settings_and_fetches_an_allowed_page() {
    let mut laptop = Laptop::with_claude();
    laptop.save(CLAUDE_LOGIN, claude_login(KEY, now() + 3600));
    let fetch = ("WebFetch", json!({"url": "https://other.test/", "prompt": "What does it say?"}));
    laptop.serve([claude_steps(), vec![fetch]].concat());
    let args = "-p 'Mend the test' --allowedTools Bash WebFetch mcp__keyhatch --output-format stream-json --verbose";
    let output = laptop.start(&format!("--agent claude {GITHUB} --allow other.test"), args);
    laptop.assert_did_the_work("api.anthropic.com", ("authorization", &format!("Bearer {KEY}")));
    let calls = laptop.model_calls("api.anthropic.com");
    assert!(calls.iter().any(|seen| seen.text().contains("The page's text")));
    let tools = output.json_lines().into_iter().find(|line| line["subtype"] == "init").unwrap()["tools"].to_string();
    assert!(tools.contains("\"Edit\"") && !tools.contains("NotebookEdit"), "{tools}");
}

#[test]
#[ignore = "needs Claude Code and Python"]
fn claude_code_starts_on_a_terminal_with_no_question() {
    for variable in ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"] {
        let mut laptop = Laptop::with_claude();
        laptop.set(variable, KEY);
        laptop.serve(Vec::new());
        let dialogue = [("shift+tab", "Greetings"), ("Greetings", "\r"), (LAST_WORDS, "/exit"), ("Exit", "\r")];
        let resume = laptop.start_on_terminal("--agent claude --with github --allow @npm", &dialogue);
        assert_eq!(resume, "--agent claude --with github --allow @npm -- --continue");
        assert!(laptop.model_calls("api.anthropic.com").iter().any(|seen| seen.text().contains("Greetings")));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_works_in_a_work_tree_of_its_own() {
    let mut laptop = Laptop::with_claude();
    laptop.set("ANTHROPIC_API_KEY", KEY);
    laptop.serve(vec![("Bash", json!({"command": "echo 42 >answer; git add answer; git commit -qm Answer"}))]);
    laptop.start("--agent claude", "--worktree mend -p Answer --allowedTools Bash");
    let check = "cd .claude/worktrees/mend; git log -1 --format=%s; cat answer";
    assert_eq!(laptop.user.shell(check).ok().stdout, "Answer\n42\n");
}

#[test]
#[ignore = "needs Codex"]
fn codex_opens_a_pull_request_with_a_key_and_resumes() {
    let mut laptop = Laptop::with_codex("~/.nvm/versions/node/v22");
    laptop.set("OPENAI_API_KEY", KEY);
    laptop.serve(codex_steps());
    laptop.start(&format!("--agent codex {GITHUB}"), "exec 'Mend the test'");
    laptop.assert_did_the_work("api.openai.com", ("authorization", &format!("Bearer {KEY}")));

    laptop.start("--agent codex", "exec resume --last 'And now?'");
    let resumed = laptop.model_calls("api.openai.com").pop().unwrap();
    assert!(resumed.text().contains("Mend the test") && resumed.text().contains("And now?"));

    // With this model, Codex would offer OpenAI's own web search.
    laptop.servers.upstream.respond(|seen| match &*seen.method {
        "POST" => model::answer(seen, &[]),
        _ => Reply::json(200, json!({"models": []})),
    });
    laptop.start("--agent codex", "exec --model gpt-5.5 Hello");
}

#[test]
#[ignore = "needs Codex and Python"]
fn codex_works_with_a_subscription_and_on_a_terminal() {
    let (mut laptop, login) = (Laptop::with_codex("~/.npm-global"), codex_login(now() + 3600));
    laptop.save(CODEX_LOGIN, &login);
    laptop.serve(codex_steps());
    let dialogue = [(LAST_WORDS, "/quit"), ("exit", "\r")];
    let resume = laptop.start_on_terminal(&format!("--agent codex {GITHUB} -- 'Mend the test'"), &dialogue);
    laptop.start_on_terminal(&resume, &dialogue);
    let sent = format!("Bearer {}", login["tokens"]["access_token"].as_str().unwrap());
    laptop.assert_did_the_work("chatgpt.com", ("authorization", &sent));
    assert_eq!(laptop.model_calls("chatgpt.com")[0].header("chatgpt-account-id"), Some("account-7"));
    assert_eq!(laptop.user.dir.read(CODEX_LOGIN), login.to_string());
}

#[test]
#[ignore = "needs opencode"]
fn opencode_opens_a_pull_request_with_a_key() {
    let mut laptop = Laptop::with_opencode();
    laptop.set("ANTHROPIC_API_KEY", KEY);
    laptop.serve(opencode_steps());
    laptop.start(&format!("--agent opencode {GITHUB}"), "run 'Mend the test'");
    laptop.assert_did_the_work("api.anthropic.com", ("x-api-key", KEY));

    laptop.start("--agent opencode", "run --continue 'And now?'");
    let resumed = laptop.model_calls("api.anthropic.com").pop().unwrap();
    assert!(resumed.text().contains("Mend the test") && resumed.text().contains("And now?"));
}

#[test]
#[ignore = "needs opencode"]
fn opencode_works_with_a_subscription() {
    let mut laptop = Laptop::with_opencode();
    let expires = (now() + 3600) * 1000;
    let login = json!({"type": "oauth", "access": KEY, "refresh": "r", "expires": expires, "accountId": "account-7"});
    laptop.save("~/.local/share/opencode/auth.json", json!({"openai": login}));
    laptop.serve(opencode_steps());
    laptop.start(&format!("--agent opencode {GITHUB}"), "run 'Mend the test'");
    laptop.assert_did_the_work("chatgpt.com", ("authorization", &format!("Bearer {KEY}")));
}
