//! How a workspace's permissions are labelled for people.

use super::*;

fn rows(workspace: &str) -> Vec<Power> {
    Fixture::new(workspace).workspace().authority_snapshot().rows("w")
}

fn labels(workspace: &str) -> Vec<String> {
    let line = |row: Power| {
        let unseen = if row.writes_unseen() { "unseen" } else { "" };
        let parts = [&row.operation(), row.kind_name(), row.access(), unseen, &row.extent().unwrap_or_default()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" | ")
    };
    rows(workspace).into_iter().map(line).collect()
}

fn grant_labels(keys: &str) -> Vec<String> {
    labels(&format!("connectors: [{{{keys}}}]"))
}

#[test]
fn a_row_says_what_is_not_obvious_from_its_name() {
    assert_eq!(
        grant_labels("connector: api, tools: [clone, push, query, socket, loud], routes: ['GET /a', 'PUT /a', '* /b']"),
        [
            "clone | read | reads",
            "push | write | writes with approval | a push, which can also force or delete a ref",
            "query | read | reads | any GraphQL query that the credential may make",
            "socket | write | writes with approval | a WebSocket, whose messages are not checked",
            "route GET /a | read | reads | on api.example, git.example",
            "route PUT /a | write | writes with approval | on api.example, git.example",
            "route * /b | delete | writes with approval | on api.example, git.example",
            "loud | opt_in | opt-in",
            "downloads | download | no credential | on files.example; only where a response redirects or links",
        ]
    );
    assert_eq!(
        grant_labels(
            "connector: forge, tools: [search, comment, merge, query], where: {repo: web}, autonomous: targets"
        )[..4],
        [
            "search | read | reads | only a search that its own qualifiers confine",
            "comment | write | writes within targets | unseen",
            "merge | write | writes with approval",
            "query | read | reads | only the GraphQL fields that its connector lists",
        ]
    );
    assert_eq!(
        grant_labels("connector: http, tools: [get], hosts: [a.example], autonomous: true"),
        ["get | read | reads | on a.example"]
    );
    assert_eq!(grant_labels("connector: site, tools: '*'")[0], "read | read | reads | on acme.sites.example");
}

#[test]
fn a_write_with_no_credential_is_shown_as_unseen() {
    let workspace = "allow: [a.example, {host: b.example, methods: [GET]}, '@pypi']";
    assert_eq!(
        labels(workspace),
        [
            "host | no credential | unseen",
            "host | no credential",
            "host | no credential | on pypi.org, files.pythonhosted.org; downloads only",
        ]
    );
    assert!(rows(workspace).iter().all(|row| row.active && row.allow.is_some()));
}

#[test]
fn a_server_s_granted_tools_are_shown_before_it_lists_them() {
    let keys = "connector: notes, tools: ['*', find, {name: edit, where: {page: []}}]";
    assert_eq!(
        grant_labels(keys),
        [
            "* | write | writes with approval | as soon as the server lists its tools",
            "find | read | reads | as soon as the server lists its tools",
        ]
    );
    assert!(rows(&format!("connectors: [{{{keys}}}]")).iter().all(|row| row.power_type == PowerType::Undiscovered));
    // Its next listing needs a review.
    assert!(grant_labels("connector: wiki, tools: '*'").is_empty());
}

#[test]
fn each_row_has_its_grant_s_facts_but_a_download_has_no_credential() {
    let rows = rows(
        "{actor: ops, connectors: [{connector: api, id: a, credential: c, tools: [read], rate: 5/s, where: {repo: web}}]}",
    );
    assert_eq!(json!(rows[0].limits), json!({"repo": "web"}));
    let facts = |row: &Power| json!([row.workspace, row.actor, row.connector, row.credential, row.rate, row.max_calls]);
    assert_eq!(facts(&rows[0]), json!(["w", "ops", "api", "c", "5/s", 70]));
    assert_eq!(facts(&rows[1]), json!(["w", "ops", "api", null, "5/s", 70]));
    assert_eq!(grant_labels("connector: api, tools: [read], credential: null"), ["read | read | reads"]);
}
