//! The admin API and its commands, stored credentials, and the write gate.

mod approving;
mod gate;
mod held;
mod webhook;

use serde_json::{Value, json};

use crate::support::*;

/// The usual scene, in which writes need a person.
fn gated() -> Setup {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup
}

/// The approval that a held call was told to wait for.
#[track_caller]
fn pending(answer: Answer) -> String {
    answer.refused(403, "approval_pending");
    answer.json()["error"]["approval_id"].as_str().unwrap().into()
}

#[track_caller]
fn get(world: &World, path: &str) -> Value {
    world.gateway.api(&format!("GET /api/{path}"), Value::Null).ok().json()
}

/// One key of each item of a list.
#[track_caller]
fn listed(world: &World, path: &str, key: &str) -> Vec<Value> {
    get(world, path)["items"].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn decide(world: &World, id: &str, verb: &str, body: Value) -> Answer {
    world.gateway.api(&format!("POST /api/approvals/{id}/{verb}"), body)
}

#[track_caller]
fn approve(world: &World, id: &str) {
    decide(world, id, "approve", json!({"by": "user_17"})).ok();
}

fn first_pending(world: &World) -> String {
    eventually("an approval", || listed(world, "approvals?state=pending", "id").first()?.as_str().map(String::from))
}

fn file_ticket(world: &World, token: &str, title: &str) -> Answer {
    world.gateway.call(token, "api", "create_ticket", json!({"project": "web", "title": title}))
}

fn writes(world: &World) -> usize {
    world.upstream.seen().iter().filter(|seen| seen.method == "POST").count()
}

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.site.path("state/keyhatch.db")).unwrap()
}

/// Runs `work` on `count` threads that start together.
fn race<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    let (start, work) = (&start, &work);
    std::thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        (0..count).map(run).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
