//! Several gateways on one real PostgreSQL.

mod approvals;
mod connection;
mod counting;
mod downloads;
mod keys;
mod lives;
mod migrate;
mod outage;
mod relay;
mod sharing;
mod storm;

use serde_json::{Value, json};

use crate::support::*;

const MASTER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// The default setup, on PostgreSQL. Each replica has a folder of its own, as on a machine of its own.
struct Fleet {
    replicas: Vec<Replica>,
    setup: Setup,
    database: Postgres,
}

struct Replica {
    gateway: Gateway,
    site: Site,
}

impl Fleet {
    fn start(mut setup: Setup, replicas: usize) -> Self {
        let database = Postgres::start();
        use_database(&mut setup, &database);
        let mut fleet = Self { replicas: Vec::new(), setup, database };
        fleet.setup.save();
        // All at once, so that they race to make the schema, the keys and the CA.
        let sites: Vec<_> = (0..replicas).map(|_| fleet.machine()).collect();
        let gateways = race(replicas, |number| Gateway::start(&sites[number]));
        fleet.replicas = gateways.into_iter().zip(sites).map(|(gateway, site)| Replica { gateway, site }).collect();
        fleet
    }

    fn machine(&self) -> Site {
        let mut site = Site::new();
        site.env.extend(self.setup.site.env.clone().into_iter().filter(|(name, _)| name != "HOME"));
        for name in ["api.json", "keyhatch.yaml", "ca.pem"] {
            site.write(name, self.setup.site.read(name));
        }
        site
    }

    /// The number wraps around, so any is valid.
    fn at(&self, number: usize) -> &Gateway {
        &self.replicas[number % self.replicas.len()].gateway
    }

    fn ping(&self, number: usize, token: &str) -> Answer {
        self.at(number).call(token, "api", "ping", json!({}))
    }

    fn write(&self, number: usize, token: &str) -> Answer {
        self.at(number).call(token, "api", "create_ticket", json!({"project": "web", "title": "Broken link"}))
    }

    fn received(&self) -> usize {
        self.setup.upstream.seen().len()
    }

    fn keyhatch(&self, args: &[&str]) -> Output {
        self.setup.site.keyhatch(args)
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
    setup.site.env.insert("DATABASE_URL".into(), database.url());
    setup.site.env.insert("KEYHATCH_MASTER_KEY".into(), MASTER_KEY.into());
    setup.site.env.insert("KEYHATCH_LOG".into(), "info".into());
}

fn token() -> String {
    World::token(json!({}))
}

fn api(gateway: &Gateway, line: &str, body: Value) -> Value {
    gateway.api(line, body).ok().body.parse().unwrap_or_default()
}
