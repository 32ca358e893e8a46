//! Guarded and hidden files that the user replaces from outside while a run lasts, which ends their mounts.

use super::user::{REPOSITORY, User};
use super::*;

/// Defines `save FILE TEXT`, which saves as many editors do.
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
