use sha2::{Digest, Sha256};

use super::*;

const KEYS: [(&str, &str); 3] =
    [("access_key_id", "AKIDEXAMPLE"), ("secret_access_key", SECRET), ("session_token", "session-token-0123")];

/// moto, which checks every signature once the account is made.
struct Moto {
    _process: Process,
    _site: TestDir,
    host: String,
    keys: Value,
}

impl Moto {
    fn start() -> Self {
        let (mut dir, port) = (TestDir::new(), free_port().to_string());
        dir.env.insert("INITIAL_NO_AUTH_ACTION_COUNT".into(), "6".into());
        let process =
            dir.spawn(&mut dir.command(tool("venv/bin/moto_server"), &["-H", "127.0.0.1", "-p", &port]), "moto.log");
        let host = format!("127.0.0.1:{port}");
        eventually("moto", || std::net::TcpStream::connect(&host).ok());
        let keys = python("moto_account.py", &[&format!("http://{host}")]);
        Self { _process: process, _site: dir, host, keys }
    }

    /// `holder` is `user` or `session`.
    fn setup(&self, service: &str, holder: &str) -> Setup {
        let names = [
            ("access_key_id", "AccessKeyId"),
            ("secret_access_key", "SecretAccessKey"),
            ("session_token", "SessionToken"),
        ];
        let fields: Vec<_> =
            names.iter().filter_map(|(ours, theirs)| Some((*ours, self.keys[holder][theirs].as_str()?))).collect();
        let mut setup = with_keys(service, &self.host, &fields);
        setup.config["egress"]["allow_private"] = json!(["127.0.0.1"]);
        setup
    }
}

/// A grant of the `http` connector on `host`.
fn with_keys(service: &str, host: &str, fields: &[(&str, &str)]) -> Setup {
    let mut setup = Setup::new();
    set_credential(&mut setup, json!({"type": "aws_sigv4", "service": service, "region": "us-east-1"}), fields);
    let credential = &mut setup.config["credentials"]["key"];
    (credential["connector"], credential["hosts"]) = ("http".into(), json!([host]));
    (setup.grant()["connector"], setup.grant()["hosts"]) = ("http".into(), json!([host]));
    setup
}

fn send(world: &World, method: &str, args: Value) -> TestResponse {
    world.gateway.call(&world.token, "http", method, args)
}

#[test]
#[ignore = "needs moto and Python"]
fn moto_takes_our_signatures_and_refuses_a_wrong_secret() {
    let moto = Moto::start();
    let bucket = format!("http://{}/reports", moto.host);
    let object = format!("{bucket}/2026//a b+c (é)=100%25,@$&.txt");
    let mut world = moto.setup("s3", "user").start();
    send(&world, "put", json!({"url": object, "body": "figures", "headers": {"X-Amz-Meta-Note": "two  spaces"}})).ok();
    assert_eq!(send(&world, "get", json!({"url": object})).ok().body, "figures");
    let listed = send(&world, "get", json!({"url": format!("{bucket}?max-keys=5&list-type=2&prefix=2026")})).ok();
    assert_contains(&listed.body, "<Key>2026//a b+c (é)=100%,@$&amp;.txt</Key>");
    world.assert_never_kept(moto.keys["user"]["SecretAccessKey"].as_str().unwrap());

    let form = json!({"Content-Type": "application/x-www-form-urlencoded"});
    let who_am_i = json!({"url": format!("http://{}/", moto.host), "headers": form, "body": "Action=GetCallerIdentity&Version=2011-06-15"});
    for (holder, name) in [("user", "user/agent"), ("session", "assumed-role/visitor")] {
        assert_contains(&send(&moto.setup("sts", holder).start(), "post", who_am_i.clone()).ok().body, name);
    }

    for (service, method, args) in [("s3", "get", json!({"url": object})), ("sts", "post", who_am_i)] {
        let setup = moto.setup(service, "user");
        setup.dir.write("secrets/secret_access_key", "not-the-secret");
        let response = send(&setup.start(), method, args);
        assert!(response.status == 403 && response.body.contains("SignatureDoesNotMatch"), "{response:?}");
    }
}

#[test]
fn s3_gets_the_one_spelling_that_it_signs_and_the_digest_of_the_body() {
    let world = with_keys("s3", "api.test", &KEYS).start();
    send(&world, "put", json!({"url": "https://api.test/a+b/(%c3%a9)%2f%7E?tagging&q=x+y/z", "body": "figures"})).ok();
    let seen = world.upstream.last();
    assert_eq!(seen.target, "/a%2Bb/%28%C3%A9%29%2F~?tagging=&q=x%20y%2Fz");
    let digest: String = Sha256::digest("figures").iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(seen.header("x-amz-content-sha256"), Some(&*digest));
    assert!(!format!("{seen:?}").contains(SECRET));
}

#[test]
fn a_guest_cannot_set_any_part_of_the_signature_or_break_the_signer() {
    let world = with_keys("s3", "api.test", &KEYS).start();
    let url = "https://api.test/object";
    for name in ["Authorization", "X-Amz-Date", "x-amz-content-sha256", "X-Amz-Security-Token"] {
        send(&world, "get", json!({"url": url, "headers": {name: "mine"}})).refused(422, "invalid_args");
    }
    for name in ["X-Amz-Signature", "x-amz-credential", "X-Amz-Expires", "AWSAccessKeyId"] {
        send(&world, "get", json!({"url": url, "query": {name: "mine"}})).refused(422, "invalid_args");
        send(&world, "get", json!({"url": format!("{url}?{name}=mine")})).refused(422, "invalid_args");
    }
    for query in ["/".repeat(30_000), "%FF".repeat(10_000)] {
        let said = send(&world, "get", json!({"url": format!("{url}?q={query}")})).refused(422, "invalid_args");
        assert_contains(&said, "cannot be signed");
    }
    world.upstream.assert_untouched();
}

#[test]
fn each_hop_is_signed_afresh_and_a_download_host_gets_no_signature() {
    let mut setup = Setup::new();
    set_credential(&mut setup, json!({"type": "aws_sigv4", "service": "s3", "region": "eu-west-1"}), &KEYS);
    setup.connector["download_hosts"] = json!(["files.test"]);
    setup.upstream.respond(|seen| match seen.target.as_str() {
        "/ping" => Reply::redirect(307, "/moved?X-Amz-Signature=theirs"),
        "/moved" => Reply::redirect(307, "https://files.test/file?X-Amz-Signature=theirs"),
        _ => Reply::new(200, "file"),
    });
    let world = setup.start();
    assert_eq!(world.ping().ok().body, "file");
    let [first, second, download] = &world.upstream.requests()[..] else { panic!() };
    assert_contains(second.header("authorization").unwrap(), "/eu-west-1/s3/aws4_request");
    assert_ne!(first.header("authorization"), second.header("authorization"));
    assert_eq!(download.target, "/file?X-Amz-Signature=theirs");
    assert!(download.headers.keys().all(|name| name != "authorization" && !name.as_str().starts_with("x-amz")));
}

#[test]
fn a_quoted_session_token_is_scrubbed_and_the_same_keys_are_not_tried_twice() {
    let setup = with_keys("s3", "api.test", &KEYS);
    setup.upstream.respond(|seen| {
        let token = seen.header("x-amz-security-token").unwrap();
        Reply::new(401, format!("{token}|{}", token.bytes().map(|byte| format!("{byte:02x} ")).collect::<String>()))
    });
    let mut world = setup.start();
    let body = send(&world, "get", json!({"url": "https://api.test/object"})).body;
    assert_eq!((body.replace('*', "").as_str(), world.upstream.requests().len()), ("| ", 1));
    world.assert_never_kept(KEYS[2].1);
}

#[test]
#[ignore = "needs moto and Python"]
fn what_boto3_signs_with_stand_in_keys_is_signed_anew() {
    let moto = Moto::start();
    for service in ["s3", "sts"] {
        let world = moto.setup(service, "user").start();
        let proxy = format!("http://guest:{}@{}", world.token, world.gateway.guest);
        let said = python("boto3_guest.py", &[service, &format!("http://{}", moto.host), &proxy]);
        assert_contains(said.as_str().unwrap(), if service == "s3" { "7 300000 200000" } else { "user/agent" });
    }
}
