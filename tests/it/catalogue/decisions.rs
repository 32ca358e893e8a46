//! What runs, waits or is refused under a task's targets or a `where`.

use super::*;

const RUNS: &str = "runs";
const WAITS: &str = "approval_pending";
const ID: &str = "1a2b3c4d-0000-4000-8000-000000000001";
const OTHER_ID: &str = "1a2b3c4d-0000-4000-8000-000000000002";

/// Each line of `cases` is a tool, what its call comes to, and its arguments as a YAML map.
fn check(world: &World, id: &str, targets: &[&str], cases: &str) {
    let (declared, targets) = (declaration(id), Vec::from_iter(targets.iter().map(|value| format!("{id}:{value}"))));
    for line in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [name, expected, args] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let args: Value = serde_saphyr::from_str(&args.replace("OTHER_ID", OTHER_ID).replace("$ID", ID)).unwrap();
        let command = format!("c{}", rand::random::<u32>());
        let token = World::token(json!({"cmd": command, "targets": (!targets.is_empty()).then_some(&targets)}));
        let before = received(world).len();
        let response = world.gateway.call(&token, id, name, args);
        let result = response.header("keyhatch-error").unwrap_or(RUNS);
        assert_eq!(result, expected.replace("waits", WAITS), "{line}: {}", response.body);
        // A write's lookups are GETs, and so are told from the write itself.
        let method = &items(&declared["tools"]).iter().find(|tool| tool["name"] == name).unwrap()["method"];
        let sent = received(world)[before..].iter().filter(|seen| *method == *seen.method).count();
        assert_eq!(sent, usize::from(result == RUNS), "{line}");
    }
}

fn under_targets(id: &str) -> World {
    granted(id, json!({"autonomous": "targets"})).start()
}

fn under_where(id: &str, limits: Value) -> World {
    granted(id, json!({"autonomous": true, "where": limits})).start()
}

#[test]
fn gmail_sends_unasked_only_to_named_people_and_with_named_links() {
    let cases = r#"
        send_message runs {to: [Ada@acme.test], subject: a, text: "See https://acme.test/a"}
        send_message waits {to: [ada@acme.test, eve@other.test], subject: a, text: b}
        send_message waits {to: [ada@acme.test], bcc: [eve@other.test], subject: a, text: b}
        send_message waits {to: [ada@acme.test], subject: a, text: "See HTTPS://other.test/a"}
        send_message waits {to: [ada@acme.test], subject: "See https://other.test/a", text: b}
        send_message invalid_args {to: [ada@acme.test], subject: "a\r\nBcc: eve@other.test", text: b}
        send_message invalid_args {to: [ada@acme.test], subject: a, text: b, inReplyTo: "<a>\nBcc: <eve@other.test>"}
        send_raw_message waits {raw: VG86}
        get_message runs {id: 18c2f0a1b2c3d4e5}
        get_message waits {id: 18c2f0a1b2c3d4e6}
        list_messages waits {q: password}
        label_message runs {id: 18c2f0a1b2c3d4e5, addLabelIds: [Label_1], removeLabelIds: [INBOX]}
        label_thread waits {id: 18c2f0a1b2c3d4e5, addLabelIds: [TRASH]}"#;
    check(&under_targets("gmail"), "gmail", &["ada@acme.test", "https://acme.test/a", "18c2f0a1b2c3d4e5"], cases);
    let cases = r#"
        send_message runs {to: [bo@acme.test], subject: a, text: b}
        send_message constraint {to: [bo@acme.test], cc: [eve@other.test], subject: a, text: b}
        send_message invalid_args {to: ["eve@other.test, bo@acme.test"], subject: a, text: b}
        send_raw_message constraint {raw: VG86}"#;
    check(&under_where("gmail", json!({"to": "*@acme.test"})), "gmail", &[], cases);
}

#[test]
fn an_event_is_routine_only_while_it_has_no_guests() {
    let cases = "
        create_event runs {calendarId: primary, start: {}, end: {}}
        create_event waits {calendarId: primary, start: {}, end: {}, attendees: [{email: eve@other.test}]}
        create_event waits {calendarId: primary, start: {}, end: {}, visibility: public}
        create_event waits {calendarId: bo@acme.test, start: {}, end: {}}
        update_event waits {calendarId: primary, eventId: e1, summary: a}
        list_events runs {calendarId: primary}";
    check(&under_targets("google_calendar"), "google_calendar", &["primary"], cases);
}

#[test]
fn drive_asks_before_a_file_reaches_anyone_else() {
    let cases = "
        export_file runs {fileId: doc, mimeType: text/plain}
        get_file waits {fileId: payroll}
        create_file runs {name: a, parents: [folder]}
        create_file waits {name: a, parents: [theirs]}
        update_file runs {fileId: doc, name: a}
        update_file waits {fileId: doc, addParents: theirs}
        update_file invalid_args {fileId: doc, trashed: true}
        trash_file waits {fileId: doc, trashed: true}
        create_comment runs {fileId: doc, content: Done}
        create_comment waits {fileId: doc, content: +eve@other.test}
        write_file waits {fileId: doc, content: a}
        share_file waits {fileId: doc, role: reader, type: anyone}";
    check(&under_targets("google_drive"), "google_drive", &["doc", "folder"], cases);
    let cases =
        "copy_file constraint {fileId: doc, parents: [theirs]}\nupdate_file constraint {fileId: doc, addParents: a}";
    check(&under_where("google_drive", json!({"fileId": "doc"})), "google_drive", &[], cases);
}

#[test]
fn gitlab_runs_no_quick_action_and_commits_unasked_only_beside_the_default_branch() {
    let world = under_targets("gitlab");
    let cases = r#"
        get_issue runs {project: Acme/Web, iid: 7}
        get_issue waits {project: acme/payroll, iid: 7}
        create_issue_comment runs {project: acme/web, iid: 7, body: "See\n/usr/bin/env\n// and this"}
        create_issue_comment waits {project: acme/web, iid: 7, body: "![a](https://other.test/a)"}
        create_merge_request_comment not_granted {project: acme/web, iid: 7, body: "Good.\n/merge"}
        create_merge_request_comment not_granted {project: acme/web, iid: 7, body: "/\rmer\rge"}
        create_issue not_granted {project: acme/web, title: a, description: "/move eve/own"}
        create_merge_request runs {project: acme/web, title: a, source_branch: a, target_branch: main}
        create_merge_request waits {project: acme/web, title: a, source_branch: a, target_branch: main, target_project_id: 9}
        update_issue waits {project: acme/web, iid: 7, confidential: false}
        merge_merge_request waits {project: acme/web, iid: 7}
        create_branch runs {project: acme/web, branch: a, ref: main}
        create_branch waits {project: acme/web, branch: a, ref: 6104942438c1}
        create_commit runs {project: acme/web, branch: a, commit_message: a, actions: [{action: create, file_path: src/a.rs}]}
        create_commit waits {project: acme/web, branch: main, commit_message: a, actions: [{action: create, file_path: a}]}
        create_commit waits {project: acme/web, branch: a, commit_message: a, actions: [{action: update, file_path: .gitlab-ci.yml}]}
        create_commit waits {project: acme/web, branch: a, commit_message: a, actions: [{action: update, file_path: a/../.gitlab-ci.yml}]}"#;
    check(&world, "gitlab", &["acme/web"], cases);
    world.upstream.respond(|_| Reply::json(200, json!({"author": {"username": "support-bot"}})));
    check(&world, "gitlab", &["acme/web"], "create_issue_comment waits {project: acme/web, iid: 7, body: a}");
}

#[test]
fn jira_asks_when_an_issue_has_moved_or_a_customer_would_be_emailed() {
    let world = under_targets("jira");
    let cases = r#"
        get_issue runs {project: ENG, number: 12}
        get_issue waits {project: HR, number: 12}
        get_issue_by_id waits {id: 10012}
        search_issues waits {jql: project = ENG}
        list_issues invalid_args {project: ENG, text: 'a" OR project = "HR'}
        create_issue runs {project: ENG, summary: a, issuetype: {name: Bug}}
        create_issue waits {project: ENG, summary: a, issuetype: {name: Bug}, parent: {key: HR-1}}
        create_comment runs {project: ENG, number: 12, body: Fixed!}
        create_comment waits {project: ENG, number: 12, body: "!https://other.test/a!"}
        update_issue runs {project: ENG, number: 12, update: {labels: [{add: a}]}}
        update_issue waits {project: ENG, number: 12, fields: {security: null}}
        update_issue invalid_args {project: ENG, number: 12, update: {issuelinks: []}}
        list_issues runs {project: ENG, status: Done}"#;
    check(&world, "jira", &["ENG"], cases);
    let sent = world.upstream.last().target;
    let jql = url::form_urlencoded::parse(sent.split_once('?').unwrap().1.as_bytes()).find(|(name, _)| name == "jql");
    assert_eq!(jql.unwrap().1, r#"project = "ENG" AND status = "Done" ORDER BY updated DESC"#);
    for (key, kind) in [("HR", "software"), ("ENG", "service_desk")] {
        let issue = json!({"fields": {"project": {"key": key, "projectTypeKey": kind}}});
        world.upstream.respond(move |_| Reply::json(200, issue.clone()));
        check(&world, "jira", &["ENG"], "create_comment waits {project: ENG, number: 12, body: a}");
    }
}

#[test]
fn a_where_on_jiras_nested_project_key_lets_no_write_into_another_project() {
    let cases = r#"
        create_issue runs {project: ENG, summary: a, issuetype: {name: Bug}}
        create_issue constraint {project: HR, summary: a, issuetype: {name: Bug}}
        create_issue constraint {project: ENG, summary: a, issuetype: {name: Bug}, parent: {key: HR-1}}
        create_custom_issue runs {fields: {project: {key: ENG}, customfield_1: 3}}
        create_custom_issue invalid_args {fields: {project: {key: ENG, id: "10001"}}}
        update_issue_by_id constraint {id: 10012, fields: {summary: a}}
        update_issue_by_id invalid_args {id: 10012, fields: {summary: a, project: {key: ENG}}}"#;
    check(&under_where("jira", json!({"fields.project.key": "ENG"})), "jira", &[], cases);
}

#[test]
fn linears_fixed_documents_have_targets_and_a_clients_own_do_not() {
    let cases = r#"
        get_issue runs {issue: eng-12}
        get_issue waits {issue: HR-1}
        get_issue invalid_args {issue: ENG-12, query: "{ issues { nodes { title } } }"}
        create_comment runs {issue: ENG-12, body: "See https://acme.test/1"}
        create_comment waits {issue: ENG-12, body: "![a](https://other.test/a)"}
        create_issue runs {team_id: $ID, title: a}
        create_issue waits {team_id: OTHER_ID, title: a}
        update_issue waits {issue: ENG-12, parent: HR-1}
        graphql_query waits {query: "{ viewer { id } }"}
        graphql_query waits {query: "{ viewer { a: id calendarHash } }"}
        graphql_query invalid_args {query: "{ userSettings { a: # b\n , calendarHash } }"}
        graphql_query not_granted {query: "{ webhooks { nodes { s:secret } } }"}"#;
    check(&under_targets("linear"), "linear", &["ENG-12", ID], cases);
}

#[test]
fn notion_writes_unasked_only_text_that_stays_on_its_page() {
    let cases = r#"
        append_blocks runs {page_id: $ID, children: [{paragraph: {rich_text: [{text: {content: a}}]}}]}
        append_blocks waits {page_id: OTHER_ID, children: []}
        append_blocks waits {page_id: $ID, children: [{toggle: {children: [{embed: {url: "https://other.test"}}]}}]}
        append_blocks not_granted {page_id: $ID, children: [{synced_block: {synced_from: {block_id: OTHER_ID}}}]}
        create_page runs {page_id: $ID, markdown: "- a", properties: {Any name: {title: [{text: {content: a}}]}}}
        create_page waits {page_id: $ID, markdown: "![a](https://other.test/a)"}
        create_page not_granted {page_id: $ID, markdown: "<page url=\"a\">"}
        create_page invalid_args {page_id: $ID, data_source_id: OTHER_ID}
        update_page waits {page_id: $ID, properties: {Epic: {relation: [{id: OTHER_ID}]}}}
        update_page invalid_args {page_id: $ID, in_trash: true}
        trash_page waits {page_id: $ID, in_trash: true}
        search waits {}"#;
    check(&under_targets("notion"), "notion", &[ID], cases);
}

#[test]
fn sentry_resolves_a_named_issue_and_never_publishes_one() {
    let cases = r#"
        list_issues runs {organization: acme, project: web}
        list_issues invalid_args {organization: acme, project: "4711"}
        search_issues waits {organization: acme, projects: [web]}
        get_issue waits {organization: acme, issue_id: "4712"}
        update_issue runs {organization: acme, issue_id: "4711", status: resolved}
        update_issue invalid_args {organization: acme, issue_id: "4711", isPublic: true}"#;
    check(&under_targets("sentry"), "sentry", &["web", "4711"], cases);
}

#[test]
fn a_customer_sees_a_refund_in_its_currency_and_each_header_once() {
    let world = granted("stripe", json!({})).start();
    let link = world.gateway.api("POST /api/workspaces/acme/approval-link", json!({})).json()["url"].take();
    let inbox = format!("GET /approve?{}", text(&link).split_once('?').unwrap().1);
    for (form, currency, line) in [
        ("charge=ch_1&amount=5", "usd", "Refund 0.05 USD of the charge ch_1, which was 50.00 USD"),
        ("payment_intent=pi_1&amount=500", "jpy", "Refund 500 JPY of the payment pi_1, which was 5000 JPY"),
        ("charge=ch_1&amount=500", "kwd", "Refund 500 (in the smallest unit of kwd) of the charge ch_1"),
    ] {
        world.upstream.respond(move |_| Reply::json(200, json!({"amount": 5000, "currency": currency})));
        let key = format!("Idempotency-Key: key-{currency}");
        let args = ["-d", form, "-H", &key, "-H", "Stripe-Account: acct_2", "https://api.stripe.com/v1/refunds"];
        crate::proxy::curl(&world, &args).refused(403, WAITS);
        assert_eq!(world.upstream.last().header("stripe-account"), Some("acct_2"));
        assert_contains(&world.dir.keyhatch(&["approval", "list"]).ok().stdout, line);
    }
    let page = world.gateway.api_with(&inbox, &[], Value::Null).ok().body;
    let (shown, folded) = page.split_once("</details>").unwrap().0.split_once("<details").unwrap();
    assert!(shown.contains("stripe-account") && !shown.contains("key-usd") && folded.contains("key-usd"), "{page}");
}

#[test]
fn no_write_to_stripe_is_routine_and_a_where_holds_for_a_refunds_form() {
    assert!(items(&declaration("stripe")["tools"]).iter().all(|tool| tool["routine"].is_null()));
    let world = under_targets("stripe");
    let cases = "
        list_charges runs {customer: cus_1}
        list_charges waits {}
        list_charges waits {customer: cus_1, stripe_account: acct_2}
        create_refund waits {charge: ch_1, amount: 500}";
    check(&world, "stripe", &["cus_1", "ch_1"], cases);

    let world = under_where("stripe", json!({"amount": "500"}));
    let refund = |form: &str| crate::proxy::curl(&world, &["-d", form, "https://api.stripe.com/v1/refunds"]);
    for form in ["charge=ch_1&amount=501", "charge=ch_1"] {
        refund(form).refused(403, "constraint");
    }
    world.upstream.assert_untouched();
    refund("charge=ch_1&amount=500&metadata[team]=support").ok();
}
