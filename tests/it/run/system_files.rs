//! Programs that go by the system's files, whatever the variables say.

use sha2::{Digest, Sha256};

use super::*;

#[test]
fn a_login_shell_keeps_nh() {
    let setup = fixture();
    run(&setup, "--with api", "bash -lc 'nh call api ping' && sh -lc 'nh call api ping'").ok();
    assert_eq!(setup.upstream.requests().len(), 2);
}

#[test]
fn with_no_isolation_a_login_shell_keeps_nh_and_the_users_own_bash_env() {
    let mut setup = fixture();
    setup.dir.write("~/.bash_profile", "PATH=/usr/bin:/bin");
    setup.dir.write("~/my env", "greeting=hello");
    setup.dir.env.insert("BASH_ENV".into(), "$HOME/my env".into());
    run(&setup, "--with api --no-isolation", "bash -lc 'nh call api ping && test $greeting = hello'").ok();
    assert_eq!(setup.upstream.requests().len(), 1);
}

#[test]
fn a_program_that_reads_only_the_system_s_roots_trusts_the_ca() {
    let setup = fixture();
    run(&setup, "--with api", "unset CURL_CA_BUNDLE SSL_CERT_FILE; curl -sSf https://api.test/ping").ok();
    assert_eq!(setup.upstream.requests().len(), 1);
}

#[test]
#[ignore = "needs apt"]
fn apt_downloads_from_a_flat_repository() {
    let mut setup = fixture();
    setup.stand_in_for(&["deb.debian.org"]);
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    setup.config["egress"]["connect_to"]["deb.debian.org:80"] = plain.address.to_string().into();
    let repository = |seen: &ReceivedRequest| {
        let entry = |name: &str| {
            let digest: String = Sha256::digest(name).iter().map(|byte| format!("{byte:02x}")).collect();
            format!(
                "Package: {name}\nVersion: 1\nArchitecture: all\nFilename: ./{name}.deb\nSize: 3\nSHA256: {digest}\n\n"
            )
        };
        match &seen.target[1..] {
            "Packages" => Reply::new(200, ["one", "two", "six"].map(entry).concat()),
            file => file.strip_suffix(".deb").map_or(Reply::new(404, ""), |name| Reply::new(200, name.to_string())),
        }
    };
    plain.respond(repository);
    setup.upstream.respond(repository);
    for (scheme, flags, first) in [("http", "", ""), ("https", "", "unset APT_CONFIG"), ("https", "--no-isolation", "")]
    {
        // apt gets a root of its own, so that it reads none of this machine's sources or proxies.
        let script = format!(
            r#"set -e; {first}
            mkdir apt; cd apt; mkdir -p etc/apt/{{apt.conf,preferences}}.d var/lib/apt/lists/partial var/cache/apt; touch status
            echo 'deb [trusted=yes] {scheme}://deb.debian.org/ ./' >etc/apt/sources.list
            cat ${{APT_CONFIG:-/dev/null}} - >conf <<<"Dir \"$PWD\"; Dir::State::status \"$PWD/status\"; APT::Sandbox::User \"$(id -un)\";"
            export APT_CONFIG=$PWD/conf; apt-get update >&2; apt-get download one two six >&2; cat *.deb; cd ..; rm -r apt"#
        );
        assert_eq!(run(&setup, &format!("--allow @apt {flags}"), &script).ok().stdout, "onesixtwo", "{scheme} {flags}");
    }
}
