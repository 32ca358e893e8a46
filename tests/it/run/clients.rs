use super::*;

/// The guest finds the installed tools under `$TOOLS`.
fn with_tools() -> Setup {
    let mut setup = fixture();
    setup.dir.env.insert("TOOLS".into(), built("tools").display().to_string());
    setup
}

/// `client` fetches each URL that it is given, and prints its status.
fn assert_works_unchanged(setup: &Setup, client: &str) {
    let before = setup.upstream.requests().len();
    let script = format!("{client} https://api.test/ping https://api.test/undeclared https://other.test/");
    assert_eq!(run(setup, "--with api --allow other.test", &script).ok().stdout, "200\n403\n200\n", "{client}");
    let sent = setup.upstream.requests().split_off(before);
    let keys: Vec<_> = sent.iter().map(|seen| seen.header("authorization")).collect();
    assert_eq!(keys, [Some(&*format!("Bearer {SECRET}")), None], "{client}");
}

#[test]
fn curl_works_unchanged() {
    assert_works_unchanged(&fixture(), "curl -sw '%{http_code}\\n' -o /dev/null -o /dev/null -o /dev/null");
}

#[test]
#[ignore = "needs Java and Python"]
fn http_clients_work_unchanged_whether_or_not_they_know_of_proxies() {
    let setup = with_tools();
    setup.dir.write(
        "Fetch.java",
        "import java.net.URI; import java.net.http.*;
        class Fetch { public static void main(String[] urls) throws Exception { for (String url : urls) {
            var request = HttpRequest.newBuilder(URI.create(url)).build();
            System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).statusCode());
        } } }",
    );
    let clients = [
        "$TOOLS/venv/bin/python -c 'import requests, sys; [print(requests.get(url).status_code) for url in sys.argv[1:]]'",
        "$TOOLS/venv/bin/python -c 'import httpx, sys; [print(httpx.Client(http2=True).get(url).status_code) for url in sys.argv[1:]]'",
        "node --input-type=module -e 'for (const url of process.argv.slice(1)) console.log((await fetch(url)).status)'",
        "java Fetch.java",
    ];
    for client in clients {
        assert_works_unchanged(&setup, client);
    }
}

#[test]
#[ignore = "needs Node and Python"]
fn pip_and_npm_install_from_an_allowed_index() {
    let mut setup = with_tools();
    let allow = json!(["other.test", {"host": "files.test", "methods": ["GET"]}]);
    setup.config["workspaces"] = json!({"build": {"allow": allow}});
    setup.dir.write("wheel/greet.py", "print('from pip')");
    setup.dir.write("wheel/greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n");
    setup.dir.write("wheel/greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    setup.dir.write("wheel/greet-1.dist-info/RECORD", "");
    setup.dir.write("package/package.json", r#"{"name": "@acme/greet", "version": "1.0.0"}"#);
    setup.dir.write("package/index.js", "console.log('from npm')");
    let pack = "tar czf greet.tgz package && cd wheel && python3 -m zipfile -c ../greet-1-py3-none-any.whl *";
    Output::of(&mut setup.dir.command("sh", &["-c", pack]), "").ok();
    let folder = setup.dir.path("");
    setup.upstream.respond(move |seen| match seen.target.as_str() {
        "/simple/greet/" => {
            Reply::new(200, "<a href='/greet-1-py3-none-any.whl'>greet-1-py3-none-any.whl</a>").header("content-type", "text/html")
        }
        "/@acme%2fgreet" => {
            let version = json!({"name": "@acme/greet", "version": "1.0.0", "dist": {"tarball": format!("https://{}/greet.tgz", seen.host)}});
            Reply::json(200, json!({"name": "@acme/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}))
        }
        file => std::fs::read(folder.join(&file[1..])).map_or(Reply::new(404, ""), |bytes| Reply::new(200, bytes)),
    });
    for host in ["other.test", "files.test"] {
        let script = format!(
            "set -e; mkdir {host}; cd {host}; echo '{{}}' >package.json
            $TOOLS/venv/bin/python -m pip install -q --disable-pip-version-check --no-cache-dir -t . -i https://{host}/simple greet
            npm install --no-audit --no-update-notifier --fetch-retries 0 --registry https://{host} @acme/greet >&2
            $TOOLS/venv/bin/python greet.py; node -e 'require(\"@acme/greet\")'"
        );
        assert_eq!(run(&setup, "--workspace build --max-calls 0", &script).ok().stdout, "from pip\nfrom npm\n");
    }
}

/// Answers the queries that gh makes with the fields of GitHub's schema that it reads.
fn github(seen: &ReceivedRequest) -> Reply {
    let repository = json!({
        "id": "R_1", "name": "web", "owner": {"login": "acme"}, "hasIssuesEnabled": true, "viewerPermission": "WRITE",
        "defaultBranchRef": {"name": "main"},
    });
    let with = |field: &str, value: Value| {
        let mut repository = if field == "issues" { json!({"hasIssuesEnabled": true}) } else { json!({}) };
        repository[field] = value;
        json!({"repository": repository})
    };
    let data = match seen.text() {
        "" => return Reply::json(200, json!({"login": "acme-bot"})),
        text if text.contains("IssueList") => {
            with("issues", json!({"totalCount": 1, "nodes": [{"number": 7, "title": "Login fails"}]}))
        }
        text if text.contains("PullRequestForBranch") => with("pullRequests", json!({"nodes": []})),
        text if text.contains("createPullRequest") => {
            json!({"createPullRequest": {"pullRequest": {"id": "PR_1", "url": "https://github.com/acme/web/pull/8"}}})
        }
        _ => json!({"repository": repository}),
    };
    Reply::json(200, json!({"data": data}))
}

#[test]
#[ignore = "needs gh"]
fn gh_acts_on_the_account_and_cannot_go_beyond_its_tools() {
    let mut setup = with_tools().with_built_ins();
    setup.stand_in_for(&["api.github.com", "github.com"]);
    setup.upstream.respond(github);
    setup.dir.env.extend(
        [("GITHUB_TOKEN", SECRET), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "0")]
            .map(|(k, v)| (k.into(), v.into())),
    );
    let gh = |words: &str| {
        run(
            &setup,
            "--with github --autonomous github.graphql_create_pull_request",
            &format!("$TOOLS/conda/bin/gh {words}"),
        )
    };
    assert_eq!(gh("api user --jq .login").ok().stdout, "acme-bot\n");
    assert_contains(&gh("issue list --repo acme/web").ok().stdout, "Login fails");
    let created = gh("pr create --repo acme/web --base main --head work --title Mend --body 'The login form.'").ok();
    assert_contains(&created.stdout, "/pull/8");
    let allowed = setup.upstream.requests();
    assert!(allowed.iter().all(|seen| seen.header("authorization") == Some(&format!("Bearer {SECRET}"))));

    for (words, code) in [
        ("api -X DELETE repos/acme/web", "not_granted"),
        (
            "api graphql -f query='mutation { archiveRepository(input: {repositoryId: \"R_1\"}) { clientMutationId } }'",
            "not_granted",
        ),
        ("api repos/acme/web/issues -f title=Spam", "approval_pending"),
    ] {
        assert_contains(&gh(words).stdout, code);
    }
    assert_eq!(setup.upstream.requests().len(), allowed.len());

    run(&setup, "--with github", "git ls-remote git@github.com:acme/web.git");
    let basic = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, format!("x-access-token:{SECRET}"));
    let fetch = &setup.upstream.requests()[allowed.len()];
    assert_eq!((&*fetch.host, fetch.header("authorization")), ("github.com", Some(&*format!("Basic {basic}"))));
}
