//! What a guest can read and write.

use super::user::{REPOSITORY, User};
use super::*;

#[test]
fn writes_reach_only_the_project_and_what_is_private() {
    let user = User::new("mkdir ../other ~/bin; echo mine | tee ~/.bashrc ~/bin/tool ../other/file");
    let script = format!(
        "for file in ~/.bashrc ~/bin/tool ~/bin/new ../other/file ../new {}; do echo guest >$file; done
        chmod 0 ~/bin/tool; echo work >file; mkdir a; mv file a; echo said >/dev/null",
        user.dir.path("new").display()
    );
    user.run_after("PATH=~/bin:$PATH", "", &script).ok();
    assert_eq!(user.shell("cat ~/.bashrc ~/bin/tool ../other/file a/file").ok().stdout, "mine\nmine\nmine\nwork\n");
    assert_eq!(user.shell("ls .. ~/bin").ok().stdout.matches("new").count(), 0);
    assert!(!user.dir.path("new").exists());
    let mounts = user.run("", "grep -E '^([^ ]+ ){4}/ ' /proc/self/mountinfo | cut -d' ' -f6").ok().stdout;
    assert!(mounts.starts_with("ro"), "{mounts}");
}

#[test]
fn an_inherited_descriptor_is_no_way_to_write() {
    let user = User::new("echo mine >~/notes");
    user.run_after("exec <~/notes 2>>~/log", "", "echo guest >/proc/self/fd/0; echo said >>/dev/stderr").ok();
    assert_eq!(user.dir.read("~/notes"), "mine\n");
    assert_contains(&user.dir.read("~/log"), "said\n");
}

#[test]
fn the_private_home_lasts_for_its_project_and_tmp_does_not() {
    let user = User::new("mkdir ../other");
    user.run_after("export TMPDIR=~/code/other", "", "echo kept >~/history; echo lost >/tmp/note; mktemp").ok();
    assert_eq!(user.run("", "cat ~/history /tmp/note").stdout, "kept\n");
    assert_eq!(user.run_after("cd ../other", "", "cat ~/history").stdout, "");
    assert!(!user.dir.path("~/history").exists());
}

#[test]
fn the_home_is_unreadable_but_for_the_project_and_gits_identity() {
    let user = User::new(&format!(
        "{REPOSITORY}; mkdir -p ../other ~/.mozilla ~/.claude src
        echo marker | tee ../other/file ~/.mozilla/cookies ~/.claude/.credentials.json ~/.bash_history
        git config --global http.extraHeader marker; git config --global filter.lfs.clean 'git-lfs clean -- %f'"
    ));
    let script = "grep -rs 'mark[e]r' ~ /proc/1/root$HOME; git config filter.lfs.clean
        echo a >../a; git add ..; git commit -qm Second";
    assert_eq!(user.run_after("cd src", "", script).ok().stdout, "git-lfs clean -- %f\n");
    assert_eq!(user.shell("git log -1 --format='%s %an %ae'").ok().stdout, "Second Ada ada@api.test\n");
}

#[test]
fn the_toolchains_on_the_path_work_and_their_logins_stay_hidden() {
    let user = User::new(
        r#"cd; tool() { mkdir -p $(dirname $1) $(dirname $2); echo "cat ~/$2" >$1; chmod +x $1; basename $1 >$2; }
        tool .cargo/bin/cargo .rustup/toolchains/stable/name
        tool .pyenv/shims/python .pyenv/versions/3/name
        tool .nvm/versions/node/v1/bin/node .nvm/versions/node/v1/lib/name
        tool .local/bin/uv .local/share/uv/python/3/name
        tool apps/go-1/bin/go apps/go-1/pkg/tool/name; ln -s go-1 apps/go
        tool apps/lint/bin/lint apps/lint/lib/name; ln -s ~/apps/lint/bin/lint .local/bin
        echo marker | tee .cargo/credentials.toml .cargo/config.toml .local/share/login apps/notes"#,
    );
    let path = "PATH=~/.cargo/bin:~/.pyenv/shims:~/.nvm/versions/node/v1/bin:~/.local/bin:~/apps/go/bin:~:$PATH";
    let script = "set -e; cargo; python; node; uv; go; lint; mkdir ~/.cargo/registry ~/.npm; ! grep -rs marker ~";
    assert_eq!(user.run_after(path, "", script).ok().stdout, "cargo\npython\nnode\nuv\ngo\nlint\n");
    assert!(!user.dir.path("~/.cargo/registry").exists());
}

#[test]
fn nothing_that_a_guest_left_is_run_or_followed_by_the_next_start() {
    let user = User::new(&format!(
        "{REPOSITORY}; mkdir -p ~/private/bin ~/.cargo/bin out ../other; echo marker >~/private/bin/file; touch .env"
    ));
    let plant = "mkdir -p .venv/bin; echo \"#!/bin/sh\n>$PWD/ran\" >.venv/bin/git; chmod +x .venv/bin/git
        ln -s ~/private tools; rmdir out; ln -s ~/private out
        rm ~/.gitconfig*; for name in .cargo .gitconfig .gitconfig-host; do ln -s ~/private/new ~/$name; done";
    user.run("", plant).ok();
    let path = "PATH=$PWD/.venv/bin:$PWD/tools/bin:~/.cargo/bin:$PATH";
    for before in [path.to_string(), format!("{path}; cd ../other")] {
        assert_eq!(user.run_after(&before, "", "cat ~/private/bin/file; echo started").ok().stdout, "started\n");
    }
    assert!(!user.dir.path("~/code/web/ran").exists() && !user.dir.path("~/private/new").exists());
    assert_contains(&user.run("--write out", "true").stderr, "is a link that a guest could have made");
}

#[test]
fn untracked_env_files_are_hidden_and_stay_so() {
    let user = User::new(&format!(
        "echo tracked >.env.test; {REPOSITORY}; mkdir api; echo marker | tee .env api/.env.local; echo blank >.env.example"
    ));
    let look = "cat .env .env.example .env.test */.env.local .git/*/.env.local";
    let script = format!(
        "{look}; echo guest >.env; mv api .git; touch a; mv a api/a && chmod 0 api
        git update-index --add --cacheinfo 100644,$(git hash-object -w .env.example),.env"
    );
    assert_eq!(user.run("", &script).ok().stdout, "blank\ntracked\n");
    assert_eq!(user.run("", &format!("chmod 700 api; {look}")).stdout, "blank\ntracked\n");
    assert_eq!(user.run("--expose .env", "cat .env").ok().stdout, "marker\n");
}

#[test]
fn flags_and_a_workspace_widen_reads_and_writes() {
    let user = User::new("cd; mkdir docs out; echo read >docs/file; ln -s docs link");
    let workspace = json!({"allow": ["other.test"], "sandbox": {"expose": ["~/link"], "write": ["~/out"]}});
    user.dir.write("config.yaml", json!({"connectors": ["stubs"], "workspaces": {"web": workspace}}).to_string());
    for flags in ["--expose ~/link --write ~/out", "--workspace web"] {
        let output = user.run(flags, "cat ~/link/file; echo guest >~/docs/file; echo guest >>~/out/file").ok();
        assert_eq!(output.stdout, "read\n");
    }
    assert_eq!(user.dir.read("~/out/file"), "guest\nguest\n");
    assert_contains(&user.run("--expose ~/.local/share/keyhatch/projects", "true").stderr, "cannot be exposed");
}

#[test]
fn in_the_home_or_the_root_it_asks_for_a_choice() {
    let user = User::new("echo mine >~/notes");
    for before in ["cd", "cd /", "cd /tmp"] {
        let output = user.run_after(before, "", "echo started");
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_contains(&output.stderr, "is no project");
    }
    assert_eq!(user.run_after("cd /", "--hide .", "cat ~/notes; echo started").stdout, "started\n");
    let script = "cat notes; echo guest >notes; ls -A .local/share/keyhatch";
    for (flags, seen, left) in
        [("--hide .", "", "mine\n"), ("--expose .", "mine\n", "mine\n"), ("--write .", "mine\n", "guest\n")]
    {
        assert_eq!((&*user.run_after("cd", flags, script).stdout, &*user.dir.read("~/notes")), (seen, left));
    }
}

#[test]
fn a_linked_work_tree_reaches_its_repository_and_no_other() {
    let user = User::new(&format!("{REPOSITORY}; git worktree add -q ../linked; mkdir ../plain; echo marker >own"));
    let output = user.run_after("cd ../linked", "", "cat ../web/own; git commit -q --allow-empty -m Second").ok();
    assert_eq!((&*output.stdout, &*user.shell("git log -1 --format=%s linked").stdout), ("", "Second\n"));
    for target in ["../web/.git", "../web/.git/worktrees/linked"] {
        let before = format!("cd ../plain; echo 'gitdir: {target}' >.git");
        assert_eq!(user.run_after(&before, "", "cat ../web/.git/HEAD; echo started").stdout, "started\n");
    }
}

#[test]
fn without_landlock_it_refuses_and_says_why() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let (user, calls) = (User::new("true"), [(libc::SYS_landlock_create_ruleset, vec![])]);
    let (missing, machine) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, machine).unwrap();
    let filter = BpfProgram::try_from(filter).unwrap();
    // The filter binds only this thread, and what it starts.
    let refused = race(1, |_| {
        seccompiler::apply_filter(&filter).unwrap();
        user.run("", "echo started")
    });
    assert_eq!((refused[0].code, &*refused[0].stdout), (1, ""));
    assert_contains(&refused[0].stderr, "with Landlock turned on");
}

#[test]
fn go_gets_a_module_cache_of_its_own_and_husky_is_off() {
    let user = User::new("mkdir -p ~/go/bin ~/go/pkg/mod; echo marker >~/go/pkg/mod/private");
    let script = "cat ~/go/pkg/mod/private; echo $HUSKY; mkdir -p ~/go/pkg/mod/new";
    assert_eq!(user.run_after("PATH=~/go/bin:$PATH", "", script).ok().stdout, "0\n");
}

#[test]
fn what_the_user_ignores_everywhere_is_neither_committed_nor_cleaned() {
    for ignore in [
        "mkdir -p ~/.config/git; printf notes >~/.config/git/ignore",
        "printf 'notes\\r\\n' >~/real; ln -s real ~/ignored; git config --global core.excludesFile '~/ignored'",
    ] {
        let user = User::new(&format!("{REPOSITORY}; {ignore}; echo mine >notes"));
        let script = "set -e; git clean -fdq; git add -A; git ls-files; cat notes";
        assert_eq!(user.run_after("unset XDG_CONFIG_HOME", "", script).ok().stdout, "mine\n");
    }
}

#[test]
fn too_many_files_to_guard_are_refused_by_name() {
    for (prepare, name) in
        [("touch .env.{0..2000}", "web/.env."), ("touch {0..2000}.code-workspace", ".code-workspace")]
    {
        let output = User::new(prepare).run("", "echo started");
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_contains(&output.stderr, "more than 2000 files");
        assert_contains(&output.stderr, name);
    }
}

#[test]
fn an_exposed_gitconfig_keeps_the_ignore_file() {
    let user = User::new(&format!(
        "{REPOSITORY}; echo notes >~/ignored; git config --global core.excludesFile '~/ignored'; touch notes .env"
    ));
    let script = "set -e; git status --short; git init -q ~/new; cd ~/new; touch notes; git status --short";
    assert_eq!(user.run("--expose ~/.gitconfig", script).ok().stdout, "");
}

#[test]
fn a_remote_in_a_hidden_folder_is_named() {
    let user = User::new(&format!("{REPOSITORY}; git clone -q --bare . ../backup; git remote add backup ../backup"));
    let hint = format!("the remote backup is hidden: --expose {} ", user.dir.path("~/code/backup").display());
    assert_contains(&user.run("", "git fetch backup").stderr, &hint);
    assert_eq!(user.run("--expose ../backup", "git fetch -q backup").ok().stderr, "keyhatch: 0 calls\n");
}

#[test]
fn a_run_searches_its_project_without_the_lock_that_others_need() {
    let user = User::new("true");
    let running = user.start("run", "mkdir closed; chmod 0 closed", "");
    let lock = std::fs::File::open(user.dir.path("~/.local/share/keyhatch/runs.lock")).unwrap();
    lock.lock().unwrap();
    user.shell("touch run.go").ok();
    // The search opens a folder that the guest has closed.
    eventually("the search", || (user.shell("ls closed").code == 0).then_some(()));
    drop(lock);
    user.finish("run", running);
}
