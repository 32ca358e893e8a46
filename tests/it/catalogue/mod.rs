//! The built-in connectors of everyday services, each against a stand-in that answers with its tools' examples.

mod decisions;
mod descriptions;
mod gmail;
mod sdks;
mod secret_fields;
mod slack;
mod start;

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "made-up-key-0123456789abcdef";
const GOOGLE: &[(&str, &str)] =
    &[("GOOGLE_CLIENT_ID", "1234.apps.test"), ("GOOGLE_CLIENT_SECRET", SECRET), ("GOOGLE_REFRESH_TOKEN", SECRET)];
const TOKEN_HOST: &str = "oauth2.googleapis.com";
/// An id, the stand-in's host, and the variables in which a user has the credential.
type Service = (&'static str, &'static str, &'static [(&'static str, &'static str)]);
const SERVICES: [Service; 10] = [
    ("gitlab", "gitlab.com", &[("GITLAB_TOKEN", KEY)]),
    ("gmail", "gmail.googleapis.com", GOOGLE),
    ("google_calendar", "www.googleapis.com", GOOGLE),
    ("google_drive", "www.googleapis.com", GOOGLE),
    ("jira", "acme.atlassian.net", &[("JIRA_SITE", "acme"), ("JIRA_EMAIL", "ada@acme.test"), ("JIRA_API_TOKEN", KEY)]),
    ("linear", "api.linear.app", &[("LINEAR_API_KEY", KEY)]),
    ("notion", "api.notion.com", &[("NOTION_TOKEN", KEY)]),
    ("sentry", "sentry.io", &[("SENTRY_AUTH_TOKEN", KEY)]),
    ("slack", "slack.com", &[("SLACK_BOT_TOKEN", KEY)]),
    ("stripe", "api.stripe.com", &[("STRIPE_SECRET_KEY", KEY)]),
];

fn declaration(id: &str) -> Value {
    let text = std::fs::read_to_string(repository().join(format!("config/connectors/{id}.yaml"))).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The path of a tool's URL, with `*` for each segment that has a placeholder.
fn path_pattern(url: &str) -> Vec<&str> {
    let path = url.strip_prefix("https://").and_then(|rest| rest.split_once('/')).map_or(url, |(_, path)| path);
    path.trim_start_matches('/').split('/').map(|part| if part.contains('{') { "*" } else { part }).collect()
}

/// The example of the tool that `seen` is a call of.
fn example_for(declared: &Value, seen: &ReceivedRequest) -> Value {
    let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
    let given = path_pattern(path);
    let fitting = items(&declared["tools"]).iter().filter(|tool| {
        let own = path_pattern(text(&tool["url"]));
        let root = tool["example"]["data"].as_object().and_then(|data| data.keys().next());
        tool["method"] == *seen.method
            && own.len() == given.len()
            && own.iter().zip(&given).all(|(own, given)| *own == "*" || own == given)
            && (tool["query"]["alt"].is_null() || query.contains("alt=media"))
            && (path != "/graphql" || root.is_some_and(|root| seen.text().contains(&format!(" {root}"))))
    });
    let best = fitting.max_by_key(|tool| path_pattern(text(&tool["url"])).iter().filter(|part| **part != "*").count());
    best.map_or(json!({}), |tool| tool["example"].clone())
}

/// The service's stand-in, with the user's variables set and nothing granted.
fn service(id: &str) -> Setup {
    let (_, host, variables) = SERVICES.into_iter().find(|service| service.0 == id).unwrap();
    let (mut setup, declared) = (Setup::new().with_built_ins(), declaration(id));
    setup.stand_in_for(&[host, TOKEN_HOST]);
    setup.upstream.respond(move |seen| match seen.target.as_str() {
        "/token" => Reply::json(200, json!({"access_token": KEY, "token_type": "Bearer", "expires_in": 3600})),
        _ => match example_for(&declared, seen) {
            Value::String(text) => Reply::new(200, text),
            example => Reply::json(200, example),
        },
    });
    setup.dir.env.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    setup.dir.env.remove("KEYHATCH_LOG");
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup
}

/// The same, with all tools granted to `acme`. `terms` has the grant's other keys.
fn granted(id: &str, terms: Value) -> Setup {
    let (mut setup, declared) = (service(id), declaration(id));
    let fields =
        items(&declared["auth"]["fields"]).iter().filter(|field| setup.dir.env.contains_key(text(&field["env"])));
    let fields: Value = fields.map(|field| (text(&field["key"]), json!({"env": field["env"]}))).collect();
    setup.config["credentials"]["key"] = json!({"connector": id, "fields": fields});
    let mut grant = json!({"connector": id, "credential": "key", "tools": "*"});
    grant.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
    setup.config["workspaces"]["acme"] = json!({"connectors": [grant]});
    setup
}

/// What the API received, without the requests for an access token.
fn received(setup: &Setup) -> Vec<ReceivedRequest> {
    setup.upstream.requests().into_iter().filter(|seen| seen.target != "/token").collect()
}

fn shown(setup: &Setup, id: &str) -> Value {
    setup.save().keyhatch(&["connector", "show", id, "--json"]).ok().json()
}

#[test]
fn each_credential_verifies_and_each_tool_has_a_line_an_example_and_arguments_that_work() {
    for (id, ..) in SERVICES {
        let setup = granted(id, json!({"autonomous": true}));
        let verified = setup.save().keyhatch(&["credential", "verify", "key", "--json"]).json();
        assert_eq!((&verified[0]["result"], received(&setup).len()), (&json!("ok"), 1), "{id}: {verified}");

        let (declared, tools) = (declaration(id), shown(&setup, id)["tools"].take());
        let world = setup.start();
        let by_name = items(&declared["tools"]).iter().zip(items(&tools)).filter(|(own, _)| own["git"].is_null());
        for (own, tool) in by_name {
            let (name, args) = (text(&tool["name"]), &tool["example_args"]);
            assert!(!own["summary"].is_null() && !own["example"].is_null(), "{id}.{name}");
            let token = |mode: &str| World::token(json!({"cmd": name, "mode": mode}));
            let before = received(&world).len();
            let mock = world.gateway.call(&token("mock"), id, name, args.clone()).ok();
            assert!(own["example"] == *mock.body || own["example"] == mock.json(), "{id}.{name}");
            if let Some(pointer) = own["paging"]["items"].as_str() {
                assert!(own["example"].pointer(pointer).is_some_and(Value::is_array), "{id}.{name}");
            }
            world.gateway.call(&token("live"), id, name, args.clone()).ok();
            assert_eq!(received(&world).len(), before + 1, "{id}.{name}");
        }
    }
}

#[test]
fn no_tool_is_about_keys_or_hooks() {
    for (id, ..) in SERVICES {
        for tool in items(&declaration(id)["tools"]) {
            let subject = format!("{} {}", path_pattern(text(&tool["url"])).join("/"), tool["graphql"]).to_lowercase();
            let words = ["token", "key", "secret", "oauth", "hook", "session", "variable", "setting"];
            assert!(!words.iter().any(|word| subject.contains(word)), "{id}: {subject}");
        }
    }
}
