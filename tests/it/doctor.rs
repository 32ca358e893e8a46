use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::{Value, json};

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

struct Report(Output);

impl Report {
    fn of(setup: &Setup) -> Self {
        Self(setup.save().keyhatch(&["doctor", "--json"]))
    }

    /// `name` is a check, and then any subject. `said` is part of the detail or the hint.
    #[track_caller]
    fn has(&self, name: &str, status: &str, said: &str) -> &Self {
        let (report, (check, subject)) = (self.0.json(), name.split_once(' ').unwrap_or((name, "")));
        let is_named = |one: &&Value| one["check"] == check && one["subject"].as_str().unwrap_or_default() == subject;
        let found = report["checks"].as_array().unwrap().iter().rfind(is_named);
        let found = found.unwrap_or_else(|| panic!("no {name} in {report:#}"));
        assert_eq!(found["status"], status, "{found:#}");
        assert_eq!(found["hint"].is_string(), ["warning", "failed"].contains(&status), "{found:#}");
        assert_contains(&format!("{} {}", found["detail"], found["hint"]), said);
        self
    }

    #[track_caller]
    fn exits(&self, code: i32) {
        assert_eq!((self.0.code, &self.0.json()["ok"]), (code, &json!(code == 0)), "{}", self.0.stdout);
    }
}

#[test]
fn a_sound_gateway_passes_while_it_runs_and_only_verify_is_sent() {
    let world = Setup::new().start();
    let report = Report::of(&world);
    for name in ["namespaces", "nh", "config", "roots", "store", "keys", "ca", "dns api.test", "credential key"] {
        report.has(name, "ok", "");
    }
    report.exits(0);
    let seen = world.upstream.requests();
    assert_eq!(seen.iter().map(|seen| (&*seen.method, &*seen.target)).collect::<Vec<_>>(), [("GET", "/me")]);
    assert!(!format!("{:?}", report.0).contains(SECRET));
}

#[test]
fn with_nothing_granted_no_name_is_looked_up() {
    let mut setup = Setup::new();
    (setup.config["workspaces"], setup.config["credentials"]) = (json!({}), json!({}));
    Report::of(&setup).has("dns", "skipped", "no workspace").has("store", "ok", "has been made").exits(0);
    assert!(setup.dns.asked().is_empty());
}

#[test]
fn each_granted_name_is_looked_up_and_none_is_dialled() {
    let mut setup = Setup::new();
    let [open, closed] = ["open", "closed"].map(|name| format!("{name}.test:{}", setup.upstream.address.port()));
    ["open.test", "closed.test"].iter().for_each(|name| setup.dns.set(name, &["127.0.0.1"], 60));
    setup.config["credentials"] = json!({});
    setup.config["workspaces"]["acme"] = json!({"allow": [open, closed, "gone.test", "silent.test", "*.any.test"]});
    setup.config["egress"]["allow_private"] = json!(["open.test"]);
    setup.config["egress"]["timeouts"] = json!({"dns": "2s"});
    Report::of(&setup)
        .has(&format!("dns {open}"), "ok", "")
        .has(&format!("dns {closed}"), "failed", "egress.allow_private")
        .has("dns gone.test", "failed", "does not resolve")
        .has("dns silent.test", "failed", "egress.nameservers")
        .exits(1);
    assert!(!setup.dns.asked().iter().any(|name| name.contains("any.test")));
    setup.upstream.assert_untouched();
}

#[test]
fn each_credential_gets_the_remedy_for_its_fault() {
    let mut setup = Setup::new();
    let mut add = setup.save().keyhatch_command(&["credential", "add", "kept", "--connector", "api"]);
    Output::of(&mut add, "a-stored-secret").ok();
    for (status, found, said, code) in
        [(429, "warning", "later", 0), (500, "failed", "can reach", 1), (401, "failed", "`fields`", 1)]
    {
        setup.upstream.respond(move |_| Reply::new(status, ""));
        Report::of(&setup).has("credential key", found, said).exits(code);
    }
    setup.dir.env.remove("API_KEY");
    Report::of(&setup).has("credential key", "failed", "API_KEY is not set").has(
        "credential kept",
        "failed",
        "keyhatch credential add",
    );
    let text = setup.dir.keyhatch(&["doctor"]).stdout;
    assert_contains(&text, "\nFAILED   credential  kept: refused: https://api.test answered 401 Unauthorized\n");
    assert_contains(&text, "  hint: Store a new secret");
}

#[test]
fn a_store_that_does_not_open_is_named_and_what_needs_it_is_skipped() {
    let mut setup = Setup::new();
    setup.save().keyhatch(&["ca"]).ok();
    std::fs::set_permissions(setup.dir.path("state"), PermissionsExt::from_mode(0o755)).unwrap();
    Report::of(&setup).has("store", "warning", "chmod 700").exits(0);
    setup.dir.env.insert("KEYHATCH_MASTER_KEY".into(), format!("{}=", "A".repeat(43)));
    Report::of(&setup).has("store", "failed", "is not the one that sealed").has("credential", "skipped", "").exits(1);
    setup.dir.env.remove("KEYHATCH_MASTER_KEY");
    setup.dir.write("state/keyhatch.db", "damaged ".repeat(1000));
    Report::of(&setup).has("store", "failed", "backup").exits(1);
}

#[test]
fn faults_in_the_files_and_the_keys_are_named() {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), ADMIN_TOKEN.into());
    Report::of(&setup).has("keys", "failed", "must all differ").exits(1);
    setup.dir.env.insert("NH_TOKEN_SECRET".into(), "short".into());
    setup.dir.env.insert("KEYHATCH_NH".into(), "gone".into());
    setup.grant()["credential"] = json!("kye");
    setup.config["ca"] = json!({"cert": "gone.pem", "key": "gone.pem"});
    Report::of(&setup)
        .has("keys", "failed", "NH_TOKEN_SECRET")
        .has("nh", "warning", "KEYHATCH_NH")
        .has("config", "failed", "kye")
        .has("ca", "failed", "cannot read gone.pem");
    setup.config["egress"]["extra_roots"] = json!(["api.json"]);
    Report::of(&setup).has("roots", "failed", "api.json").has("store", "skipped", "");
    setup.config["lisen"] = json!({});
    Report::of(&setup).has("config", "failed", "listen").has("namespaces", "ok", "").has("tls", "skipped", "").exits(1);
}

#[test]
fn certificates_are_warned_of_before_they_expire() {
    let (mut setup, now) = (Setup::new(), SystemTime::now());
    let files = json!({"cert": "own.pem", "key": "own.pem"});
    (setup.config["tls"], setup.config["ca"]) = (json!({"guest": files}), files.clone());
    let lives = [
        (now - DAY, now + 5 * DAY, "ok", "valid until", 0),
        (now - 85 * DAY, now + 5 * DAY, "warning", "expires at", 0),
        (now - 85 * DAY, now - DAY, "failed", "expired at", 1),
        (now + DAY, now + 5 * DAY, "failed", "clock", 1),
    ];
    for (from, until, status, said, code) in lives {
        let (mut params, key) = (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        (params.not_before, params.not_after) = (from.into(), until.into());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        setup.dir.write("own.pem", params.self_signed(&key).unwrap().pem() + &key.serialize_pem());
        Report::of(&setup).has("tls guest", status, said).has("ca", status, said).exits(code);
    }
    // Nothing listens: `doctor` only reads these.
    setup.config["public_url"] = json!("https://gateway.test");
    setup.config["listen"]["admin"] = json!("0.0.0.0:0");
    Report::of(&setup).has("tls guest", "failed", "gateway.test").has("tls admin", "warning", "`tls.admin`");
}

#[test]
#[ignore = "needs util-linux"]
fn a_machine_without_namespaces_is_only_warned() {
    let setup = Setup::new();
    // The limit is that of a new user namespace, and so of nothing else.
    let limited = r#"echo 0 >/proc/sys/user/max_user_namespaces && "$0" doctor --json"#;
    let args = ["--map-root-user", "sh", "-c", limited, env!("CARGO_BIN_EXE_keyhatch")];
    let report = Report(Output::of(&mut setup.save().command("unshare", &args), ""));
    report.has("namespaces", "warning", "user.max_user_namespaces").exits(0);
}

#[test]
fn a_ca_that_strict_clients_refuse_fails() {
    let mut setup = Setup::new();
    setup.config["ca"] = json!({"cert": "own.pem", "key": "own.pem"});
    let ca = || IsCa::Ca(BasicConstraints::Unconstrained);
    for (is_ca, usages, said) in [
        (ca(), vec![], "has no `keyUsage`"),
        (ca(), vec![KeyUsagePurpose::DigitalSignature], "with `keyCertSign`"),
        (IsCa::ExplicitNoCa, vec![KeyUsagePurpose::KeyCertSign], "with `CA:TRUE`"),
    ] {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        (params.is_ca, params.key_usages) = (is_ca, usages);
        setup.dir.write("own.pem", params.self_signed(&key).unwrap().pem() + &key.serialize_pem());
        Report::of(&setup).has("ca", "failed", said).exits(1);
    }
}
