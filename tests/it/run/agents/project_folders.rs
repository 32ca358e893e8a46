//! `.claude/worktrees`, which the agent can write though `.claude` is guarded.

use super::*;

fn with_claude(prepare: &str) -> Laptop {
    let mut laptop = Laptop::with_fake("claude");
    laptop.set("ANTHROPIC_API_KEY", KEY);
    laptop.user.shell(&format!("set -e; {prepare}")).ok();
    laptop
}

fn planted(laptop: &Laptop) -> String {
    laptop.user.shell("grep -Rls planted . | sort").stdout
}

#[test]
fn nothing_is_left_of_it_if_it_is_not_used() {
    let laptop = with_claude("true");
    laptop.run("--agent claude", "test -w .claude/worktrees -a ! -w .claude").ok();
    assert_eq!(laptop.user.shell("ls -A").stdout, ".git\n");
}

#[test]
fn a_work_tree_there_lasts_and_brings_no_settings() {
    let laptop = with_claude(
        "mkdir .claude; echo mine >.claude/settings.json; git add -A; git commit -qm Settings
        git worktree add -q .claude/worktrees/old",
    );
    let script = "cd .claude/worktrees; git worktree add -q same; git worktree add -q changed; mkdir .claude
        for folder in ../.. . old changed; do echo planted >$folder/.claude/settings.json; done
        echo planted | tee ../settings.local.json old/code same/code old/.mcp.json
        cd ../..; mv .claude/worktrees .claude/commands; git status --short; git add -A";
    laptop.run("--agent claude", script).ok();
    let left = [".claude.disarmed/settings.json", "changed/.claude.disarmed/settings.json", "old/.mcp.json.disarmed"];
    let left = left.into_iter().chain(["old/code", "same/code"]).map(|name| format!("./.claude/worktrees/{name}\n"));
    assert_eq!(planted(&laptop), left.collect::<String>());
    assert_eq!(laptop.user.shell("git -C .claude/worktrees/same status --short").ok().stdout, "?? code\n");
}

#[test]
fn what_a_link_leads_to_there_stays_guarded() {
    for prepare in [
        "mkdir -p .claude/worktrees; ln -s worktrees/a .claude/settings.json",
        "mkdir .claude; ln -s worktrees .claude/commands",
        "ln -s .claude/worktrees/a .envrc",
        "mkdir -p .claude/commands; ln -s commands .claude/worktrees",
    ] {
        let laptop = with_claude(prepare);
        laptop.run("--agent claude", "echo planted >.claude/worktrees/a; true").ok();
        assert_eq!(planted(&laptop), "", "{prepare}");
    }
}
