//! The user's own configuration and records of trust, which no guest may read or write.

use super::user::User;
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
