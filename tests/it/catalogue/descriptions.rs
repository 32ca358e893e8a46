//! Each tool against its vendor's own description of the API, as the vendor's packages have it.

use super::*;

/// These are in Sentry's OpenAPI description of August 2026, which no package has.
const NEWER_THAN_SENTRYS_PACKAGE: [(&str, &str); 5] = [
    ("get_issue", "environment"),
    ("list_issue_events", "cursor"),
    ("list_releases", "cursor"),
    ("query_events", "cursor"),
    ("update_issue", "priority"),
];

fn run_script(script: &str, id: &str, input: &Value) -> Value {
    let dir = TestDir::new();
    let path = repository().join("tests/it/scripts/catalogue").join(script);
    let program = if script.ends_with(".py") { tool("venv/bin/python") } else { "node".into() };
    let mut command = dir.command(program, &[path.to_str().unwrap(), id]);
    Output::of(command.env("NODE_PATH", tool("node/node_modules")), &input.to_string()).ok().json()
}

/// `script` prints the operations, each with `method`, `path`, the names in its `query` and `body`, and perhaps `scopes`.
fn compare(id: &str, script: &str) {
    let (operations, declared) = (run_script(script, id, &Value::Null), declaration(id));
    let tools = shown(&service(id), id)["tools"].take();
    let mut problems = Vec::new();
    for (tool, own) in items(&tools).iter().zip(items(&declared["tools"])) {
        let (name, path) = (text(&tool["name"]), path_pattern(text(&tool["url"])));
        let is_it = |each: &&Value| each["method"] == tool["method"] && path_pattern(text(&each["path"])) == path;
        let Some(operation) = items(&operations).iter().find(is_it) else {
            problems.push(format!("{name}: no such operation"));
            continue;
        };
        let params = tool["params"].as_object().unwrap().values();
        for param in params.filter(|param| ["query", "body"].contains(&text(&param["in"]))) {
            let (place, field) = (text(&param["in"]), text(&param["name"]).split('.').next().unwrap());
            let is_newer = id == "sentry" && NEWER_THAN_SENTRYS_PACKAGE.contains(&(name, field));
            if own["body"]["from"] != field && !is_newer && !items(&operation[place]).contains(&field.into()) {
                problems.push(format!("{name}: no `{field}` in the {place}"));
            }
        }
        let Some(accepted) = operation["scopes"].as_array() else { continue };
        let scope = &tool["scopes"][0];
        // `drive.file` is accepted, but hides the files that the app did not create.
        let included = items(&declared["scope_includes"][text(scope)]);
        let narrower = included.iter().find(|other| accepted.contains(other) && !text(other).ends_with("/drive.file"));
        // A file's content is its `get` with `alt=media`, which a scope for metadata does not allow.
        if !accepted.contains(scope) || narrower.is_some() && !["download_file", "write_file"].contains(&name) {
            problems.push(format!("{name}: {scope} is not the narrowest of {accepted:?}"));
        }
    }
    assert!(problems.is_empty(), "{id}: {problems:#?}");
}

#[test]
#[ignore = "needs Google's Python client"]
fn googles_tools_are_in_its_discovery_documents_with_the_narrowest_scopes() {
    for id in ["gmail", "google_calendar", "google_drive"] {
        compare(id, "operations.py");
    }
}

#[test]
#[ignore = "needs Stripe's SDK"]
fn stripes_tools_are_in_its_generated_services() {
    compare("stripe", "operations.py");
}

#[test]
#[ignore = "needs the SDKs of Notion and Sentry"]
fn notions_and_sentrys_tools_are_in_their_generated_endpoints() {
    compare("notion", "operations.cjs");
    compare("sentry", "operations.cjs");
}

#[test]
#[ignore = "needs Linear's SDK"]
fn linears_documents_and_variables_fit_its_schema() {
    let mut tools = declaration("linear")["tools"].take();
    assert_eq!(run_script("linear_schema.cjs", "linear", &tools), json!([]));
    tools[0]["body"]["fields"]["query"] = "query { viewer { nmae } }".into();
    assert_eq!(run_script("linear_schema.cjs", "linear", &tools), json!(["get_viewer: no User.nmae"]));
}
