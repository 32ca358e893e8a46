//! Guarded files that git tracks: git works around them inside, and loses none of them outside.

use super::user::{REPOSITORY, User};
use super::*;

/// `main` has editor settings, `changed` has other ones and more, and `none` has none.
fn user_with_branches() -> User {
    User::new(&format!(
        "mkdir .vscode; echo mine | tee .vscode/tasks.json .envrc code; {REPOSITORY}
        git switch -qc none; git rm -qr .vscode .envrc; git commit -qm None
        git switch -qc changed main; mkdir -p .claude api/.vscode
        echo other | tee .vscode/tasks.json .envrc .claude/settings.json .mcp.json api/.vscode/tasks.json
        git add -A; git commit -qm Changed; git switch -q main"
    ))
}

const SKIPPED: &str = "git ls-files -t | grep -v ^H";

#[test]
fn the_guest_switches_rebases_pulls_and_stashes_around_them() {
    let user = user_with_branches();
    user.shell("echo edited >>.envrc; mkdir .idea; echo mine >.idea/untracked.xml").ok();
    let script = "set -e; for branch in changed none main; do git switch -q $branch; git status --short; done
        echo work | tee new >code; git stash -uq; test ! -e new; git stash pop -q
        git switch -qc work; git add -A; git commit -qm Work; git show --format= --name-only
        git rebase -q changed; git reset -q --hard work@{1}; git pull -q --no-rebase --no-edit . changed
        git clean -fdq; git show :.envrc; git switch -q main";
    let output = user.run("", script).ok();
    assert_eq!(output.stdout, "code\nnew\nother\n");
    assert!(!output.stderr.contains("skips"), "{}", output.stderr);
    let check = format!("git status --short; cat .envrc .vscode/*; {SKIPPED}; ls .git/info");
    assert_eq!(user.shell(&check).stdout, " M .envrc\n?? .idea/\nmine\nedited\nmine\nexclude\n");
}

#[test]
fn another_branchs_files_neither_run_nor_are_lost_even_after_a_kill() {
    let commit = "echo more >>code; git commit -qam Mine; git show --format= --name-only";
    for is_killed in [false, true] {
        let user = user_with_branches();
        let running = user.start("run", "git switch -q changed", "");
        let said = if is_killed {
            drop(running);
            assert_eq!(user.shell(&format!("cat .envrc .vscode/*; {commit}")).ok().stdout, "mine\nmine\ncode\n");
            user.run("", "true").ok().stderr
        } else {
            user.finish("run", running)
        };
        assert_contains(&said, "git skips them");
        assert_eq!(user.shell("grep -rlx other . --exclude-dir=.git").stdout, "./api/.vscode.disarmed/tasks.json\n");
        assert_eq!(user.shell(commit).ok().stdout, "code\n");

        // As the message says.
        let accept =
            "git update-index --no-skip-worktree .envrc && echo y | git restore -p .envrc >/dev/null; cat .envrc";
        assert_eq!(user.shell(accept).ok().stdout, "other\n");
        user.shell("mv api/.vscode.disarmed api/.vscode").ok();
        user.run("", "true").ok();
        assert_eq!(user.shell(SKIPPED).stdout, "S .claude/settings.json\nS .mcp.json\nS .vscode/tasks.json\n");
    }
}

#[test]
fn the_commands_that_a_run_prints_switch_back_or_accept_the_other_branchs_files() {
    for (step, content) in [(1, "main\nmine\n"), (2, "changed\nother\n")] {
        let user = user_with_branches();
        let odd = "git switch -q changed; mkdir 'a $(touch ran)'; echo other >'a $(touch ran)/.envrc'; git add -A
            git commit -qm Odd; git switch -q main";
        user.shell(odd).ok();
        let said = user.run("", "git switch -q changed").ok().stderr;
        let commands = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("  ")));
        let script = format!("{} && yes | {} >/dev/null", commands[0], commands[step].replace("BRANCH", "main"));
        user.shell(&script).ok();
        let check =
            format!("git branch --show-current; cat .vscode/tasks.json; git status --short -uno; {SKIPPED}; ls ran");
        assert_eq!(user.shell(&check).stdout, content);
    }
}

#[test]
fn a_later_run_that_switches_back_leaves_nothing_skipped() {
    let user = user_with_branches();
    user.run("", "git switch -q changed").ok();
    user.run("", "git switch -q main").ok();
    assert_eq!(user.shell(&format!("git status --short -uno; {SKIPPED}")).stdout, "");
}

#[test]
fn a_submodule_that_arrives_loses_nothing() {
    let user = User::new(&format!(
        "{REPOSITORY}; git init -q source; cd source; echo other | tee .envrc code; git add -A; git commit -qm First"
    ));
    user.run("", "git -c protocol.file.allow=always submodule -q add $PWD/source library").ok();
    let check = "cd library; test ! -e .envrc && echo more >>code && git commit -qam Mine && git ls-files";
    assert_eq!(user.shell(check).ok().stdout, ".envrc\ncode\n");
}

#[test]
fn nested_repositories_of_either_hash_get_the_same() {
    let user = User::new(
        "git config --global user.name Ada; git config --global user.email ada@api.test
        git init -q -b main --object-format=sha256 'a [1]'; cd 'a [1]'; echo mine >.envrc; git add -A; git commit -qm A
        git switch -qc changed; echo other >.envrc; git commit -qam B; git switch -q main; touch .env mise.toml",
    );
    let script = "set -e; cd a*; git switch -q changed; git add -A; git status --short; git switch -q main";
    assert_eq!(user.run("", script).ok().stdout, "");
    assert_eq!(user.shell(&format!("cd a*; cat .envrc; {SKIPPED}")).stdout, "mine\n");
}

#[test]
fn the_users_own_bits_and_what_is_named_stay_as_they_are() {
    let user = user_with_branches();
    user.shell("git update-index --skip-worktree .envrc").ok();
    let script =
        "set -e; git switch -q changed; git switch -q main; echo guest >.vscode/tasks.json; git status --short";
    assert_eq!(user.run("--write .vscode", script).ok().stdout, " M .vscode/tasks.json\n");
    assert_eq!(user.shell(SKIPPED).stdout, "S .envrc\n");
}

#[test]
fn an_edit_that_the_user_has_git_skip_is_neither_deleted_nor_committed() {
    let user = user_with_branches();
    let prepare = "git switch -qc without; git rm -q code; git commit -qm Without; git switch -q main
        git update-index --skip-worktree code; echo local >code";
    user.shell(prepare).ok();
    user.run("", "git switch -q without; git switch -q main; git commit -qa --allow-empty -m Work").ok();
    assert_eq!(user.shell(&format!("cat code; git show @:code; {SKIPPED}")).stdout, "local\nmine\nS code\n");
}

#[test]
fn the_bits_last_until_the_last_run_ends() {
    let user = user_with_branches();
    let first = user.start("first", "", "");
    let second = user.start("second", "", "git switch -q changed && git switch -q main && echo switched");
    user.finish("first", first);
    assert_contains(&user.finish("second", second), "\nswitched\n");
    assert_eq!(user.shell(&format!("{SKIPPED}; ls .git/info")).stdout, "exclude\n");
}

#[test]
fn changing_the_index_runs_no_hook_or_filter() {
    let user = user_with_branches();
    let prepare = "printf '#!/bin/sh\\ntouch ~/ran; cat' | tee script >.git/hooks/post-index-change
        chmod +x script .git/hooks/*; git config filter.own.clean ./script; echo '* filter=own' >.gitattributes
        touch -d 2001-01-01 .git/index";
    user.shell(prepare).ok();
    user.run("", &format!("{SKIPPED} >skipped")).ok();
    assert_eq!(user.dir.read("~/code/web/skipped"), "S .envrc\nS .vscode/tasks.json\n");
    assert!(!user.dir.path("~/ran").exists());
}

#[test]
fn a_vendored_crate_is_left_whole() {
    let user = User::new(REPOSITORY);
    let vendor = "set -e; rm -rf vendor; mkdir -p {vendor/crate,vendor/other,src}/.vscode
        touch {vendor/crate,src}/.cargo-checksum.json {vendor/crate,vendor/other,src}/.vscode/tasks.json";
    user.run("", vendor).ok();
    user.run("", vendor).ok();
    assert_eq!(user.shell("ls -d vendor/*/.vscode src/.vscode").stdout, "vendor/crate/.vscode\n");
}

#[test]
fn those_in_ignored_build_output_are_guarded_too() {
    let user = User::new(&format!(
        "echo build >.gitignore; {REPOSITORY}; git clone -q . build/library; mkdir build/.vscode
        echo mine >build/.vscode/tasks.json"
    ));
    let plant = "for file in build/.vscode/tasks.json build/library/.git/hooks/pre-commit; do echo planted >$file; done
        git -C build/library config core.fsmonitor planted";
    drop(user.start("killed", plant, ""));
    assert_eq!(user.shell("grep -Rl planted .").stdout, "");
}
