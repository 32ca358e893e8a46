//! A disk that really is full: a small tmpfs in namespaces of the test's own, which holds the log too.

use std::io::Write;
use std::path::PathBuf;

use super::*;

struct SmallDisk {
    _holder: Process,
    /// Its path from outside the namespaces.
    root: PathBuf,
}

impl SmallDisk {
    fn under_the_state_of(dir: &mut TestDir) -> Self {
        let state = dir.path("state");
        std::fs::create_dir(&state).unwrap();
        let script = "mount -t tmpfs -o size=64m,mode=700 tmpfs state && echo mounted && exec sleep 3600";
        let holder = dir.spawn(&mut dir.command("unshare", &["-Urm", "sh", "-c", script]), "mount.log");
        assert_eq!(eventually("the mount", || dir.read("mount.log").lines().next().map(String::from)), "mounted");
        let id = holder.0.id().to_string();
        dir.wrapper = ["nsenter", "-U", "-m", "--preserve-credentials", "-w", "-t", &id].map(String::from).into();
        let root = PathBuf::from(format!("/proc/{id}/root{}", state.display()));
        std::os::unix::fs::symlink(root.join("serve.log"), dir.path("serve.log")).unwrap();
        Self { _holder: holder, root }
    }

    fn fill(&self) {
        let mut filler = std::fs::File::options().create(true).append(true).open(self.root.join("filler")).unwrap();
        let error = (0..20_000).find_map(|_| filler.write_all(&[1; 4096]).err()).unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        std::fs::remove_file(self.root.join("filler")).unwrap();
    }
}

fn start_on_a_small_disk() -> (World, SmallDisk) {
    let mut setup = fixture();
    // So that every call is logged, and the log runs out of room too.
    setup.dir.env.insert("KEYHATCH_LOG".into(), "debug".into());
    let disk = SmallDisk::under_the_state_of(&mut setup.dir);
    (setup.start(), disk)
}

/// SQLite reuses its free pages before it needs more disk space.
fn write_until_refused(world: &World, prefix: &str) {
    let client = Client::new(&world.gateway, json!({}));
    let responses = (0..5000).map(|number| client.write(&format!("{prefix}-{number}")).unwrap());
    responses.into_iter().find(|response| response.status != 200).unwrap().refused(503, "unavailable");
}

fn wait_until_ready(world: &World) {
    eventually("the store", || (world.gateway.probe("/readyz").status == 200).then_some(()));
}

#[test]
#[ignore = "needs util-linux"]
fn on_a_full_disk_nothing_is_sent_and_with_room_again_calls_go_on_and_no_record_is_lost() {
    let (mut world, disk) = start_on_a_small_disk();
    for round in 0..sized(2, 10) {
        let [client, neighbour] = both_clients(&world.gateway);
        let write = |client: &Client, step: usize| drop(client.write(&format!("racing-{step}")).unwrap());
        under_load(&[&|step| write(&client, step), &|step| write(&neighbour, step)], || {
            pause(50);
            disk.fill();
            write_until_refused(&world, &format!("round{round}"));
        });
        let received = world.upstream.requests().len();
        for _ in 0..20 {
            world.ping().refused(503, "unavailable");
            client.write("refused").unwrap().refused(503, "unavailable");
        }
        assert_eq!(world.upstream.requests().len(), received);
        assert_eq!((world.gateway.probe("/readyz").status, world.gateway.probe("/healthz").status), (503, 200));
        assert!(!world.records_now().is_empty(), "the records can still be read");
        disk.free();
        wait_until_ready(&world);
        // The two names go to different hosts.
        for number in 0..2 {
            client.write(&format!("after-{round}-{number}")).unwrap().ok();
            neighbour.write(&format!("theirs-{round}-{number}")).unwrap().ok();
        }
    }
    let metrics = world.gateway.probe("/metrics").body;
    let counted = metrics.lines().filter(|line| line.starts_with("keyhatch_calls_total"));
    let calls: u64 = counted.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
    world.gateway.stop();
    let records = assert_writes_add_up(&world);
    assert_shared_and_kept_apart(&world.upstream.requests(), 2);
    assert_eq!(records.iter().map(|record| record["count"].as_u64().unwrap()).sum::<u64>(), calls);
}

#[test]
#[ignore = "needs util-linux"]
fn a_grant_revoked_while_the_disk_is_full_stays_revoked() {
    let (mut world, disk) = start_on_a_small_disk();
    disk.fill();
    write_until_refused(&world, "before");
    world.grant()["tools"] = json!(["ping"]);
    world.save();
    eventually("a reload", || (metric(&world.gateway, r#"keyhatch_reloads_total{result="failed"}"#) > 0).then_some(()));
    disk.free();
    eventually("another", || (metric(&world.gateway, r#"keyhatch_reloads_total{result="ok"}"#) > 0).then_some(()));
    wait_until_ready(&world);
    world.write().refused(403, "not_granted");
    assert!(!writes_received(&world.upstream).contains_key("web"));
}

#[test]
#[ignore = "needs util-linux"]
fn a_gateway_that_stops_or_starts_on_a_full_disk_says_so_and_the_store_opens_later() {
    let (mut world, disk) = start_on_a_small_disk();
    world.write().ok();
    disk.fill();
    write_until_refused(&world, "before");
    world.gateway.process.signal(rustix::process::Signal::TERM);
    assert_eq!(world.gateway.process.0.wait().unwrap().code(), Some(1));
    disk.fill();
    let failed = Output::of(&mut world.dir.keyhatch_command(&["serve"]), "");
    assert!(
        failed.code == 1 && ["No space left", "disk"].iter().any(|said| failed.stderr.contains(said)),
        "{failed:?}"
    );
    disk.free();
    world.restart();
    world.ping().ok();
    world.gateway.stop();
    assert_writes_add_up(&world);
}
