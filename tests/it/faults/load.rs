//! Guests that keep calling while something happens to the gateway.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Repeats each of `workers` on a thread of its own until `event` has ended, and once more. Each step gets a number
/// that no other in this process has.
pub fn under_load<T>(workers: &[&(dyn Fn(usize) + Sync)], event: impl FnOnce() -> T) -> T {
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for work in workers {
            scope.spawn(move || {
                loop {
                    let is_last = is_over.load(Ordering::SeqCst);
                    work(STEPS.fetch_add(1, Ordering::SeqCst));
                    if is_last {
                        return;
                    }
                }
            });
        }
        let _over = SetOnDrop(is_over);
        event()
    })
}

/// Asserts that every read and write of the other workspace, each on a new connection, works during `event`.
pub fn while_a_neighbour_works<T>(world: &World, what: &str, event: impl FnOnce() -> T) -> T {
    let (neighbour, times) = (Client::new(&world.gateway, json!({"ws": "neighbour"})), Mutex::new(Vec::new()));
    let work = |step| {
        for writes in [false, true] {
            let (client, began) = (neighbour.reconnected(), Instant::now());
            if writes { client.write(&format!("neighbour-{step}")) } else { client.read() }.unwrap().ok();
            times.lock().unwrap().push(began.elapsed());
        }
        pause(20);
    };
    let result = under_load(&[&work], event);
    assert_kept_apart(&world.upstream.requests());
    let mut times = times.into_inner().unwrap();
    times.sort();
    let (count, median, slowest) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    println!("{what}: the neighbour's {count} calls worked; median {median:.0?}, slowest {slowest:.0?}");
    result
}

#[test]
#[should_panic(expected = "both workspaces on one connection")]
fn the_check_at_the_upstream_notices_a_call_with_the_other_s_key() {
    let mut setup = fixture();
    setup.config["credentials"]["theirs"]["fields"]["token"]["env"] = json!("API_KEY");
    while_a_neighbour_works(&setup.start(), "one key for both", || ());
}

#[test]
#[should_panic(expected = "neighbour got the key of acme")]
fn the_check_at_the_guest_notices_the_other_s_answer() {
    let world = fixture().start();
    let [client, neighbour] = both_clients(&world.gateway);
    client.read().unwrap().ok();
    let earlier = world.upstream.last();
    world.upstream.respond(move |_| marked_reply(&earlier));
    neighbour.read().unwrap();
}
