//! The user's own configuration and records of trust, which no guest may read or write.

use super::user::{REPOSITORY, User};
use super::*;

const OWN_FILE: &str = "~/.config/keyhatch/keyhatch.yaml";

#[test]
fn a_writable_home_leaves_keyhatchs_folders_hidden_and_in_place() {
    for prepare in
        ["mkdir .config .local", "mkdir -p dot/config dot/local; ln -s dot/config .config; ln -s dot/local .local"]
    {
        let user = User::new(&format!("cd; {prepare}; mkdir .config/keyhatch; echo '# mine' >{OWN_FILE}"));
        let script = format!(
            "cd; cat {OWN_FILE}; for name in .config/keyhatch .local/state .config .local dot; do mv $name $name.old; done
            mkdir -p .config/keyhatch .local/state/keyhatch/trusted; echo guest >{OWN_FILE}; echo guest >notes"
        );
        assert_eq!(user.run("--write ~", &script).ok().stdout, "");
        assert_eq!([user.dir.read(OWN_FILE), user.dir.read("~/notes")], ["# mine\n", "guest\n"]);
        assert!(!user.dir.path("~/.local/state/keyhatch/trusted").exists());
    }
}

#[test]
fn no_flag_exposes_them() {
    let user = User::new("mkdir -p ~/.config/keyhatch ~/.local/state/keyhatch/trusted");
    for flags in
        ["--write ~/.config/keyhatch", "--expose ~/.config/keyhatch", "--write ~/.local/state/keyhatch/trusted"]
    {
        assert_contains(&user.run(flags, "true").stderr, "cannot be exposed");
    }
}

#[test]
fn the_users_file_is_hidden_where_its_link_leads() {
    let user = User::new(&format!("mkdir -p ~/.config/keyhatch dot; ln -s $PWD/dot/own.yaml {OWN_FILE}"));
    assert_contains(&user.run("", "echo guest >dot/own.yaml").stderr, "which the command could create");
    user.shell("echo '# mine' >dot/own.yaml").ok();
    let script = "cat dot/own.yaml; mv dot old; mkdir -p dot; echo guest >dot/own.yaml; true";
    assert_eq!(user.run("", script).ok().stdout, "");
    assert_eq!(user.dir.read(OWN_FILE), "# mine\n");
}

#[test]
fn what_the_users_file_loads_from_a_project_is_guarded_whichever_file_is_in_use() {
    let own = "connectors: [~/code/web/connectors]
egress: {hosts_file: ~/code/web/link}
credentials:
  a: {connector: github, fields: {token: {file: ~/code/web/missing}}}
  b: {connector: github, fields: {token: {command: [sh, $PWD/key.sh]}}}";
    let user = User::new(&format!(
        "mkdir -p ~/.config/keyhatch connectors; echo \"{own}\" >own.yaml; ln -s $PWD/own.yaml {OWN_FILE}
        cp $(ls $(dirname $KEYHATCH_CONFIG)/stubs/* | grep -v github | head -1) linked.yaml
        ln -s ../linked.yaml connectors; echo '# mine' | tee hosts key.sh code; ln -s hosts link
        {REPOSITORY}"
    ));
    let script = "for file in own.yaml connectors/new.yaml linked.yaml hosts link key.sh missing; do
        rm -rf $file; echo planted >$file; done 2>/dev/null
        echo more >>code; git commit -qam Work; git add -A; git commit -qm More; git diff --name-only @{1}";
    for (before, commits) in [("", "2\n"), ("unset KEYHATCH_CONFIG", "3\n")] {
        assert_contains(
            &user.run_after(before, "", script).ok().stdout,
            "nothing to commit, working tree clean\ncode\n",
        );
        let check = "grep -Rls planted .; git status --short; git rev-list --count @";
        assert_eq!(user.shell(check).ok().stdout, commits);
    }
}
