//! `@npm` and the other lists. Their hosts lead to the local upstream.

use super::*;

/// A script that prints the status of each `METHOD URL`.
fn statuses(requests: &[&str]) -> String {
    requests.iter().map(|request| format!("curl -so /dev/null -w '%{{http_code}} ' -X {request}\n")).collect()
}

fn received(setup: &Setup) -> Vec<String> {
    setup
        .upstream
        .requests()
        .iter()
        .map(|seen| format!("{} https://{}{}", seen.method, seen.host, seen.target))
        .collect()
}

#[test]
fn a_list_allows_downloads_and_nothing_that_publishes() {
    let reads = [
        "GET https://registry.npmjs.org/@acme%2fgreet",
        "POST https://registry.npmjs.org/-/npm/v1/security/advisories/bulk",
        "GET https://pypi.org/simple/greet/",
        "GET https://crates.io/api/v1/crates?q=greet",
        "GET https://storage.googleapis.com/proxy-golang-org-prod/a.zip?Signature=b",
        "GET https://de.archive.ubuntu.com/ubuntu/dists/noble/InRelease",
    ];
    let others = [
        "PUT https://registry.npmjs.org/greet",
        "POST https://registry.npmjs.org/-/v1/login",
        "PUT https://registry.npmjs.org/-/npm/v1/security/advisories/bulk",
        "GET https://registry.npmjs.org/ --http1.1 -H 'Connection: Upgrade' -H 'Upgrade: websocket'",
        "POST https://pypi.org/legacy/",
        "POST https://pypi.org/-/npm/v1/security/advisories/bulk",
        "PUT https://crates.io/api/v1/crates/new",
        "GET https://storage.googleapis.com/another-bucket/a",
        "PUT https://storage.googleapis.com/proxy-golang-org-prod/a",
    ];
    let mut setup = fixture();
    setup.stand_in_for(&reads.map(|read| read.split('/').nth(2).unwrap()));
    let output = run(&setup, "--allow @npm @pypi,@crates @go @apt", &(statuses(&reads) + &statuses(&others))).ok();
    assert_eq!(output.stdout, "200 ".repeat(reads.len()) + &"403 ".repeat(others.len()));
    assert_eq!(received(&setup), reads);
    assert_contains(&output.stderr, "0 writes made");
}

#[test]
fn a_workspace_keeps_a_list_and_shows_its_hosts() {
    let mut setup = fixture();
    setup.stand_in_for(&["registry.npmjs.org", "pypi.org"]);
    setup.config["workspaces"] = json!({"build": {"allow": ["@npm"]}});
    let audit = "POST https://registry.npmjs.org/-/npm/v1/security/advisories/bulk";
    let output = run(&setup, "--workspace build --mode read_only", &statuses(&[audit, "GET https://pypi.org/"]));
    assert_eq!(received(&setup), [audit]);
    assert_contains(&output.stderr, "to allow what was refused: --allow @pypi");
    let shown = setup.dir.keyhatch(&["authority"]).ok().stdout;
    assert_contains(&shown, "on registry.npmjs.org, registry.yarnpkg.com; downloads and audits only");

    assert_contains(&run(&setup, "--allow @pip", "true").stderr, "there is no list `@pip`, only @npm, @pypi");
    setup.config["workspaces"]["build"]["allow"] = json!(["@pip"]);
    assert_contains(&setup.save().keyhatch(&["check"]).stderr, "there is no list `@pip`");
}

#[test]
#[ignore = "needs Node"]
fn npm_installs_and_audits_but_cannot_publish() {
    let mut setup = fixture();
    setup.stand_in_for(&["registry.npmjs.org"]);
    setup.dir.write("package/package.json", r#"{"name": "greet", "version": "1.0.0"}"#);
    setup.dir.write("package.json", r#"{"name": "mine", "version": "1.0.0", "files": []}"#);
    Output::of(&mut setup.dir.command("tar", &["czf", "greet.tgz", "package"]), "").ok();
    let tarball = std::fs::read(setup.dir.path("greet.tgz")).unwrap();
    setup.upstream.respond(move |seen| match seen.target.as_str() {
        "/greet" => {
            let dist = json!({"tarball": "https://registry.npmjs.org/greet.tgz"});
            let versions = json!({"1.0.0": {"name": "greet", "version": "1.0.0", "dist": dist}});
            Reply::json(200, json!({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))
        }
        "/greet.tgz" => Reply::new(200, tarball.clone()),
        _ => Reply::json(200, json!({})),
    });
    let script = "export npm_config_update_notifier=false npm_config_fetch_retries=0
        npm install greet && ! npm publish --//registry.npmjs.org/:_authToken=made-up";
    let output = run(&setup, "--allow @npm", script).ok();
    assert_contains(&output.stdout, "found 0 vulnerabilities");
    assert_contains(&output.stderr, "403");
    assert!(setup.upstream.requests().iter().all(|seen| seen.method != "PUT"));
}
