//! Upstreams that speak HTTP/2.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::*;

/// Stock nginx, but that it sends its GOAWAY after 10 requests and not 1,000. It logs each request's path and size.
fn nginx(setup: &mut Setup) -> Process {
    let ((certificate, key), port) = (setup.ca.issue(&["api.test"]), free_port());
    setup.dir.write("nginx/tls.pem", certificate + &key);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ {}
           log_format sizes '$uri $content_length'; access_log off; keepalive_requests 10; client_max_body_size 0;
           server {{ listen 127.0.0.1:{port} ssl http2; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
             access_log access.log sizes; location / {{ proxy_pass http://{}; }} }} }}",
        temporary.join(" "),
        setup.upstream.address
    );
    let (folder, config) = (setup.dir.path("nginx"), setup.dir.write("nginx/nginx.conf", config));
    let mut command = setup.dir.command(system_server("nginx"), &["-e", "error.log", "-p"]);
    command.arg(folder).arg("-c").arg(config);
    let process = setup.dir.spawn(&mut command, "nginx.log");
    eventually("nginx", || TcpStream::connect(("127.0.0.1", port)).ok());
    setup.config["egress"]["connect_to"]["api.test:443"] = json!(format!("127.0.0.1:{port}"));
    process
}

#[test]
#[ignore = "needs nginx"]
fn a_routine_goaway_fails_no_write_and_repeats_none() {
    const GUESTS: usize = 16;
    const CALLS: usize = 15;
    let mut setup = fixture(Protocol::Plain);
    let _nginx = nginx(&mut setup);
    let (world, streamed) = (setup.start(), "x".repeat(200_000));
    race(GUESTS, |guest| {
        for call in 0..CALLS {
            if guest % 2 == 0 {
                world.call("create_ticket", json!({"project": format!("{guest}-{call}"), "title": "t"})).ok();
            } else {
                let head = head(&world.token, &format!("PUT /{guest}-{call}"));
                let request = format!("{head}Transfer-Encoding: chunked\n\n{:x}\n{streamed}\n0\n\n", streamed.len());
                exchange(&mut dial(&world), &request).ok();
            }
        }
    });
    let seen = world.upstream.requests();
    assert!(seen.iter().all(|seen| seen.method == "POST" || seen.text() == streamed));
    let distinct = BTreeSet::from_iter(seen.iter().map(|seen| &seen.target));
    assert_eq!((seen.len(), distinct.len()), (GUESTS * CALLS, GUESTS * CALLS));
}

#[test]
fn a_read_that_is_reset_is_sent_once_more() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let world = fixture(protocol).start();
        let all_there = std::sync::Barrier::new(5);
        world.upstream.respond(move |_| Reply::new(200, all_there.wait().is_leader().to_string()));
        race(5, |_| world.ping().ok());
        world.upstream.respond(|_| Reply::hang_up());
        world.ping().refused(502, "upstream_failed");
        assert_eq!(world.upstream.requests().len(), 5 + 2, "{protocol:?}");
        assert_contains(&world.dir.read("serve.log"), "an upstream's connection broke");
    }
}

/// Serves endless small events at `/flood`, as fast as flow control lets it, and counts them. Any other path gets one
/// event, and another when the sender is used.
fn event_server(
    setup: &mut Setup,
) -> (tokio::runtime::Runtime, std::sync::Arc<Mutex<usize>>, tokio::sync::watch::Sender<()>) {
    let (runtime, tls) = (tokio::runtime::Runtime::new().unwrap(), setup.ca.server(&["api.test"], "h2"));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    setup.config["egress"]["connect_to"]["api.test:443"] = listener.local_addr().unwrap().to_string().into();
    let (sent, (go_on, told)) = (std::sync::Arc::new(Mutex::new(0)), tokio::sync::watch::channel(()));
    let count = sent.clone();
    let serve = move |is_flood: bool, mut stream: h2::SendStream<bytes::Bytes>| {
        let (count, mut told) = (count.clone(), told.clone());
        async move {
            if !is_flood {
                stream.send_data("data: first\n\n".into(), false).ok()?;
                told.changed().await.ok()?;
                return stream.send_data("data: last\n\n".into(), true).ok();
            }
            // Large events fill the guest's socket quickly, and small ones then fill the window.
            for size in std::iter::repeat_n(16_000, 400).chain(std::iter::repeat(60)) {
                stream.reserve_capacity(size);
                while stream.capacity() < size {
                    std::future::poll_fn(|cx| stream.poll_capacity(cx)).await?.ok()?;
                }
                stream.send_data([vec![b'x'; size - 1], vec![b'\n']].concat().into(), false).ok()?;
                *count.lock().unwrap() += 1;
            }
            None
        }
    };
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (tls, serve) = (tokio_rustls::TlsAcceptor::from(tls.clone()), serve.clone());
            tokio::spawn(async move {
                let mut connection = h2::server::handshake(tls.accept(socket).await.ok()?).await.ok()?;
                while let Some(Ok((request, mut respond))) = connection.accept().await {
                    let head = http::Response::builder().header("content-type", "text/event-stream").body(()).ok()?;
                    tokio::spawn(serve(request.uri().path() == "/flood", respond.send_response(head, false).ok()?));
                }
                Some(())
            });
        }
    });
    (runtime, sent, go_on)
}

#[test]
fn event_streams_that_nobody_reads_cut_no_other_stream() {
    let mut setup = fixture(Protocol::Http2);
    let (_server, sent, go_on) = event_server(&mut setup);
    let world = setup.start();
    let open = |token: &str, path: &str| open_stream(&world, token, path);
    let readers = [open(&neighbour(), "/quiet"), open(&World::token(json!({"cmd": "another"})), "/quiet")];
    let _unread = [(); 14].map(|()| open(&world.token, "/flood"));
    eventually("the floods to stall", || {
        let before = *sent.lock().unwrap();
        std::thread::sleep(Duration::from_secs(1));
        (*sent.lock().unwrap() == before).then_some(())
    });
    go_on.send_replace(());
    for mut reader in readers {
        read_until(&mut reader, "data: last");
    }
}

#[test]
fn responses_that_are_not_read_count_against_their_workspace_and_are_cut_past_its_share() {
    let mut setup = fixture(Protocol::Http2);
    setup.config["limits"] = json!({"max_buffered_bytes": "8 MiB", "max_args_bytes": "64 KiB"});
    let (_server, _, go_on) = event_server(&mut setup);
    let world = setup.start();
    let mut reader = open_stream(&world, &world.token, "/quiet");
    let _unread = [(); 6].map(|()| open_stream(&world, &world.token, "/flood"));
    let cut = || world.records_now().iter().filter(|record| record["outcome"] == "rate_limited").count();
    eventually("three of them to be cut", || (cut() >= 3).then_some(()));
    go_on.send_replace(());
    read_until(&mut reader, "data: last");
}

fn open_stream(world: &World, token: &str, path: &str) -> TcpStream {
    let mut socket = dial(world);
    assert_eq!(exchange(&mut socket, &format!("{}\n", head(token, &format!("GET {path}")))).status, 200);
    socket
}

#[test]
fn too_many_headers_or_too_large_trailers_fail_the_call() {
    let world = fixture(Protocol::Http2).start();
    world
        .upstream
        .respond(|_| (0..2000).fold(Reply::new(200, ""), |reply, number| reply.header(&format!("h{number}"), "")));
    assert_contains(&world.ping().refused(502, "upstream_failed"), "too large");
    let rest = world.upstream.respond_stream(&[]);
    rest.send("body\n");
    rest.trailer("large", &"~".repeat(8 << 20));
    let response = world.ping();
    assert!(response.status == 502 || !response.complete, "{response:?}");
}

#[test]
fn a_stream_from_an_allowed_host_has_a_connection_to_itself() {
    let mut setup = fixture(Protocol::Http2);
    setup.config["workspaces"]["acme"]["allow"] = json!([{"host": "other.test", "methods": ["GET"]}]);
    let world = setup.start();
    let request = format!("GET https://other.test/ HTTP/1.1\nProxy-Authorization: Bearer {}\n\n", world.token);
    let open = |_| {
        let (rest, mut socket) = (world.upstream.respond_stream(&[]), dial(&world));
        exchange(&mut socket, &request).ok();
        (rest, socket)
    };
    let _streams = [(); 3].map(open);
    assert_eq!((world.upstream.connections(), world.upstream.last().version), (3, http::Version::HTTP_2));
}
