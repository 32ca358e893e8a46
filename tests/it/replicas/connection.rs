use super::*;

fn list(setup: &mut Setup, url: String) -> Output {
    setup.dir.env.insert("DATABASE_URL".into(), url);
    let output = setup.save().keyhatch(&["workspace", "list"]);
    assert!(!output.stderr.contains(DATABASE_PASSWORD), "{}", output.stderr);
    output
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_used_where_asked_and_always_verified() {
    let (mut setup, mut database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    let (url, trusted) = (database.url(), setup.dir.path("ca.pem"));
    let with = |query: &str| format!("{url}?{query}");
    let verified = with(&format!("sslmode=verify-full&sslrootcert={}&connect_timeout=5", trusted.display()));
    assert_contains(&list(&mut setup, verified.clone()).stderr, "server does not support TLS");

    for (name, is_right) in [("elsewhere.test", false), ("127.0.0.1", true)] {
        let (certificate, key) = setup.ca.issue(&[name]);
        database.crash();
        database.write("data/server.crt", &certificate);
        database.write("data/server.key", &key);
        database.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
        database.configure("ssl = on");
        database.resume();
        let output = list(&mut setup, verified.clone());
        assert_eq!(output.code == 0, is_right, "{}", output.stderr);
    }
    setup.dir.write("stranger.pem", Ca::new().pem());
    assert_contains(&list(&mut setup, with("sslmode=require&sslrootcert=stranger.pem")).stderr, "certificate");
    assert_contains(&list(&mut setup, with("sslmode=disable")).stderr, "no encryption");

    setup.dir.env.insert("DATABASE_URL".into(), verified);
    let world = setup.start();
    world.write().ok();
    world.records(1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_url_that_psql_takes_works_or_says_why_not_and_what_to_do() {
    let (mut setup, mut database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    let url = database.url();
    let ((certificate, key), client) = (setup.ca.issue(&["db.test"]), setup.ca.issue(&["client.test"]));
    for (name, text) in [("server.crt", &certificate), ("server.key", &key), ("root.crt", &setup.ca.pem())] {
        database.write(&format!("data/{name}"), text);
    }
    database.configure("ssl = on\nssl_ca_file = 'root.crt'");
    let mut serve = |rule: &str| {
        database.crash();
        database.write("data/pg_hba.conf", &format!("{rule}\n"));
        database.resume();
    };
    for (name, text) in [("client.crt", client.0), ("client.key", client.1), ("stranger.pem", Ca::new().pem())] {
        setup.dir.write(name, text);
    }
    let check = |setup: &mut Setup, query: &str, complaint: &str| {
        let output = list(setup, format!("{url}?{query}"));
        assert_eq!(output.code == 0, complaint.is_empty(), "{query}: {}", output.stderr);
        assert_contains(&output.stderr, complaint);
    };

    // With no mode, a certificate that cannot be verified is no reason to fail.
    serve("host all all 127.0.0.1/32 scram-sha-256");
    check(&mut setup, "", "");
    check(&mut setup, "sslmode=prefer&gssencmode=disable&client_encoding=UTF8", "");
    check(&mut setup, "sslmode=require", "Name the server's CA in `sslrootcert`");

    serve("hostssl all all 127.0.0.1/32 scram-sha-256");
    check(&mut setup, "", "Name the server's CA in `sslrootcert`");
    check(&mut setup, "sslmode=verify-ca&sslrootcert=ca.pem", "");
    check(&mut setup, "sslmode=verify-ca&sslrootcert=stranger.pem", "invalid peer certificate");
    check(&mut setup, "sslmode=require&sslrootcert=ca.pem", "use `sslmode=verify-ca`");
    setup.dir.env.insert("SSL_CERT_FILE".into(), "ca.pem".into());
    check(&mut setup, "sslmode=verify-ca", "not valid for name");
    let by_name = list(&mut setup, url.replace("127.0.0.1", "db.test") + "?hostaddr=127.0.0.1");
    by_name.ok();

    serve("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca");
    check(&mut setup, "sslmode=verify-ca&sslrootcert=ca.pem", "in `sslcert` and `sslkey`");
    check(&mut setup, "sslmode=verify-ca&sslrootcert=ca.pem&sslcert=client.crt&sslkey=client.key", "");
    check(&mut setup, "sslmode=verify-ca&sslrootcert=ca.pem&sslcert=client.crt&sslkey=ca.pem", "must be PEM");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_database_gets_a_clear_error_without_its_password() {
    let (mut setup, database) = (Setup::new(), Postgres::start());
    use_database(&mut setup, &database);
    assert_contains(&setup.save().keyhatch(&["audit", "verify"]).stderr, "there are no records");
    database.sql("UPDATE keyhatch_format SET steps = 999");
    for (url, complaint) in [
        (database.url(), "a newer Keyhatch wrote it"),
        (database.url().replace("postgres://", "mysql://"), "must be a URL such as"),
        (database.url().replace("@", "-wrong@"), "password authentication failed"),
        (database.url().replace(&database.port.to_string(), &free_port().to_string()), "refused"),
        (database.url() + "?sslmode=maybe", "`sslmode` must be"),
        (database.url() + "?sslcrl=list.pem", "take it out of the URL"),
        (database.url() + "?sslcert=ca.pem", "`sslcert` and `sslkey` go together"),
        (database.url().replace(&format!(":{DATABASE_PASSWORD}"), ""), "Put the password in the URL"),
        ("postgres:///keyhatch".into(), "Name the host"),
        (database.url() + "?colour=blue", "colour"),
        (String::new(), "DATABASE_URL"),
    ] {
        assert_contains(&list(&mut setup, url).stderr, complaint);
    }
    assert_contains(&setup.dir.keyhatch(&["check"]).ok().stderr, "`database` is not set here");

    setup.config["database"] = database.url().into();
    let output = setup.save().keyhatch(&["check"]);
    assert!(output.code == 1 && !output.stderr.contains(DATABASE_PASSWORD), "{}", output.stderr);
}
