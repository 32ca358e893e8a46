//! A `where` with bounds, exceptions, nested keys and targets.

use super::*;

/// Whether the limit lets each of the arguments through to `tool` of `pay`. `charge` takes a form, and `refund` JSON.
#[track_caller]
fn expect(tool: &str, limit: &str, allowed: &[&str], refused: &[&str]) {
    let scene = Fixture::with_grant(&format!("connector: pay, tools: '*', autonomous: true, where: {{{limit}}}"));
    for (all, outcome) in [(allowed, "send"), (refused, "constraint")] {
        for args in all {
            assert_eq!(scene.outcome(&format!("pay.{tool} {{{args}}}")), outcome, "{limit}: {args}");
        }
    }
}

#[test]
fn a_bound_takes_a_number_and_text_only_where_the_upstream_cannot_tell_them_apart() {
    let limit = "amount: {min: 1, max: 50}";
    expect(
        "refund",
        limit,
        &["amount: 1", "amount: 50"],
        &["amount: 0", "amount: 51", "amount: '5'", "amount: [5]", ""],
    );
    expect("charge", limit, &["amount: 5", "amount: '5'"], &["amount: '51'", "amount: five"]);
    expect("refund", "list: {max: 50}", &[], &["list: [30, 30]"]);
    expect("refund", "amount: {is: '1*', max: 50}", &["amount: 10"], &["amount: 100", "amount: 20"]);
    expect("charge", "to: {not: root}", &["to: web"], &["to: root"]);
}

#[test]
fn an_exception_holds_however_an_upstream_might_read_the_value() {
    const UUID: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";
    let refused = [
        "root",
        "ROOT",
        "r%6fot",
        "a, root",
        "a;root",
        "a\\nroot",
        "Ann <root>",
        "root.",
        "root/",
        "/etc//keys",
        "/var//keys/",
        "",
        " web",
        "w\\u200bb",
        "a/../web",
        "7.0",
        "0A1B2C3D00004000800000000000ABCD",
    ];
    let allowed = ["web", "roots", "a\\nb", "a, b", "etc/other", "8", "0a1b2c3d00004000800000000000abce"];
    let limit = format!("to: {{not: [root, /etc/keys, var/keys, '7', {UUID}]}}");
    let args = |value| format!("to: \"{value}\"");
    allowed.iter().for_each(|value| expect("refund", &limit, &[&args(value)], &[]));
    refused.iter().for_each(|value| expect("refund", &limit, &[], &[&args(value)]));
    expect("refund", &limit, &["to: 8"], &["to: 7", "to: [web]"]);
    expect("refund", "list: {not: root}", &["list: [a, b]"], &["list: [a, root]", "list: []"]);
}

#[test]
fn an_empty_limit_allows_no_value() {
    for limit in ["[]", "{}"] {
        assert!(!forge("", "").grant().allows_value("repo", &yaml(limit), &json!("web")), "{limit}");
    }
}

#[test]
fn a_nested_key_limits_that_field_alone() {
    let refused = ["meta: {team: b}", "meta: {}", "meta: {team: a, Team: b}", "meta: {team: [a]}", ""];
    expect("refund", "meta.team: a", &["meta: {team: a, other: b}"], &refused);
}

#[test]
fn a_limit_on_a_target_ignores_case_as_the_upstream_does_and_covers_a_second_target() {
    let comment = |more: &str| format!("forge.comment {{owner: acme, repo: WEB, {more}}}");
    forge("where: {repo: Web}", "").expect(&[
        (&comment(""), "hold"),
        (&comment("from: acme/web"), "hold"),
        (&comment("from: acme/keys"), "constraint"),
    ]);
    forge("where: {repo: web, from: 'acme/*'}", "").expect(&[(&comment("from: acme/keys"), "hold")]);
    forge("where: {pin: 'true'}", "").expect(&[(&comment("pin: true, from: acme/keys"), "hold")]);
}

#[test]
fn a_read_of_the_account_itself_passes_a_limit_on_targets_but_no_other() {
    forge("where: {repo: web}", "").expect(&[
        ("forge.me", "send"),
        ("forge.rename", "constraint"),
        ("forge.news", "constraint"),
    ]);
    forge("where: {repo: web, pin: 'true'}", "").expect(&[("forge.me", "constraint")]);
}

#[test]
fn a_record_names_what_is_wrong_with_arguments_and_quotes_nothing_of_the_guest_s() {
    let tool = &CONNECTORS["pay"].tools["refund"];
    for (error, recorded) in [
        ("`to`: it is too long", "`to`: it is too long"),
        (r#"`to`: expected "a" | "b""#, r#"`to`: expected "a" | "b""#),
        (r#"`to`: "secret" is too long"#, "`to`: not valid"),
        ("`to`: it has `secret`", "`to`: not valid"),
        ("`meta.secret`: too long", "a part of `meta`: too long"),
        ("`secret`: unknown", "an argument that the tool does not declare"),
        ("arguments: too deep", "arguments: too deep"),
    ] {
        assert_eq!(argument_errors::for_record(tool, &[error.into()]), recorded);
    }
}
