//! The alert rules and the dashboard, with a real Prometheus. Grafana is not run.

use super::*;

fn promtool(args: &[&str]) {
    Output::of(&mut TestDir::new().command(tool("promtool/promtool"), args), "").ok();
}

fn rules() -> Vec<Value> {
    items(&yaml(&read("monitoring/alerts.yaml"))["groups"][0]["rules"]).to_vec()
}

struct Prometheus {
    _process: Process,
    address: String,
}

impl Prometheus {
    fn watching(world: &World) -> Self {
        let config = read("monitoring/prometheus.yaml").replace("127.0.0.1:9464", &world.gateway.metrics);
        world.dir.write("prometheus.yaml", config.replace("15s", "1s") + "global: { evaluation_interval: 1s }\n");
        world.dir.write("alerts.yaml", read("monitoring/alerts.yaml"));
        let address = format!("127.0.0.1:{}", free_port());
        let args = ["--config.file=prometheus.yaml", "--storage.tsdb.path=series", "--web.listen-address", &address];
        let mut command = world.dir.command(tool("promtool/prometheus"), &args);
        Self { _process: world.dir.spawn(&mut command, "prometheus.log"), address }
    }

    /// Whether `query` gives a number. Grafana draws nothing for NaN.
    fn has_data(&self, query: &str) -> bool {
        let asked = http().post(format!("http://{}/api/v1/query", self.address)).send_form([("query", query)]);
        let Some(response) = asked.ok().map(TestResponse::from).filter(|response| response.status != 503) else {
            return false;
        };
        items(&response.ok().json()["data"]["result"]).iter().any(|sample| sample["value"][1] != "NaN")
    }
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_in_its_test_and_only_there() {
    promtool(&["check", "config", &deployed("monitoring/prometheus.yaml")]);
    promtool(&["test", "rules", &deployed("monitoring/alerts.test.yaml")]);
    for rule in rules() {
        assert_contains(&read("monitoring/alerts.test.yaml"), &format!("alertname={}", rule["alert"]));
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_scrapes_the_gateway_and_has_data_for_each_panel_and_alert() {
    let mut setup = Setup::new().with_built_ins();
    let (certificate, key) = setup.ca.issue(&["127.0.0.1"]);
    setup.dir.write("admin.pem", certificate + &key);
    setup.config["tls"] = json!({"admin": {"cert": "admin.pem", "key": "admin.pem"}});
    let mut world = setup.start();
    let prometheus = Prometheus::watching(&world);

    let dashboard: Value = read("monitoring/dashboard.json").parse().unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let fill = |query: &str| query.replace("$instance", ".+").replace("$__rate_interval", "1m");
    let mut queries: Vec<String> = targets.map(|target| fill(target["expr"].as_str().unwrap())).collect();
    for rule in rules() {
        let words = rule["expr"].as_str().unwrap().split(|c: char| !c.is_ascii_alphabetic() && c != '_');
        queries.extend(words.filter(|word| word.starts_with("keyhatch_")).map(String::from));
    }
    assert!(queries.len() > 20);

    world.upstream.respond(|seen| Reply::new(if seen.method == "GET" { 200 } else { 500 }, ""));
    world.token = World::token(json!({"max_calls": 100_000}));
    for query in &queries {
        eventually(query, || {
            world.ping().ok();
            assert_eq!(world.write().status, 500);
            world.call("unknown", json!({})).refused(403, "not_granted");
            prometheus.has_data(query).then_some(())
        });
    }

    assert!(!prometheus.has_data(r#"ALERTS{alertname="KeyhatchReloadFailed"}"#));
    world.config["lisen"] = json!({});
    world.reload();
    eventually("the alert", || prometheus.has_data(r#"ALERTS{alertname="KeyhatchReloadFailed"}"#).then_some(()));
}
