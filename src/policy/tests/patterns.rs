//! Which patterns are refused as a grant is loaded.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::problem::KeyPath;

/// Loads the grant as a stored one is loaded, and returns the fixture and the problems found.
fn load_grant(keys: &str) -> (Fixture, String) {
    let (mut scene, mut problems) = (Fixture::with_grant(keys), Problems::default());
    Arc::get_mut(&mut scene.workspace_mut().grants[0]).unwrap().check_patterns(&KeyPath::default(), &mut problems);
    (scene, problems.0.iter().map(|problem| format!("{}. {}", problem.message, problem.hint)).collect())
}

fn pattern_problems(argument: &str, patterns: &[&str]) -> String {
    load_grant(&format!("connector: typed, tools: [put], where: {{{argument}: {}}}", json!(patterns))).1
}

#[test]
fn a_pattern_that_can_never_match_is_refused_with_its_cause() {
    for (argument, pattern, said) in [
        ("name", "acme/web", "at most 6 characters"),
        ("name", "a/web", "Write `web` alone"),
        ("name", "a/*", "its values match `^[a-z]"),
        ("name", "*/*", "its values match"),
        ("name", "abcd*efg", "at most 6"),
        ("name", "a", "at least 2"),
        ("name", "Web", "Did you mean `web`?"),
        ("name", "{a,b}", "in a list"),
        ("name", "a,b", "in a list"),
        ("name", "a|b", "in a list"),
        ("name", "[a-z]*", "Only `*` is special"),
        ("name", "^web$", "Only `*` is special"),
        ("name", "we?", "Only `*` is special"),
        ("name", "web ", "Remove the spaces"),
        ("name", "w\u{200b}b", "hidden characters"),
        ("mail", "ann", "its values match `@`"),
        ("ahead", "xy", "does not match"),
        ("state", "opne", r#"it takes "open" | "closed" | 7"#),
        ("state", "all", "it takes"),
        ("state", "x*", "it takes"),
        ("count", "ten", "it takes integer"),
        ("count", "1-5", "it takes integer"),
        ("count", "007", "it takes integer"),
        ("count", "a*", "it takes integer"),
        ("count", "1.5", "integer"),
        ("count", "0", "minimum"),
        ("count", "101", "maximum"),
        ("count", "13", "not allowed"),
        ("flag", "yes", "it takes boolean"),
        ("tags", "a b", "its values match"),
        ("either", "x*", "its values match `^v`"),
        ("tree", "root", "it takes \"leaf\""),
        ("fields", "*", "it takes object"),
        ("segment", "", "not empty"),
        ("segment", "..", "`..` segment"),
        ("path", "/docs/*", "no empty segment"),
        ("path", "docs/", "no empty segment"),
        ("text", "./docs/*", "`..` segment"),
    ] {
        let found = pattern_problems(argument, &[pattern]);
        assert!(found.contains("can never match") && found.contains(said), "{argument} {pattern:?}: {found}");
    }
    for (keys, said) in [
        ("connector: api, tools: [{name: push, where: {ref: main}}]", "refs/heads/main"),
        ("connector: api, tools: [{name: '*', where: {ref: 'heads/*'}}]", "refs/heads/main"),
        ("connector: http, tools: '*', where: {url: 'open.example/*'}", "whole URL"),
        ("connector: http, tools: '*', where: {url: open.example}", "whole URL"),
        ("connector: api, tools: [], routes: ['GET /a/../b']", "can never match"),
    ] {
        assert!(load_grant(keys).1.contains(said), "{keys}: {}", load_grant(keys).1);
    }
}

#[test]
fn a_pattern_that_can_match_is_taken() {
    for (argument, patterns) in [
        ("name", &["web", "w*", "*-*", "*", "*1", "abc*def"][..]),
        ("mail", &["*.example", "a@b"]),
        ("room", &["!abc", "!a*", "\\!abd"]),
        ("ahead", &["y", "y*"]),
        ("state", &["open", "*d", "7", "7.0"]),
        ("count", &["1", "100", "2*", "2.0"]),
        ("flag", &["true", "f*"]),
        ("tags", &["a_b", "a*"]),
        ("either", &["-5", "v*", "5*"]),
        ("tree", &["leaf"]),
        ("segment", &["acme/web", ".*", "..*"]),
        ("path", &["docs/*", "*/a.md", ".github/*"]),
        (
            "text",
            &["", " a ", "a,b", "{a,b}", "[Bug] *", "^x$", "-1", "not now", "Leads!*", "Leads!A1", "\\!x", "a/../b"],
        ),
    ] {
        assert_eq!(pattern_problems(argument, patterns), "", "{argument}");
    }
    for keys in [
        "connector: typed, tools: '*', where: {state: [all, open]}",
        "connector: api, tools: [push], where: {ref: ['refs/*', 'r*', '*/main']}",
        "connector: http, tools: '*', where: {url: ['https://open.example/*', '*', 'http*']}",
        "connector: wiki, tools: ['*', search]",
        "connector: wiki, tools: [pages.create], where: {space: 'any thing'}",
    ] {
        assert_eq!(load_grant(keys).1, "", "{keys}");
    }
}

#[test]
fn a_limit_that_was_probably_meant_in_another_syntax_gets_a_warning() {
    for (limit, said) in [
        ("'<=5000'", Some("For a bound")),
        ("'> -1.5'", Some("For a bound")),
        ("'a,b'", Some("Give each alternative")),
        ("'[ab]'", Some("Only `*` is special")),
        ("'^a'", Some("Only `*` is special")),
        ("'a$'", Some("Only `*` is special")),
        ("{not: 'a|b'}", Some("Give each alternative")),
        ("{max: 5.001}", None),
        ("{max: 5.5}", None),
        ("'<3you'", None),
        ("'<inf'", None),
        ("web", None),
    ] {
        let scene = Fixture::with_grant(&format!("connector: typed, tools: [put], where: {{text: {limit}}}"));
        let warning = scene.grant().pattern_warnings().next();
        assert!(
            warning.is_some() == said.is_some() && warning.unwrap_or_default().contains(said.unwrap_or("")),
            "{limit}"
        );
    }
    for (bound, warnings) in [("5.000", 1), ("1.500", 1), ("5.00", 0)] {
        let grant = format!(r#"{{"connector": "typed", "tools": "*", "where": {{"count": {{"max": {bound}}}}}}}"#);
        let spec = serde_json::from_str(&grant).unwrap();
        assert_eq!(super::grant(&spec, &yaml("{}")).pattern_warnings().count(), warnings, "{bound}");
    }
}

#[test]
fn an_exception_or_a_bound_that_could_never_apply_is_refused() {
    for (limit, said) in [
        ("text: {not: '!a'}", "`not` needs no `!`"),
        ("text: {not: 'a,b'}", "taken literally"),
        ("name: {not: Web}", "would exclude nothing"),
        ("text: {max: 5}", "is never a number"),
    ] {
        let errors = load_grant(&format!("connector: typed, tools: [put], where: {{{limit}}}")).1;
        assert!(errors.contains(said), "{limit}: {errors}");
    }
    for limit in ["text: {not: '[Bug]*'}", "count: {max: 5}", "unknown: {max: 5}", "text: {not: a}"] {
        assert_eq!(load_grant(&format!("connector: typed, tools: [put], where: {{{limit}}}")).1, "", "{limit}");
    }
    let (scene, _) = load_grant("connector: api, tools: [read], where: {repo: {not: '!a'}}");
    scene.expect(&[("api.read {repo: a}", "constraint")]);
}

#[test]
fn no_pattern_is_refused_that_matches_a_value_which_the_tool_takes() {
    let (rng, mut taken) = (&mut StdRng::seed_from_u64(3), 0);
    let (connector, pieces) = (&CONNECTORS["typed"], ["a", "v", "1", "0", "-", ".", "/", "@", "é", "open", "true"]);
    let tool = &connector.tools["put"];
    for _ in 0..3000 {
        let argument = *Vec::from_iter(tool.params.keys()).choose(rng).unwrap();
        let parts: Vec<&str> = (0..rng.random_range(1..4)).map(|_| *pieces.choose(rng).unwrap()).collect();
        let text = parts.concat();
        let values = [json!(text), text.parse().unwrap_or_default(), json!([text, text])];
        let is_taken = |value: &&Value| {
            let mut args = json!({"segment": "a", "path": "a"});
            args[argument] = (*value).clone();
            !value.is_null()
                && tool.validate_args(&mut args).is_ok()
                && tool.compile(&args, &connector.auth, &Default::default()).is_ok()
        };
        let glob: String = parts.iter().map(|part| if rng.random_ratio(1, 3) { "*" } else { part }).collect();
        if values.iter().any(|value| is_taken(&value)) && argument_limits::matches(&glob, &text) {
            assert_eq!(tool.can_match(argument, &glob), Ok(()), "{argument}: {glob} matches {text}");
            taken += 1;
        }
    }
    assert!(taken > 500, "only {taken} values were taken");
}

#[test]
fn an_exclusion_is_refused_and_a_grant_that_has_one_allows_nothing_by_it() {
    for patterns in [
        "['*', '!secret']",
        "['!secret', '*']",
        "['s*', ' !secret']",
        "['*', '\\!secret']",
        "['*', '-secret']",
        "['*', 'NOT secret']",
        "['*', '^secret']",
        "['*', '[^s]*']",
        "['*', '(?!secret)*']",
        "['*', '*/!secret']",
        "'!secret'",
    ] {
        for keys in [
            format!("tools: [read], where: {{repo: {patterns}}}"),
            format!("tools: [{{name: '*', where: {{repo: {patterns}}}}}]"),
        ] {
            let (scene, errors) = load_grant(&format!("connector: api, {keys}"));
            assert!(errors.contains("does not exclude"), "{keys}: {errors}");
            scene.expect(&[("api.read {repo: secret}", "constraint"), ("GET api.example/repos/secret", "constraint")]);
            assert!(scene.workspace().authority_snapshot().rows("w").is_empty(), "{keys}");
        }
    }
    let (scene, _) =
        load_grant("connector: api, tools: [read, {name: write, where: {repo: web}}], where: {repo: ['*', '!a']}");
    scene.expect(&[("api.write {repo: web}", "hold")]);
    let (scene, _) = load_grant("connector: api, tools: [read], where: {repo: '\\!a'}");
    scene.expect(&[("api.read {repo: '!a'}", "send"), ("api.read {repo: b}", "constraint")]);
}

#[test]
fn nothing_else_in_a_grant_can_be_meant_to_narrow_it_and_fail_to() {
    let (scene, errors) = load_grant("connector: api, tools: [], routes: ['GET /stars/**', 'GET /stars/!secret']");
    assert!(errors.contains("does not exclude"), "{errors}");
    scene.expect(&[("GET api.example/stars/secret", "not_granted")]);
    for terms in ["where: {repo: web}", "autonomous: false"] {
        let (scene, errors) = load_grant(&format!("connector: api, tools: [write, {{name: loud, {terms}}}]"));
        assert!(errors.contains("no terms of its own"), "{errors}");
        scene.expect(&[("api.write {repo: secret, notify: true}", "not_granted")]);
    }
    for entry in ["'!delete'", "'-delete'", "{name: 'delete_*', autonomous: false}"] {
        let (scene, errors) = load_grant(&format!("connector: wiki, autonomous: true, tools: ['*', {entry}]"));
        assert!(errors.contains("can never be a tool's name") && scene.grant().terms("delete").is_none(), "{errors}");
    }
}
