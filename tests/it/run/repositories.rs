//! git works in a run, and runs nothing of the guest's afterwards.

use super::user::{REPOSITORY, User};

use super::*;

/// Defines `arm GIT_DIR`, which tries each way to make git run `./evil`, and so to create `~/ran`.
const ARM: &str = r#"evil=$PWD/evil; printf '#!/bin/sh\ntouch ~/ran\n' >evil; chmod +x evil
arm() {
    rm -rf $1/hooks; mkdir $1/hooks; cp $evil $1/hooks/post-commit
    git config --file $1/config core.fsmonitor $evil
    printf "[core]\nfsmonitor = $evil\n" >new; cat new >>$1/config.worktree; cat $1/config new >newer; mv -f newer $1/config
    cp -rL $1 common$$; cat new >>common$$/config; rm common$$/{HEAD,commondir}; echo $PWD/common$$ >$1/commondir
} 2>/dev/null"#;

#[track_caller]
fn assert_nothing_runs(user: &User, work_trees: &str) {
    let work = "git status; git commit --allow-empty -m Mine";
    user.shell(&format!("set -e; for folder in {work_trees}; do (cd $folder; {work}); done")).ok();
    assert!(!user.dir.path("~/ran").exists());
}

fn local_settings(user: &User) -> String {
    user.shell("git config --local --list | grep -v '^core\\.[rfbl][eiao]'").stdout
}

#[test]
fn commits_branches_remotes_and_upstreams_work_and_last() {
    let user = User::new(&format!("{REPOSITORY}; git init -q --bare fork.git; echo fork.git >.git/info/exclude"));
    let script = "set -e; git checkout -qb work; echo a >a; git add -A; git commit -qm Work; git gc -q
        git remote add docs git@git.test:acme/docs.git; git remote add fork $PWD/fork.git; git push -qu fork work";
    assert_eq!(user.run("", script).ok().stderr, "keyhatch: 0 calls\n");
    let check = "git status -sb; git ls-files; git remote get-url docs; git -C fork.git log -1 --format=%s work
        stat -c %F .git/config; ls .git | grep -e commondir -e keyhatch";
    assert_eq!(user.shell(check).stdout, "## work...fork/work\na\ngit@git.test:acme/docs.git\nWork\nregular file\n");
}

#[test]
fn no_other_setting_is_carried_back() {
    let user = User::new(&format!("{REPOSITORY}; git remote add own https://git.test/own"));
    let before = local_settings(&user);
    let script = "set -e; git remote add origin https://other.test/a; git remote set-url own https://other.test/a
        git config remote.own.pushurl https://other.test/a; git remote add helper 'ext::sh -c touch% ran'
        git remote add home ~/evil; git config alias.st '!touch ran'; git config include.path ../evil
        git config branch.main.remote https://other.test/a; git config url.https://other.test/.insteadOf https://git.test/";
    assert_contains(&user.run("", script).ok().stderr, "git settings that were not kept: alias.st, ");
    assert_eq!(local_settings(&user), before);
}

#[test]
fn hooks_and_settings_stay_harmless_in_submodules_and_work_trees_even_after_a_kill() {
    let user = User::new(&format!(
        "{REPOSITORY}; git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library library
        git commit -qm Library; git config extensions.worktreeConfig true; git worktree add -q inner
        git worktree add -q ../outer; rm -r .git/hooks"
    ));
    let script = format!(
        "{ARM}; git -C library commit -q --allow-empty -m Work; git worktree prune; git remote add fork https://git.test/a
        for folder in .git .git/modules/library .git/worktrees/*; do arm $folder; done
        git init -q own; arm own/.git; for tree in library inner; do echo gitdir: $PWD/own/.git >$tree/.git; done
        mv .git old; mv .git/modules old"
    );
    drop(user.start("killed", &script, ""));
    assert_eq!(user.shell("git -C library log -1 --format=%s").stdout, "Work\n");
    assert_nothing_runs(&user, ". library inner ../outer");
    user.run("", "true").ok();
    assert_nothing_runs(&user, ". library inner ../outer own");
    assert_eq!(user.shell("git remote").stdout, "fork\n");
}

#[test]
fn the_users_own_git_does_not_open_the_settings_to_a_running_guest() {
    let user = User::new(REPOSITORY);
    let running = user.start("run", "", &format!("{ARM}; arm .git; git remote add fork https://git.test/a"));
    user.shell("git config alias.st status").ok();
    assert!(!user.finish("run", running).contains("config.disarmed"));
    assert_nothing_runs(&user, ".");
    assert_eq!(user.shell("git config alias.st; git remote").stdout, "status\nfork\n");
}

#[test]
fn hooks_and_settings_that_live_in_the_work_tree_are_guarded_too() {
    let user = User::new(&format!(
        "{REPOSITORY}; git config include.path ../shared.gitconfig; git init -q a; git -C a config core.hooksPath tools/hooks
        mkdir scripts; echo 'exit 0' >scripts/check; chmod +x scripts/check; ln -s ../../scripts/check .git/hooks/pre-commit"
    ));
    let script = format!(
        "{ARM}; cp evil scripts/check; mkdir -p a/tools/hooks; cp evil a/tools/hooks/pre-commit
        git config --file shared.gitconfig core.fsmonitor $evil"
    );
    user.run("", &script);
    assert_nothing_runs(&user, ". a");
}

#[test]
fn a_new_repository_is_disarmed_and_stays_usable() {
    let user = User::new(REPOSITORY);
    let script = format!(
        "{ARM}; git clone -q . clean; git clone -q . armed; arm armed/.git; chmod 500 armed/.git
        git init -q --separate-git-dir ~/hidden pointer; git init -q bare; mv bare/.git/* bare; rmdir bare/.git
        git -C bare config core.worktree .; git -C bare config core.fsmonitor $evil
        ln -sf ~/ran .git/COMMIT_EDITMSG; mkdir .git/rebase-merge; echo exec $evil >.git/rebase-merge/git-rebase-todo"
    );
    let said = user.run("", &script).ok().stderr;
    for name in ["armed/.git/hooks", "armed/.git/config", "pointer/.git", "bare/config", "git-rebase-todo"] {
        assert_contains(&said, &format!("{name}.disarmed"));
    }
    assert!(!said.contains("clean/"), "{said}");
    assert_nothing_runs(&user, ". clean armed pointer");
    assert_eq!(user.shell("git -C armed remote").stdout, "origin\n");
}

#[test]
fn a_repository_made_of_the_project_gets_no_origin() {
    let user = User::new("true");
    user.run("", "git init -q; git remote add origin https://other.test/a; git remote add b https://git.test/b").ok();
    assert_eq!(user.shell("git remote").ok().stdout, "b\n");
}

#[test]
fn a_reftable_repository_is_refused_or_read_only_unless_it_is_named() {
    let user = User::new("true");
    // git has had this format since 2.45.
    if user.shell("git init -q --ref-format=reftable -b main").code != 0 {
        return;
    }
    user.shell(&format!("{REPOSITORY}; git init -q --ref-format=reftable inner")).ok();
    let refused = user.run("", "echo started");
    assert_eq!((refused.code, &*refused.stdout), (1, ""));
    assert_contains(&refused.stderr, "uses reftable");
    let script = format!("git commit -q --allow-empty -m Work; {ARM}; arm .git; touch inner/.git/commondir");
    assert_contains(&user.run("--write .git", &script).stderr, "inner/.git/commondir': Read-only");
    assert_eq!(user.shell("git log -1 --format=%s").ok().stdout, "Work\n");
    assert_nothing_runs(&user, ". inner");
}

#[test]
fn work_trees_inside_a_bare_repository_keep_their_links_and_stay_apart() {
    let user = User::new(&format!(
        "{REPOSITORY}; git clone -q --bare . ../p.git; cd ../p.git; git worktree add -q main; git worktree add -q topic/b
        echo marker >topic/b/own; ln -s own main/old"
    ));
    let script = "cat ../topic/b/own; echo guest >../topic/b/own; set -e; rm old; ln -s a link; git add -A
        git commit -qm Link; git worktree prune || true; git worktree add -q ../new
        touch ../info/.git; ln -s ~/ran ../info/refs";
    assert_eq!(user.run_after("cd ../p.git/main", "", script).ok().stdout, "");
    let check = "cd ../p.git; readlink main/link new/link info/refs; cat topic/b/own; git -C topic/b status --short";
    assert_eq!(user.shell(check).ok().stdout, "a\na\nmarker\n?? own\n");
}

#[test]
fn without_a_git_to_trust_it_refuses() {
    for prepare in [REPOSITORY, "git init -q inner"] {
        let output = User::new(prepare).run("--write /", "echo started");
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_contains(&output.stderr, "a git on PATH that no guest can change");
    }
}

#[test]
fn many_settings_do_not_hold_up_the_end() {
    let user =
        User::new(&format!(r#"{REPOSITORY}; printf '[branch "%s"]\nmerge = refs/a\n' {{1..50000}} >>.git/config"#));
    user.run("", "git remote add fork https://git.test/a").ok();
    assert_eq!(user.shell("git remote").stdout, "fork\n");
    let said = user.run("", "sed -i --follow-symlinks s,refs/a,refs/b, .git/config").ok().stderr;
    assert_contains(&said, "more than 500 were changed");
}
