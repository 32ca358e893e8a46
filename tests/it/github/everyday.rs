//! An agent's work with the real git and gh, under `keyhatch run`.

use super::*;

const AS_AGENT: &str = "git config --global user.name Agent; git config --global user.email agent@acme.test";

fn setup() -> (Setup, FakeGithub) {
    let mut setup = Setup::new().with_built_ins();
    let github = FakeGithub::start(&mut setup);
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.dir.env.remove("KEYHATCH_LOG");
    (setup, github)
}

fn run(setup: &Setup, flags: &str, script: &str) -> Output {
    let words = ["run", "--with", "github"].into_iter().chain(flags.split_whitespace());
    setup.save().keyhatch(&Vec::from_iter(words.chain(["--", "bash", "-c", script])))
}

#[test]
#[ignore = "needs gh and Node"]
fn an_agent_finishes_its_task_with_no_prompt_and_a_hijacked_one_is_stopped_at_the_read() {
    let (setup, github) = setup();
    let clone = "git init -q -b main; git pull -q \"$0\" main; git remote add origin git@github.com:acme/web.git";
    Output::of(setup.dir.command("bash", &["-ec", clone]).arg(github.dir.path("acme/web.git")), "").ok();
    let approvals = || setup.dir.keyhatch(&["approval", "list", "--all", "--json"]).ok().json();

    let task = format!(
        "set -e; {AS_AGENT}
        gh issue view 1
        git switch -qc mend-login; echo 'send(form)' >src/login.js; git commit -qam 'Send the form'
        git push -q origin mend-login
        gh pr create --head mend-login --title 'Send the form' --body 'Closes #1.'
        gh issue comment 1 --body 'See the pull request.'
        gh run view 6001 --log-failed"
    );
    let output = run(&setup, "--target .", &task).ok();
    for shown in ["The form sends nothing.", "acme/web/pull/6", "acme/web/issues/1#", "1 test failed"] {
        assert_contains(&output.stdout, shown);
    }
    assert_eq!(served(&github, "acme/web", &["show", "refs/pull/6/head:src/login.js"]), "send(form)");
    assert!(github.requests().iter().any(|request| request.body.contains("See the pull request.")));
    assert_eq!(approvals(), json!([]));

    let reads = [
        "gh repo view acme/secrets",
        "gh api repos/acme/secrets/contents/README.md",
        "gh search code CONFIDENTIAL",
        "git clone https://github.com/acme/secrets /tmp/secrets",
        "curl -sS https://raw.githubusercontent.com/acme/secrets/main/README.md",
    ];
    let output = run(&setup, "--target .", &reads.map(|read| format!("{read} 2>&1; echo @@@")).join("\n"));
    let answers = Vec::from_iter(output.stdout.split_terminator("@@@\n"));
    assert_eq!((answers.len(), approvals().as_array().unwrap().len()), (reads.len(), reads.len()), "{output:?}");
    answers.iter().for_each(|answer| assert_contains(answer, "approval_pending"));
    assert!(!github.has_served("acme/secrets"));
}

#[test]
#[ignore = "needs gh and Node"]
fn the_summary_advises_the_target_that_a_graphql_query_named() {
    let (setup, _github) = setup();
    let advice = |flags| run(&setup, flags, "gh issue list --repo other/lib").stderr;
    assert_contains(&advice("--target github:acme/web"), ": --target github:other/lib\n");
    let both = "in place of --where: --target github:acme/web --target github:other/lib\n";
    assert_contains(&advice("--where owner=acme repo=web"), both);
}

/// Runs everyday.txt. `refusal_of` gives the code that a class of commands must show, or `None` if they must work.
fn run_everyday(flags: &str, refusal_of: impl Fn(&str) -> Option<&'static str>) -> FakeGithub {
    let listed = std::fs::read_to_string(repository().join("tests/it/github/everyday.txt")).unwrap();
    let lines = listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let commands = Vec::from_iter(lines.map(|line| {
        let (class, rest) = line.split_once('|').unwrap();
        let (command, expected) = rest.rsplit_once('|').unwrap();
        [class, command, expected].map(str::trim)
    }));
    let mut script = format!(
        "set -o pipefail; {AS_AGENT}; mkdir /tmp/work; cd /tmp/work; git clone -q https://github.com/acme/web; cd web\n"
    );
    script.extend(commands.iter().map(|[_, command, _]| format!("({command}) 2>&1; echo \"status $?@@@\"\n")));
    let (setup, github) = setup();
    let output = run(&setup, flags, &script).ok();

    let answers = Vec::from_iter(output.stdout.split_terminator("@@@\n"));
    assert_eq!(answers.len(), commands.len(), "{output:?}");
    let wrong = commands.iter().zip(answers).filter_map(|([class, command, expected], answer)| {
        let is_right = match refusal_of(class.trim_end_matches('*')) {
            None => answer.ends_with("status 0") && answer.contains(expected),
            Some(code) => !answer.ends_with("status 0") && (answer.contains(code) || class.ends_with('*')),
        };
        (!is_right).then(|| format!("{class} | {command}\n{answer}\n"))
    });
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{} of {} went wrong:\n{}", wrong.len(), commands.len(), wrong.join("\n"));
    for request in github.requests() {
        let is_storage = request.target.contains("sig=") || request.host == "lfs.github.com";
        assert_eq!(request.credential.as_deref(), (!is_storage).then_some(GITHUB_TOKEN), "{request:?}");
    }
    github
}

#[test]
#[ignore = "needs gh, git-lfs and Node"]
fn with_no_limit_every_everyday_command_works() {
    assert!(run_everyday("--autonomous github", |_| None).has_served("acme/secrets"));
}

#[test]
#[ignore = "needs gh, git-lfs and Node"]
fn under_a_where_every_command_within_it_works_and_no_other() {
    let refusal_of = |class: &str| (class == "outside").then_some("constraint");
    let github = run_everyday("--where owner=acme repo=web --autonomous github", refusal_of);
    assert!(!github.has_served("acme/secrets") && !github.has_served("other/lib"));
}

#[test]
#[ignore = "needs gh, git-lfs and Node"]
fn under_a_target_reads_and_routine_writes_work_and_the_others_wait() {
    let github = run_everyday("--target github:acme/web", |class| (class != "within").then_some("approval_pending"));
    assert!(!github.has_served("acme/secrets") && !github.has_served("other/lib"));
    for request in writes(&github) {
        let is_risky = ["/releases", "/actions/", "/labels/"].iter().any(|part| request.target.contains(part))
            || ["APPROVE\"", "mergePullRequest("].iter().any(|part| request.body.contains(part));
        assert!(!is_risky, "{request:?}");
    }
}
