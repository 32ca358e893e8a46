//! The scope of GraphQL calls and searches, by the built-in `github` connector's own list.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::config::Document;
use crate::connector::{Connector, IdKind, Scope};
use crate::model::problem::Problems;

static GITHUB: LazyLock<Connector> = LazyLock::new(|| {
    let (connector, problems) = build(include_str!("../../../config/connectors/github.yaml"));
    assert_eq!(problems, "");
    connector
});

fn build(declaration: &str) -> (Connector, String) {
    let (declared, mut problems) = (Document::parse("test", declaration).unwrap().into_typed(), Problems::default());
    let connector = Connector::build(declared.unwrap(), &mut problems);
    (connector, problems.0.iter().map(|problem| problem.message.as_str()).collect())
}

fn scope(tool: &str, args: Value) -> Scope {
    GITHUB.scope_of(GITHUB.tools.get(tool).unwrap(), &args).unwrap()
}

/// The targets and then the targeted ids, or else the problem.
fn outcome(scope: &Scope) -> Result<String, String> {
    let targets = GITHUB.targets_in(&scope.resources).unwrap().into_iter().map(|target| target.value);
    let named = Vec::from_iter(targets.chain(scope.targeted_ids().map(String::from)));
    scope.problem.clone().map_or(Ok(named.join(" ")), Err)
}

/// `WEB` in `document` stands for the field that gives `acme/web`.
fn query(document: &str, variables: Value) -> Result<String, String> {
    let document = document.replace("WEB", r#"repository(owner: "acme", name: "web")"#);
    outcome(&scope("graphql_query", json!({"query": document, "variables": variables})))
}

#[track_caller]
fn assert_fails(result: Result<String, String>, words: &str) {
    assert!(result.as_ref().is_err_and(|problem| problem.contains(words)), "{result:?} lacks {words}");
}

#[test]
fn a_query_reaches_what_its_entries_name() {
    for (document, named) in [
        ("{ viewer { login } rateLimit { remaining } __typename }", ""),
        (r#"{ __type(name: "Issue") { fields { name type { name } } } }"#, ""),
        ("{ WEB { issues { edges { cursor node { body author { login } } } pageInfo { endCursor } } } }", "acme/web"),
        ("{ WEB { pullRequest { headRepository { name owner { login } } } parent { description } } }", "acme/web"),
        (r#"{ WEB { id } viewer: repository(owner: "a", name: "b") @skip(if: true) { id } }"#, "acme/web a/b"),
        (r#"query A { WEB { id } } query B { repository(owner: "a", name: "b") { id } }"#, "acme/web a/b"),
        (r#"{ ...F } fragment F on Query { ... { repository(owner: "\u0061", name: """b""") { id } } }"#, "a/b"),
        (
            r#"{ node(id: "A") { ... on Issue { body } } nodes(ids: ["B", "A"]) { id } c: nodes(ids: "C") { id } }"#,
            "A B C",
        ),
        (r#"{ search(query: "x repo:a/b", type: ISSUE) { nodes { ... on Issue { body } } } }"#, "a/b"),
    ] {
        assert_eq!(query(document, Value::Null).as_deref(), Ok(named), "{document}");
    }
}

#[test]
fn a_field_that_leads_elsewhere_or_is_unknown_does_not_pass() {
    for (document, field) in [
        ("{ viewer { repositories { totalCount } } }", "User.repositories"),
        ("{ viewer { login: repositories { totalCount } } }", "User.repositories"),
        (r#"{ resource(url: "x") { url } }"#, "Query.resource"),
        ("{ WEB { forks { totalCount } } }", "Repository.forks"),
        ("{ WEB { tempCloneToken @include(if: false) } }", "Repository.tempCloneToken"),
        ("{ WEB { name { more } } }", "Repository.name"),
        (r#"{ WEB { owner { repository(name: "b") { id } } } }"#, "RepositoryOwner.repository"),
        ("{ WEB { parent { issues { totalCount } } } }", "Repository.issues"),
        ("{ WEB { parent { defaultBranchRef { target { oid } } } } }", "Ref.target"),
        ("{ WEB { parent { ... on Node { ... on Repository { object { oid } } } } } }", "Repository.object"),
        ("{ WEB { ...F parent { ...F } } } fragment F on Repository { issue { body } }", "Repository.issue"),
        ("{ WEB { issue { timelineItems { totalCount } } } }", "Issue.timelineItems"),
        ("{ WEB { issue { bodyHTML } } }", "Issue.bodyHTML"),
        ("{ WEB { issue { parent { ... on Comment { body } } } } }", "Comment.body"),
        ("{ WEB { issue { parent { repository { issues { totalCount } } } } } }", "Repository.issues"),
        ("{ WEB { issue { projectItems { nodes { content { __typename } } } } } }", "ProjectV2Item.content"),
        ("{ WEB { pullRequest { closingIssuesReferences { edges { node { title } } } } } }", "Issue.title"),
        ("{ WEB { pullRequest { headRepository { description } } } }", "Repository.description"),
        ("{ WEB { pullRequest { headRef { target { oid } } } } }", "Ref.target"),
        ("{ WEB { ref { compare { commits { totalCount } } } } }", "Comparison.commits"),
        ("query A { WEB { id } } query B { viewer { gists { totalCount } } }", "User.gists"),
        ("{ ... on Mutation { createIssue { issue { id } } } }", "Mutation.createIssue"),
        ("{ WEB @export { id } }", "@export"),
        ("{ ...F }", "not defined"),
        ("{ ...F } fragment F on Query { a } fragment F on Query { __typename }", "twice"),
        (r#"{ repository(owner: "a", owner: "acme", name: "web") { id } }"#, "twice"),
        (r#"{ repository(name: "web") { id } }"#, "`owner`"),
        (r#"{ repository(owner: "acme", name: "we\\u0062") { id } }"#, "`name`"),
        ("{ node(id: 7) { id } }", "plain string"),
        (r#"{ search(query: "x", type: ISSUE) { issueCount } }"#, "`repo:`"),
        (r#"{ search(query: "repo:a/b", type: REPOSITORY) { __typename } }"#, "`type`"),
    ] {
        assert_fails(query(document, Value::Null), field);
    }
}

#[test]
fn a_variable_has_its_value_or_else_its_operations_default() {
    let operation = |name: &str, default: &str| format!(r#"query {name}($name: String = "{default}") {{ ...F }} "#);
    let fragment = r#"fragment F on Query { repository(owner: "acme", name: $name) { id } }"#;
    let document = operation("A", "web") + &operation("B", "payroll") + fragment;
    assert_eq!(query(&document, Value::Null).unwrap(), "acme/web acme/payroll");
    assert_eq!(query(&document, json!({"name": "docs"})).unwrap(), "acme/docs");
    assert_fails(query(&document, json!({"name": null})), "has a default");
    assert_fails(query(&document, json!({"name": ["web"]})), "plain name");
    assert_fails(query(&format!("{{ ...F }} {fragment}"), json!({"name": "web"})), "not declared");
}

#[test]
fn repeated_fragments_and_variables_take_bounded_work() {
    let chain = |last: &str| {
        let link = |n: usize| format!("fragment F{n} on Repository{{...F{0} ...F{0} ...F0}}", n + 1);
        format!("{} fragment F3000 on Repository {{ {last} }}", (0..3000).map(link).collect::<String>())
    };
    assert_eq!(query(&format!("{{ WEB {{ ...F0 }} }} {}", chain("id")), Value::Null).unwrap(), "acme/web");
    assert_fails(query(&format!("{{ WEB {{ ...F0 }} }} {}", chain("forks")), Value::Null), "Repository.forks");
    assert_fails(query(&("{ WEB { ...F0 } }".repeat(20) + &chain("id")), Value::Null), "too much");

    let document = format!("query($a: ID) {{ node(id: \"A\", pad: [{}]) {{ id }} }}", "$a ".repeat(10_000));
    assert_fails(query(&document, json!({"a": "x".repeat(1 << 20)})), "too large");
    let ids = Vec::from_iter((0..101).map(|n| n.to_string()));
    assert_fails(query("query($ids: [ID!]!) { nodes(ids: $ids) { id } }", json!({"ids": ids})), "more than 100");
}

#[test]
fn every_id_in_an_input_is_found_and_an_unknown_input_does_not_pass() {
    let create = |input: Value, selection: &str| {
        let document =
            format!("mutation($input: CreateIssueInput!) {{ createIssue(input: $input) {{ {selection} }} }}");
        scope("graphql_create_issue", json!({"query": document, "variables": {"input": input}}))
    };
    let input = json!({"assigneeIds": ["U", "L"], "repositoryId": "R", "labelIds": ["L"], "statusId": null});
    let found = create(input.clone(), "issue { url }");
    assert_eq!((outcome(&found).as_deref(), found.ids["U"]), (Ok("L R"), IdKind::Harmless));
    assert_eq!(found.input, Some(json!({"input": input})));

    assert_fails(outcome(&create(input, "issue { author { ... on User { gists } } }")), "User.gists");
    for (input, words) in [
        (json!({"agentAssignment": {"targetRepositoryId": "X"}, "repositoryId": "R"}), "input.agentAssignment"),
        (json!({"title": [{"id": "X"}], "repositoryId": "R"}), "input.title"),
        (json!({"labelIds": [{"id": "X"}], "repositoryId": "R"}), "plain string"),
    ] {
        let found = create(input, "__typename");
        assert_fails(outcome(&found), words);
        assert!(found.ids.contains_key("R"));
    }
    assert_fails(outcome(&create(json!({"assigneeIds": ["U"]}), "__typename")), "no id");

    let review = |thread: &str| {
        let input = format!("{{ pullRequestId: $id, threads: [{{ {thread} }}] }}");
        let document =
            format!(r#"mutation($id: ID = "P") {{ addPullRequestReview(input: {input}) {{ __typename }} }}"#);
        outcome(&scope("graphql_add_pull_request_review", json!({"query": document})))
    };
    assert_eq!(review("line: 1").unwrap(), "P");
    assert_fails(review(r#"otherId: "X""#), "input.threads.otherId");
}

#[test]
fn a_search_passes_only_if_no_reading_of_it_gets_round_its_qualifiers() {
    let search = |text: &str, is_advanced: bool| {
        outcome(&scope("search_issues", json!({"q": text, "advanced_search": is_advanced})))
    };
    for text in [
        "repo:a/b",
        "( login OR logout ) label:bug repo:a/b state:open",
        "(x AND (y OR z)) NOT w -label:\"on hold\",bug repo:a/b",
        "\"this OR (that\" send() \"TypeError:\" repo:a/b",
        "x repo:a/b OR y AND repo:a/b",
    ] {
        for is_advanced in [false, true] {
            assert_eq!(search(text, is_advanced).as_deref(), Ok("a/b"), "{text}");
        }
    }
    for text in ["repo:a/b repo:c/d", "repo:a/b REPO:c/d", "repo:a/b NOT -repo:c/d", "repo:a/b \" repo:c/d \""] {
        assert_eq!(search(text, true).as_deref(), Ok("a/b c/d"), "{text}");
    }
    assert_eq!(search("x (repo:a/b OR repo:c/d)", true).unwrap(), "a/b c/d");
    assert_fails(search("x (repo:a/b OR repo:c/d)", false), "`repo:`");

    for text in [
        "",
        "secret",
        "repo:a/b OR secret",
        "secret or repo:a/b",
        "repo:a/b || secret",
        "(repo:a/b OR secret)",
        "( x ) OR ( secret ) repo:a/b",
        "repo:a/b x) OR (secret",
        "repo:a/b f(x OR secret)",
        "repo:a/b (x)OR(secret)",
        "repo:a/b f(x)OR(secret)",
        "repo:a/b \"x\"OR\"secret\"",
        "-repo:a/b",
        "- repo:a/b",
        "NOT repo:a/b",
        "NOT (x repo:a/b )",
        "-( repo:a/b )",
        "label: repo:a/b",
        "xrepo:a/b",
        "\" repo:a/b \"",
        "\" repo:a/b",
        "x\"y \" repo:a/b \"z\"",
        "(\"x \" repo:a/b \"y\")",
        "\"x\\\" repo:a/b \"y\\\"",
        "“ repo:a/b ”",
        "repo:a/b\tOR\tsecret",
        "repo:a/b\u{a0}OR\u{a0}secret",
        "repo:a/b,c/d",
        "repo:a/b ,c/d",
        "repo:a/b repo:\"c/d\"",
        "repo:a/b repo:c",
        "repo:a/*",
        "repo:a/b org:c",
        "repo:a/b (USER:c)",
        "repo:a/b owner:c",
        "(((((( repo:a/b ))))))",
    ] {
        for is_advanced in [false, true] {
            assert!(search(text, is_advanced).is_err(), "{text}");
        }
    }
}

#[test]
fn a_mistake_in_a_list_is_reported() {
    let problems = |keys: &str| {
        let tool = "{ name: query, method: POST, url: 'https://api.example/graphql', graphql: query }";
        let targets = "targets: { team: { value: '{team}' } }";
        build(&format!("{{ schema: 1, id: api, hosts: [api.example], tools: [{tool}], {targets}, {keys} }}")).1
    };
    let entries = "entries: { team: { type: Team, target: { team: key } } }";
    assert_eq!(problems(&format!("graphql: {{ {entries} }}")), "");
    for (keys, words) in [
        ("views: { within: { Team: 'name, id' } }", "`name,` is not a GraphQL name"),
        ("views: { within: { Team: 'parent:Team@outsid' } }", "no view `outsid`"),
        ("views: { within: { Team: 'parent:Team@outside', Team User: 'parent:Team' } }", "listed in two ways"),
        ("inputs: { open.input: 'teamId:Id' }", "`Id` is not `ID`"),
        ("forbidden: { open.input.branch: ':' }", "not a plain field"),
        ("lookup: team", "not an entry with `ids`"),
        ("nodes: { Team: { name: '{a b}' } }", "not a GraphQL name"),
        ("nodes: { Team: { name: '{name}', target: { tem: key } } }", "`tem` is not an argument"),
    ] {
        let found = problems(&format!("graphql: {{ {entries}, {keys} }}"));
        assert!(found.contains(words), "{keys}: {found}");
    }
}
