use super::*;

fn pack(dir: &TestDir, nh: &str, notices: &str) -> Output {
    let args = [env!("CARGO_BIN_EXE_keyhatch"), nh, notices, "test", "out put"];
    // The fastest setting, since the program under test is large.
    Output::of(dir.command(deployed("dist"), &args).env("GZIP", "-1"), "")
}

#[test]
#[ignore = "needs groff and the static nh"]
fn the_tarball_unpacks_into_working_programs_completions_and_man_pages() {
    let setup = Setup::new().with_built_ins();
    let dir = setup.save();
    pack(dir, built("nh").to_str().unwrap(), built("THIRD-PARTY-NOTICES").to_str().unwrap()).ok();
    let script = r#"
        (cd 'out put' && sha256sum --check --quiet ./*.sha256)
        mkdir local && tar -xzf 'out put'/keyhatch-*-test.tar.gz --strip-components 1 -C local
        local/bin/keyhatch run --workspace acme -- nh call api ping
        local/bin/keyhatch check local/share/doc/keyhatch/deploy/systemd/keyhatch.yaml
        source local/share/bash-completion/completions/keyhatch && complete -p keyhatch
        cd local/share/man/man1
        groff -Kutf8 -man -z -ww ./*.1 2>&1 | (! grep .)
        groff -Kutf8 -man -Tascii -P-cbou nh.1 keyhatch.1 keyhatch-audit-verify.1
    "#;
    let said = Output::of(&mut dir.command("bash", &["-euc", script]), "").ok().stdout;
    ["NH_CALL_TOKEN", "keyhatch-doctor(1)", "CHAIN:LENGTH:HASH"].iter().for_each(|part| assert_contains(&said, part));
    assert_contains(setup.upstream.last().header("authorization").unwrap(), SECRET);
    // A crate's own licence, and that of C code within a crate.
    let notices = dir.read("local/share/doc/keyhatch/THIRD-PARTY-NOTICES");
    ["pingora-core", "Apache License", "jemalloc/COPYING"].iter().for_each(|part| assert_contains(&notices, part));
}

#[test]
fn an_nh_that_needs_the_hosts_libraries_is_not_packed() {
    let dir = TestDir::new();
    assert_contains(&pack(&dir, env!("CARGO_BIN_EXE_nh"), "/dev/null").stderr, "is not static");
    assert!(!dir.path("out put").exists());
}
