use std::io::{Read, Write};

use serde_json::json;

use crate::support::*;

fn limited() -> World {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup.grant()["where"] = json!({"project": ["it's-*", "web"]});
    setup.start()
}

#[test]
fn list_shows_only_what_this_token_may_call() {
    let mut world = limited();
    let expected = "\
api: Tickets.
  only where project = it's-* | web
  get_ticket(project, id) Read a ticket.
  create_ticket(project, title) [write, needs approval] File a ticket.
Parameters and an example: nh docs CONNECTOR TOOL
";
    assert_eq!(world.nh(&["list"]).ok().stdout, expected);
    let data = world.gateway.post(&world.token, json!({"verb": "list"})).json();
    assert_eq!(data["connectors"][0]["tools"][1]["needs_approval"], true);

    for claims in [json!({"mode": "read_only"}), json!({"tools": ["api.get_ticket"]})] {
        world.token = World::token(claims);
        let listed = world.nh(&["docs", "api"]).ok().stdout;
        assert!(listed.contains("get_ticket") && !listed.contains("create_ticket"), "{listed}");
        assert_eq!(world.nh(&["docs", "api", "create_ticket"]).code, 3);
        assert!(!world.nh(&["docs", "api", "create_tiket"]).stderr.contains("create_ticket"));
    }
}

#[test]
fn the_example_in_docs_runs_as_it_stands() {
    let world = limited();
    let docs = world.nh(&["docs", "api", "get_ticket"]).ok().stdout;
    assert_contains(&docs, "  project: string (required, must be it's-* | web)\n  id: integer (required)\n");
    let mut shell = world.dir.command("/bin/sh", &["-c", docs.lines().last().unwrap()]);
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_nh")).parent().unwrap();
    shell.env("PATH", programs).env("NH_API_URL", world.gateway.url()).env("NH_CALL_TOKEN", &world.token);
    Output::of(&mut shell, "").ok();
    assert_eq!(world.upstream.last().target, "/projects/it%27s-1/tickets/1");
}

#[test]
fn a_typo_gets_a_near_match() {
    let world = limited();
    assert_contains(&world.nh(&["call", "api", "get_tiket"]).stderr, "Did you mean `get_ticket`?");
    assert_contains(&world.nh(&["docs", "apis"]).stderr, "Did you mean `api`?");
}

#[test]
fn arguments_come_from_the_line_a_file_or_standard_input() {
    let world = Setup::new().start();
    let args = r#"{"project": "web", "title": "é"}"#;
    world.dir.write("args.json", format!("\u{feff}{args}\r\n"));
    for (given, stdin) in [(args, ""), ("@args.json", ""), ("-", args)] {
        let output = Output::of(&mut world.nh_command(&["call", "api", "create_ticket", given]), stdin).ok();
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), (r#"{"ok":true}"#, ""));
        assert_eq!(world.upstream.last().text(), r#"{"title":"é"}"#);
    }
}

#[test]
fn exit_statuses_tell_outcomes_apart_and_only_the_upstream_s_body_goes_to_stdout() {
    let mut world = limited();
    let get = ["call", "api", "get_ticket", r#"{"project":"web","id":1}"#];
    world.upstream.respond(|_| Reply::new(404, "no such ticket").header("link", "<next>"));
    let output = world.nh(&get);
    assert_eq!((output.code, output.stdout.as_str()), (1, "no such ticket"));
    assert_eq!(output.stderr, "\nnh: link: <next>\nnh: the service returned 404 Not Found\n");

    let cases: [(&[&str], _); 7] = [
        (&[], 2),
        (&["call", "api"], 2),
        (&["call", "api", "get_ticket", "{project: web}"], 2),
        (&["call", "api", "get_ticket", "@missing"], 2),
        (&["call", "api", "get_ticket", "{}"], 2),
        (&["call", "api", "ping"], 3),
        (&["call", "api", "create_ticket", r#"{"project":"web","title":"t"}"#], 4),
    ];
    for (args, code) in cases {
        let output = world.nh(args);
        assert_eq!((output.code, output.stdout.as_str(), output.stderr.is_empty()), (code, "", false), "{args:?}");
    }
    world.upstream.respond(|_| Reply::hang_up());
    assert_eq!(world.nh(&get).code, 5);
    world.gateway.stop();
    assert_eq!(world.nh(&get).code, 5);
}

#[test]
#[ignore = "needs the static nh"]
fn the_static_build_is_one_small_file_that_speaks_http_and_https() {
    let world = Setup::new().start();
    let program = std::fs::read(built("nh")).unwrap();
    assert!(program.len() < 4 << 20, "{} bytes", program.len());
    // An ELF program header of type 3 names a dynamic loader.
    let number = |at: usize, bytes: usize| {
        program[at..at + bytes].iter().rev().fold(0, |value, byte| value << 8 | usize::from(*byte))
    };
    assert!((0..number(56, 2)).all(|index| number(number(32, 8) + index * number(54, 2), 4) != 3));

    let (front, config) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), world.ca.server(&["localhost"], "http/1.1"));
    let https = format!("https://localhost:{}/connector", front.local_addr().unwrap().port());
    let guest = world.gateway.guest.clone();
    std::thread::spawn(move || {
        for socket in front.incoming().take(2) {
            let mut tls =
                rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            let (mut request, mut piece) = (String::new(), [0; 4096]);
            while let Some(length @ 1..) = (!request.ends_with('}')).then(|| tls.read(&mut piece).unwrap_or(0)) {
                request += std::str::from_utf8(&piece[..length]).unwrap();
            }
            if !request.is_empty() {
                let mut plain = std::net::TcpStream::connect(&guest).unwrap();
                plain.write_all(request.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes()).unwrap();
                std::io::copy(&mut plain, &mut tls).unwrap();
            }
        }
    });
    world.dir.write("stranger.pem", Ca::new().pem());
    let run = |url: &str, roots: &str| {
        let mut nh = world.dir.command(built("nh"), &["call", "api", "ping"]);
        // Proxy variables are not for `nh`: this one leads nowhere.
        nh.envs([
            ("NH_API_URL", url),
            ("NH_CALL_TOKEN", &world.token),
            ("SSL_CERT_FILE", roots),
            ("ALL_PROXY", "http://127.0.0.1:1"),
        ]);
        Output::of(&mut nh, "").code
    };
    assert_eq!([run(&https, "stranger.pem"), run(&https, "ca.pem"), run(&world.gateway.url(), "")], [5, 0, 0]);
    assert_eq!(world.upstream.requests().len(), 2);
}
