//! Several gateways on one real PostgreSQL.

mod approvals;
mod chaos;
mod connection;
mod connectors;
mod counting;
mod credential_events;
mod downloads;
mod host_questions;
mod keys;
mod lives;
mod migrate;
mod outage;
mod relay;
mod sharing;

use serde_json::{Value, json};

use crate::support::*;

const MASTER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// The default setup, on PostgreSQL. Each replica has a folder of its own, as on a machine of its own.
struct Cluster {
    replicas: Vec<Replica>,
    setup: Setup,
    database: Postgres,
}

struct Replica {
    gateway: Gateway,
    dir: TestDir,
}

impl Cluster {
    fn start(setup: Setup, replicas: usize) -> Self {
        let (mut setup, database) = (setup.with_built_ins(), Postgres::start());
        use_database(&mut setup, &database);
        let mut cluster = Self { replicas: Vec::new(), setup, database };
        cluster.setup.save();
        // All at once, so that they race to make the schema, the keys and the CA.
        let dirs: Vec<_> = (0..replicas).map(|_| cluster.machine()).collect();
        let gateways = race(replicas, |number| Gateway::start(&dirs[number]));
        cluster.replicas = gateways.into_iter().zip(dirs).map(|(gateway, dir)| Replica { gateway, dir }).collect();
        cluster
    }

    fn machine(&self) -> TestDir {
        let mut dir = TestDir::new();
        dir.env.extend(self.setup.dir.env.clone().into_iter().filter(|(name, _)| name != "HOME"));
        for name in ["api.json", "keyhatch.yaml", "ca.pem"] {
            dir.write(name, self.setup.dir.read(name));
        }
        dir
    }

    /// The number wraps around, so any is valid.
    fn at(&self, number: usize) -> &Gateway {
        &self.replicas[number % self.replicas.len()].gateway
    }

    fn ping(&self, number: usize, token: &str) -> TestResponse {
        self.at(number).call(token, "api", "ping", json!({}))
    }

    fn write(&self, number: usize, token: &str) -> TestResponse {
        self.at(number).call(token, "api", "create_ticket", json!({"project": "web", "title": "Broken link"}))
    }

    fn received(&self) -> usize {
        self.setup.upstream.requests().len()
    }

    fn keyhatch(&self, args: &[&str]) -> Output {
        self.setup.dir.keyhatch(args)
    }

    fn stop(&mut self) {
        self.replicas.iter_mut().for_each(|replica| replica.gateway.stop());
    }

    fn wait_until_ready(&self) {
        for Replica { gateway, .. } in &self.replicas {
            eventually("a replica to be ready", || (gateway.probe("/readyz").status == 200).then_some(()));
        }
    }
}

pub fn use_database(setup: &mut Setup, database: &Postgres) {
    setup.config["database"] = json!({"env": "DATABASE_URL"});
    setup.dir.env.insert("DATABASE_URL".into(), database.url());
    setup.dir.env.insert("KEYHATCH_MASTER_KEY".into(), MASTER_KEY.into());
    setup.dir.env.insert("KEYHATCH_LOG".into(), "info".into());
}

fn token() -> String {
    World::token(json!({}))
}

fn api(gateway: &Gateway, line: &str, body: Value) -> Value {
    gateway.api(line, body).ok().body.parse().unwrap_or_default()
}
