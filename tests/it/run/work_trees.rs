//! Work trees that the guest adds outside the project.

use super::user::{REPOSITORY, User};
use super::*;

const COUNT: &str = "git worktree list | wc -l";

#[test]
fn they_are_named_and_pruned_and_their_commits_stay() {
    let user = User::new(REPOSITORY);
    let script =
        "set -e; git worktree add -q ../beside; git worktree add -q --detach /var/tmp/gone; git worktree add -q inner
        for tree in ../beside /var/tmp/gone; do git -C $tree commit -q --allow-empty -m ${tree##*/}; done
        echo unsaved >../beside/notes";
    let said = user.run("", script).ok().stderr;
    assert_contains(&said, "/var/tmp/gone was outside the project, so its uncommitted changes are lost. It is pruned");
    assert_contains(&said, "its commits are on the branch `beside`");
    let kept = said.split_once("its files are only in ").unwrap().1.split_once(" (").unwrap().0;
    let check = format!(
        "set -e; cat {kept}/notes; {COUNT}; git switch -q beside; git log -1 --format=%s
        git branch --list 'detached-*' --format='%(subject)'"
    );
    assert_eq!(user.shell(&check).ok().stdout, "unsaved\n2\nbeside\ngone\n");
}

#[test]
fn the_users_own_stay_and_so_does_one_with_submodules() {
    let user = User::new(&format!("{REPOSITORY}; git worktree add -q ../old; mv ../old ../old-moved"));
    let running = user.start("run", "git worktree add -q /var/tmp/full; mkdir .git/worktrees/full/modules", "");
    user.shell("git worktree add -q ../new; git worktree add -q ../other; mv ../other ../other-moved").ok();
    let said = user.finish("run", running);
    assert_eq!((said.matches("the work tree").count(), &*user.shell(COUNT).stdout), (1, "5\n"), "{said}");
    user.shell(said.split('`').nth(1).unwrap()).ok();
    user.shell("git switch -q full").ok();
}

#[test]
fn one_is_left_to_a_guest_that_still_runs_and_pruned_after_its_kill() {
    let user = User::new(REPOSITORY);
    let first = user.start("first", "", "");
    let second = user.start("second", "git worktree add -q /var/tmp/in-use", "");
    user.finish("first", first);
    assert_eq!(user.shell(COUNT).stdout, "2\n");
    drop(second);
    assert_contains(&user.run("", "true").ok().stderr, "in-use was outside the project");
    assert_eq!(user.shell(COUNT).stdout, "1\n");
}
