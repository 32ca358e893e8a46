//! Reloads and restarts under load.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;

use super::*;

/// Holds the guest and admin sockets, and passes them on as systemd does.
struct Supervisor([TcpListener; 2]);

impl Supervisor {
    fn new(setup: &mut Setup) -> Self {
        Self(["admin", "guest"].map(|port| {
            let socket = TcpListener::bind("127.0.0.1:0").unwrap();
            setup.config["listen"][port] = socket.local_addr().unwrap().to_string().into();
            socket
        }))
    }

    fn spawn(&self, dir: &TestDir, log: &str) -> Process {
        let script = r#"LISTEN_PID=$$ LISTEN_FDS=2 exec "$0" serve 3<&0 4<&1 </dev/null >&2"#;
        let [first, second] = self.0.each_ref().map(|socket| Stdio::from(OwnedFd::from(socket.try_clone().unwrap())));
        let mut command = dir.command("sh", &["-c", script, env!("CARGO_BIN_EXE_keyhatch")]);
        Process(
            command.stdin(first).stdout(second).stderr(std::fs::File::create(dir.path(log)).unwrap()).spawn().unwrap(),
        )
    }
}

/// Both workspaces call at every door, and a host on the admin port, during `event`. Asserts that none fails, that the upstream received each
/// once, and that a ceiling on reads is reached exactly.
fn assert_no_request_fails(world: &mut World, ceiling: usize, event: impl FnOnce(&mut World)) {
    let (clients, calls) = (both_clients(&world.gateway), AtomicUsize::new(0));
    let either = || &clients[rand::random_range(0..2)];
    let capped = Client::new(&world.gateway, json!({"cmd": "capped", "max_calls": ceiling}));
    let (guest, admin) = (world.gateway.guest.clone(), world.gateway.admin.clone());
    let (ca, kept_alive) = (world.dir.write("gateway-ca.pem", crate::proxy::gateway_ca(world)), http());
    let count = |response: TestResponse| {
        response.ok();
        calls.fetch_add(1, Ordering::SeqCst);
        pause(5);
    };
    let read_capped = || {
        let response = capped.call("get_ticket", json!({"project": "capped", "id": 1})).unwrap();
        let has_room = response.status == 200;
        if has_room {
            count(response)
        } else {
            drop(response.refused(403, "call_ceiling"))
        }
        has_room
    };
    let workers: [&(dyn Fn(usize) + Sync); 6] = [
        &|step| count(either().write(&format!("kept-{step}")).unwrap()),
        &|step| count(either().reconnected().write(&format!("new-{step}")).unwrap()),
        // One connection to the gateway carries both workspaces' tokens.
        &|step| {
            let client = either();
            let read = kept_alive.get(format!("http://{guest}/to/api/ping")).header("x-api-key", &client.token);
            let mark = client.mark(&format!("own-{step}"));
            let response = read.header(MARK_HEADER, &mark).call().unwrap().into();
            client.check(Some(&mark), &response);
            count(response);
        },
        &|step| {
            let (client, name) = (either(), format!("curl-{step}"));
            let mark = client.mark(&name);
            let mut curl = Command::new("curl");
            curl.env_clear()
                .env("PATH", search_path())
                .args(["-qfsS", "--json", r#"{"title":"t"}"#, "--cacert"])
                .arg(&ca);
            curl.args(["--proxy", &format!("http://guest:{}@{guest}", client.token)]);
            curl.args(["--header", &format!("{MARK_HEADER}: {mark}")]);
            let body =
                Output::of(curl.arg(format!("https://{}/projects/{name}/tickets", host_for(&name))), "").ok().stdout;
            client.check(Some(&mark), &TestResponse { status: 200, headers: Default::default(), body, complete: true });
            calls.fetch_add(1, Ordering::SeqCst);
        },
        &|_| {
            read_capped();
            pause(10);
        },
        &|_| {
            let mint = http().post(format!("http://{admin}/api/commands"));
            let mint = mint.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
            TestResponse::from(mint.send(r#"{"workspace":"acme"}"#).unwrap()).ok();
            pause(20);
        },
    ];
    under_load(&workers, || event(world));
    while read_capped() {}
    world.gateway.stop();

    let (seen, calls) = (world.upstream.requests(), calls.into_inner());
    assert_eq!(seen.len(), calls);
    assert_shared_and_kept_apart(&seen, 2);
    assert_eq!(seen.iter().filter(|seen| seen.target.contains("capped")).count(), ceiling);
    let records = assert_writes_add_up(world);
    assert_eq!(records.iter().filter(|record| record["outcome"] == "ok").count(), calls);
    println!("{calls} calls, none failed, and exactly {ceiling} on a ceiling of as many");
}

#[test]
fn reloads_under_load_fail_no_request() {
    let reloads = sized(3, 50);
    assert_no_request_fails(&mut fixture().start(), 10 * reloads, |world| {
        for round in 0..reloads {
            world.connector["description"] = format!("Tickets, round {round}.").into();
            world.reload();
            world.gateway.process.signal(Signal::HUP);
        }
        assert!(!world.dir.read("serve.log").contains("not reloaded"));
        print!("{reloads} changes of a file, and as many SIGHUPs: ");
    });
}

#[test]
fn restarts_on_inherited_sockets_fail_no_request_and_pass_no_ceiling() {
    let (restarts, mut setup) = (sized(4, 50), fixture());
    let supervisor = Supervisor::new(&mut setup);
    let mut world = setup.start_by(|dir| supervisor.spawn(dir, "serve.log"));
    assert_no_request_fails(&mut world, 10 * restarts, |world| {
        for round in 0..restarts {
            pause(rand::random_range(100..300));
            let log = format!("serve-{round}.log");
            // systemd stops the old one first. Another supervisor may not.
            let early = (round % 2 == 1).then(|| supervisor.spawn(&world.dir, &log));
            if early.is_some() {
                eventually("it to wait", || world.dir.read(&log).contains("waiting for the other").then_some(()));
                assert!(!world.dir.read(&log).contains("listening"));
            }
            world.gateway.stop();
            let process = early.unwrap_or_else(|| supervisor.spawn(&world.dir, &log));
            world.gateway = Gateway::once_listening(&world.dir, process, &log);
        }
        print!("{restarts} restarts: ");
    });
}

#[test]
fn a_request_on_a_connection_from_just_before_the_stop_is_answered() {
    let setup = fixture();
    // On a busy machine the test itself may be too late, and it then tries again.
    eventually("both ports to answer", || {
        let gateway = Gateway::start(setup.save());
        let mut sockets = [&gateway.guest, &gateway.admin].map(|address| TcpStream::connect(address).unwrap());
        pause(20);
        gateway.process.signal(Signal::TERM);
        eventually("the stop", || TcpStream::connect(&gateway.guest).err());
        pause(50);
        sockets.iter_mut().try_for_each(|socket| {
            socket.write_all(b"GET /ca.pem HTTP/1.1\r\nHost: localhost\r\n\r\n").ok()?;
            socket.read_exact(&mut [0; 8]).ok()
        })
    });
}

#[test]
fn a_socket_that_the_configuration_does_not_name_is_refused() {
    let mut setup = fixture();
    let supervisor = Supervisor::new(&mut setup);
    setup.config["listen"]["admin"] = json!("127.0.0.1:0");
    assert_eq!(supervisor.spawn(setup.save(), "serve.log").0.wait().unwrap().code(), Some(1));
    assert_contains(&setup.dir.read("serve.log"), "no key under `listen` names that address");
}
