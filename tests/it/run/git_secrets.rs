//! Keys in a repository's settings stay outside.

use super::user::{REPOSITORY, User};
use super::*;

#[test]
fn no_key_in_gits_settings_reaches_the_guest_and_the_users_settings_keep_them() {
    let user = User::new(&format!(
        "{REPOSITORY}; git remote add origin https://ada:marker@git.test/acme/web.git
        git remote add bare https://marker0123456789abcdef@git.test/a; git remote add named https://ada@git.test/a
        git config http.https://git.test/.extraHeader 'Private-Key: marker'; git config github.token marker
        git config url.https://ada:marker@git.test/b/.insteadOf b:; git config credential.helper '!echo password=marker'
        git config include.path ../own.gitconfig; git config --file own.gitconfig http.proxy http://ada:marker@proxy.test
        git init -q inner; echo '# url = https://ada:marker@git.test/' >>inner/.git/config
        git init -q --bare mirror.git; git -C mirror.git remote add origin https://ada:marker@git.test/a"
    ));
    let count = "grep -Rs marker . | wc -l";
    let before = user.shell(count).stdout;
    let script = "grep -Rs marker .; git remote get-url origin; git remote get-url named; git remote add fork https://git.test/c";
    let output = user.run("", script).ok();
    assert_eq!(output.stdout, "https://git.test/acme/web.git\nhttps://ada@git.test/a\n");
    assert_contains(&output.stderr, "own.gitconfig, credential.helper, github.token, ");
    assert!(!output.stderr.contains("marker") && !output.stderr.contains("not kept"), "{}", output.stderr);
    assert_eq!(user.shell(count).stdout, before);
    assert_eq!(user.shell("git remote").stdout, "bare\nfork\nnamed\norigin\n");
}

#[test]
fn an_ssh_remote_whose_host_has_capitals_is_rewritten_too() {
    let user = User::new(&format!(
        "{REPOSITORY}; git remote add a git@GitHub.com:Acme/WEB.git; git remote add b ssh://git@GITHUB.com:22/Acme/WEB.git
        git remote add c Other/Folder"
    ));
    let script = "for name in a b c; do git remote get-url $name; done";
    let output = user.run_after("unset KEYHATCH_CONFIG; export GITHUB_TOKEN=made-up-key", "--with github", script).ok();
    assert_eq!(output.stdout, "https://github.com/Acme/WEB.git\n".repeat(2) + "Other/Folder\n");
    assert_eq!(user.shell("git remote get-url a").stdout, "git@GitHub.com:Acme/WEB.git\n");
}
