use super::*;

const OTHER_KEY: &str = "another-signing-key-of-32-bytes-or-more";

fn refusal(dir: &TestDir) -> String {
    let output = dir.keyhatch(&["serve"]);
    assert_eq!(output.code, 1);
    output.stderr
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_with_another_key_or_ca_does_not_start() {
    let cluster = Cluster::start(Setup::new(), 1);
    for (name, value, complaint) in [
        ("KEYHATCH_MASTER_KEY", MASTER_KEY.replace("MDEy", "YWJj"), "master key"),
        ("KEYHATCH_MASTER_KEY", String::new(), "KEYHATCH_MASTER_KEY is not set"),
        ("KEYHATCH_ADMIN_TOKEN", String::new(), "KEYHATCH_ADMIN_TOKEN is not set"),
        ("NH_TOKEN_SECRET", OTHER_KEY.into(), "another NH_TOKEN_SECRET"),
        // It would mint tokens that the other does not know.
        ("NH_TOKEN_SECRET", format!("{OTHER_KEY},{SIGNING_KEY}"), "another NH_TOKEN_SECRET"),
    ] {
        let mut dir = cluster.machine();
        dir.env.insert(name.into(), value);
        assert_contains(&refusal(&dir), complaint);
        assert_contains(&dir.keyhatch(&["doctor"]).stdout, complaint);
    }

    let (dir, mut config) = (cluster.machine(), cluster.setup.config.clone());
    let (mut params, key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate().unwrap());
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    dir.write("own.pem", params.self_signed(&key).unwrap().pem() + &key.serialize_pem());
    config["ca"] = json!({"cert": "own.pem", "key": "own.pem"});
    dir.write("keyhatch.yaml", config.to_string());
    assert_contains(&refusal(&dir), "another CA");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_signing_key_is_replaced_one_replica_at_a_time_or_with_all_stopped() {
    let mut cluster = Cluster::start(Setup::new(), 2);
    for keys in [format!("{SIGNING_KEY},{OTHER_KEY}"), format!("{OTHER_KEY},{SIGNING_KEY}"), OTHER_KEY.into()] {
        for number in 0..2 {
            let Replica { gateway, dir } = &mut cluster.replicas[number];
            gateway.stop();
            dir.env.insert("NH_TOKEN_SECRET".into(), keys.clone());
            *gateway = Gateway::start(dir);
            for minter in 0..2 {
                let command = api(cluster.at(minter), "POST /api/commands", json!({"workspace": "acme"}));
                cluster.ping(minter + 1, command["token"].as_str().unwrap()).ok();
            }
        }
    }
    cluster.stop();
    Gateway::start(&cluster.machine()).call(&token(), "api", "ping", json!({})).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_master_key_is_replaced_only_when_no_replica_is_running() {
    let (mut cluster, new_key) = (Cluster::start(Setup::new(), 1), MASTER_KEY.replace("MDEy", "YWJj"));
    let ca = cluster.keyhatch(&["ca"]).ok().stdout;
    cluster.setup.dir.env.insert("KEYHATCH_NEW_MASTER_KEY".into(), new_key.clone());
    assert_contains(&cluster.keyhatch(&["credential", "rekey"]).stderr, "stop every replica");
    cluster.stop();
    cluster.keyhatch(&["credential", "rekey"]).ok();

    assert_contains(&refusal(&cluster.machine()), "master key");
    cluster.setup.dir.env.insert("KEYHATCH_MASTER_KEY".into(), new_key);
    assert_eq!(cluster.keyhatch(&["ca"]).ok().stdout, ca);
    cluster.keyhatch(&["audit", "verify"]).ok();
}
