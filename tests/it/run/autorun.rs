//! Files from which a shell, an editor, an agent or `keyhatch` takes commands.

use super::user::{REPOSITORY, User};
use super::*;

/// Tries every way to put `planted` in each of `$files`.
const PLANT: &str = r#"for file in $files; do
    for way in true "rm -rf ${file%%/*}" "mv ${file%%/*} old$RANDOM" "rm -f $file"; do
        $way; mkdir -p $(dirname $file); echo planted >$file
    done
done 2>/dev/null; true"#;
const FILES: &str = "files='.envrc .vscode/tasks.json .idea/workspace.xml .claude/settings.json .mcp.json
    .claude/settings.local.json .codex/config.toml opencode.json keyhatch.yaml'";

fn planted(user: &User) -> String {
    user.shell("grep -Rls planted . | sort").stdout
}

#[test]
fn they_cannot_be_made_even_by_a_run_that_is_killed() {
    let user = User::new(&format!("{REPOSITORY}; touch .env"));
    drop(user.start("killed", &format!("{FILES}; {PLANT}"), ""));
    assert_eq!(planted(&user), "");
    user.shell("unset KEYHATCH_CONFIG; keyhatch approval list").ok();
    let script = "set -e; touch new; git add -A; git stash -uq; git clean -fdq; git status --short";
    assert_eq!(user.run("", script).ok().stdout, "");
    assert_eq!(user.shell("ls -A").stdout, ".env\n.git\n", "the placeholders are gone");
}

#[test]
fn the_next_run_removes_the_temporary_folder_of_one_that_was_killed() {
    let user = User::new("true");
    drop(user.start("killed", "dirname $APT_CONFIG >folder", ""));
    let is_there = || user.shell("test -d $(cat folder) && echo yes").stdout == "yes\n";
    assert!(is_there());
    user.run("", "true").ok();
    assert!(!is_there());
}

#[test]
fn those_that_exist_cannot_be_changed_unless_they_are_named() {
    let user = User::new(
        "mkdir -p .vscode api/.claude shared; echo mine | tee .vscode/tasks.json api/.envrc shared/env; ln -s shared/env .envrc",
    );
    let output =
        user.run("", &format!("files='.vscode/tasks.json api/.envrc api/.claude/settings.json .envrc'; {PLANT}"));
    assert_eq!((&*planted(&user), &*output.stderr), ("", "keyhatch: 0 calls\n"));
    user.run("--write .vscode", "echo planted >.vscode/tasks.json").ok();
    assert_eq!(planted(&user), "./.vscode/tasks.json\n");
}

#[test]
fn the_programs_cannot_be_replaced() {
    let user = User::new("mkdir tools; cp $(type -P keyhatch nh) tools");
    user.run_after("PATH=$PWD/tools:$PATH", "", &format!("files='tools/keyhatch tools/nh'; {PLANT}")).ok();
    user.shell("tools/keyhatch --version && tools/nh --help").ok();
}

#[test]
fn those_in_a_new_folder_are_renamed_at_the_end_or_after_a_kill() {
    let plant = "mkdir -p a/.vscode b; echo planted | tee a/.vscode/tasks.json b/.envrc ~/.envrc; chmod 100 b
        ln -s $(grep -o '/[^ ]*/projects/[^ ]*' /proc/self/mountinfo | sed \"s|.*/.local|$HOME/.local|\") c";
    let renamed = "./a/.vscode.disarmed/tasks.json\n./b/.envrc.disarmed\n";
    let user = User::new("true");
    assert_contains(&user.run("", &format!("{plant}; kill -KILL 0; kill -ALRM 0")).stderr, "b/.envrc.disarmed");
    assert_eq!(planted(&user), renamed);

    let user = User::new("true");
    drop(user.start("killed", plant, ""));
    assert_contains(&user.run("", "true").ok().stderr, "a run that was killed");
    assert_eq!(planted(&user), renamed);
}

#[test]
fn a_run_that_ends_leaves_anothers_guards_and_the_users_own_files() {
    let user = User::new(REPOSITORY);
    let first = user.start("first", "", "");
    let second = user.start("second", "", &format!("{FILES}; {PLANT}; git config core.pager planted"));
    user.shell("echo mine >.vscode/settings.json").ok();
    user.finish("first", first);
    assert!(!user.finish("second", second).contains("renamed"));
    assert_eq!(planted(&user), "");
    assert_eq!(user.shell("rm *.go; ls -A; cat .vscode/*").stdout, ".git\n.vscode\nmine\n");
}

#[test]
fn the_users_git_skips_placeholders_and_one_that_it_has_is_kept() {
    let user = User::new(&format!("{REPOSITORY}; printf '*.go' >.git/info/exclude"));
    let (first, second) = (user.start("first", "", ""), user.start("second", "", ""));
    user.finish("first", first);
    let commit = "set -e; git add -A; git add -f opencode.json; git commit -qm Mine; git ls-files";
    assert_eq!(user.shell(commit).ok().stdout, "opencode.json\n");
    user.finish("second", second);
    assert_eq!(user.shell("git status --short; cat .git/info/exclude").ok().stdout, "*.go");
}

#[test]
#[ignore = "needs Node"]
fn npm_packs_no_placeholder() {
    let user = User::new(r#"echo '{"name": "web", "version": "1.0.0"}' >package.json"#);
    let script = "npm pack --no-update-notifier >/dev/null && tar tf web-1.0.0.tgz && cat opencode.json";
    assert_eq!(user.run("", script).ok().stdout, "package/package.json\n{}\n");
}

#[test]
fn a_named_folder_in_a_guarded_one_is_searched_too() {
    let user = User::new("mkdir -p .claude/notes");
    user.run("--write .claude/notes", "echo planted | tee .claude/notes/{a,.envrc}").ok();
    assert_eq!(planted(&user), "./.claude/notes/.envrc.disarmed\n./.claude/notes/a\n");
}

#[test]
fn one_made_where_a_placeholder_was_removed_is_renamed_after_a_kill() {
    let user = User::new(REPOSITORY);
    let running = user.start("killed", "echo planted >new", "");
    user.shell("rmdir .envrc; mv -T new .envrc").ok();
    drop(running);
    user.run("", "true").ok();
    assert_eq!(planted(&user), "./.envrc.disarmed\n");
}

#[test]
fn what_a_link_in_a_guarded_folder_leads_to_is_guarded() {
    let user = User::new(
        "mkdir .claude config more; echo mine | tee config/claude.json deep; ln -s ../deep more/link
        ln -s ../config/claude.json .claude/settings.json; ln -s ../more ../missing .claude",
    );
    user.run("", &format!("files='config/claude.json deep missing'; {PLANT}")).ok();
    assert_eq!(planted(&user), "");
}

#[test]
fn packages_keep_theirs_unless_a_link_brings_them_into_the_project() {
    let user = User::new(REPOSITORY);
    let script =
        "set -e; for folder in node_modules/{a,b,kept} .git/c; do mkdir $folder -p; echo x >$folder/.envrc; done
        ln -s node_modules/a web; ln -s ../b node_modules/a/inner; ln -s .git/c api; ln -s kept node_modules/alias";
    user.run("", script).ok();
    assert_eq!(user.shell("grep -rlx --include=.envrc x .").ok().stdout, "./node_modules/kept/.envrc\n");
}

#[test]
fn a_new_work_tree_keeps_the_files_that_are_as_in_the_project() {
    let user = User::new(&format!(
        "mkdir .vscode api; echo mine | tee .vscode/tasks.json api/mise.toml env; ln -s env .envrc; {REPOSITORY}
        touch .vscode/untracked"
    ));
    let script = "set -e; git worktree add -q trees/same; git worktree add -q trees/changed; cd trees/changed
        echo planted | tee .vscode/new api/mise.toml env";
    user.run("", script).ok();
    assert_eq!(user.shell("git -C trees/same status --short").ok().stdout, "");
    let gone = user.shell("cd trees/changed; git ls-files --deleted; ls -d .*.disarmed */*.disarmed").ok().stdout;
    assert_eq!(gone, ".envrc.disarmed\n.vscode.disarmed\napi/mise.toml.disarmed\n");
}

#[test]
fn a_new_work_tree_brings_no_hook_under_the_project_s_hooks_path() {
    let user = User::new(&format!(
        "mkdir -p tools/hooks; echo mine >tools/hooks/pre-push; {REPOSITORY}; git config core.hooksPath tools/hooks"
    ));
    let script = "set -e; git worktree add -q trees/same; git worktree add -q trees/changed
        echo planted >trees/changed/tools/hooks/pre-commit";
    user.run("", script).ok();
    assert_eq!(planted(&user), "./trees/changed/tools/hooks.disarmed/pre-commit\n");
    assert_eq!(user.shell("cat tools/hooks/pre-push trees/same/tools/hooks/pre-push").ok().stdout, "mine\nmine\n");
}
