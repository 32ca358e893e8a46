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
