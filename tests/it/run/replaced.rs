//! Guarded and hidden files that the user replaces from outside while a run lasts, which ends their mounts.

use super::user::{REPOSITORY, User};
use super::*;

/// Defines `save FILE TEXT`, which saves by renaming.
const SAVE: &str = "save() { echo $2 >saved; mv saved $1; }";

#[test]
fn they_are_guarded_and_hidden_again_even_if_the_run_is_killed() {
    let user = User::new("mkdir .vscode; echo mine | tee .envrc .env env; ln -s env mise.toml");
    let try_them = "for file in .envrc mise.toml .env .vscode; do
            for _ in {1..500}; do [ -w $file ] && sleep 0.02; done; done
        { for file in .envrc mise.toml .vscode/tasks.json; do rm -f $file; echo planted >$file; done; } 2>/dev/null
        cat .env; echo tried; read <>/dev/ptmx";
    let running = user.start("killed", "prlimit --pid 1 --nofile=0; ulimit -n 99 || exit", try_them);
    let save = "save .envrc new; save mise.toml new; save .env marker; rmdir .vscode; mkdir .vscode; touch killed.go";
    user.shell(&format!("set -e; {SAVE}; {save}")).ok();
    eventually("the guest", || user.dir.read("killed").find("tried\n"));
    drop(running);
    assert!(!user.dir.read("killed").contains("marker"));
    assert_eq!(user.shell("grep -rl planted .; cat .envrc mise.toml").stdout, "new\nnew\n");
}

#[test]
fn a_file_in_place_of_a_placeholder_is_guarded() {
    let user = User::new("true");
    let then = "for _ in {1..500}; do [ -w .mcp.json ] && sleep 0.02; done; echo planted >.mcp.json; cat .mcp.json";
    let running = user.start("run", "", then);
    user.shell(&format!("{SAVE}; save .mcp.json mine")).ok();
    assert_contains(&user.finish("run", running), "Read-only file system\nmine\n");
}

#[test]
fn an_editor_that_keeps_hard_links_saves_in_place() {
    let user = User::new(&format!("echo mine >.envrc; {REPOSITORY}; echo mine >.env"));
    let running = user.start("run", "", "cat .envrc .env");
    // As vim does by default.
    let edit = "for file in .envrc .env; do
        if [ $(stat -c %h $file) -gt 1 ]; then echo new >$file; else save $file new; fi; done";
    user.shell(&format!("{SAVE}; {edit}")).ok();
    assert_contains(&user.finish("run", running), "waiting\nnew\nkeyhatch: 0 calls\n");
    let check = "cat .envrc .env; stat -c %h .envrc .env; git status --short -uno";
    assert_eq!(user.shell(check).stdout, "new\nnew\n1\n1\n M .envrc\n");
}

#[test]
fn a_hard_link_is_no_edit_to_the_users_git() {
    let user = User::new(&format!(
        "echo mine >.envrc; {REPOSITORY}; git switch -qc changed; echo other >.envrc; git commit -qam Changed
        git switch -q main; touch -d 2001-01-01 .envrc"
    ));
    // git compares whole seconds, so the old time stands in for the link's ctime.
    let running = user.start("run", "", "");
    user.shell("git switch -q changed").ok();
    user.finish("run", running);
}

#[test]
fn one_runs_hard_links_make_no_other_disarm_a_file() {
    let user = User::new(&format!("echo mine >.envrc; {REPOSITORY}"));
    let first = user.start("first", "git worktree add -q tree", "");
    let second = user.start("second", "", "");
    user.shell(&format!("{SAVE}; save .envrc mine")).ok();
    let third = user.start("third", "", "");
    for (name, running) in [("first", first), ("second", second), ("third", third)] {
        user.finish(name, running);
    }
    assert_eq!(user.shell("cat .envrc tree/.envrc").stdout, "mine\nmine\n");
}

#[test]
fn a_reserved_name_that_is_removed_is_held_again() {
    let user = User::new(&format!("echo mine >.envrc; {REPOSITORY}"));
    let then =
        "for name in .envrc .claude; do for _ in {1..500}; do [ -d $name -a ! -w $name ] || sleep 0.02; done; done
        rmdir .envrc .claude; echo planted | tee .envrc .claude/settings.json >/dev/null";
    let running = user.start("run", "", then);
    user.shell("git clean -fdq; rm .envrc").ok();
    user.finish("run", running);
    assert_eq!(user.shell("ls -A; git status --short").stdout, ".git\nrun.go\n D .envrc\n?? run.go\n");
}

#[test]
fn what_the_guest_may_have_written_is_disarmed() {
    let user = User::new(&format!("echo mine | tee .envrc mise.toml env code; ln -s env .exrc; {REPOSITORY}"));
    // The guest has the new files open before they take the place of the old.
    let running = user.start("run", "exec 3>>new-1 4>>new-2", "echo planted >&3; echo planted >&4");
    user.shell(&format!("set -e; {SAVE}; mv new-1 .envrc; mv new-2 env; save mise.toml mine")).ok();
    assert_contains(&user.finish("run", running), "could have written them too: env, .envrc\n");
    assert_eq!(user.shell("grep -Rls planted . | sort").stdout, "./.envrc.disarmed\n./env.disarmed\n");
    let commit = "echo more >>code; git commit -qam Mine; git show --format= --name-only; cat mise.toml";
    assert_eq!(user.shell(commit).ok().stdout, "code\nmine\n");
}

#[test]
fn the_guest_cannot_reach_the_thread_that_mounts_them() {
    let script =
        "ls /proc/1/task | wc -l; for task in /proc/1/task/*; do ls $task/root/ $task/fd/; cat $task/environ; done
        grep CapEff /proc/self/status";
    let said = User::new("true").run("", &format!("({script}) 2>/dev/null | tail -n +2")).ok().stdout;
    assert!(!said.contains("etc") && said.ends_with("CapEff:\t0000000000000000\n"), "{said}");
}
