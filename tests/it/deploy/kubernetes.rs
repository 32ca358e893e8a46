//! The manifests, as kustomize builds them. No cluster is started.

use super::*;

struct Manifests(Vec<Value>);

impl Manifests {
    fn build() -> Self {
        let dir = TestDir::new();
        let built = Output::of(&mut dir.command(tool("conda/bin/kustomize"), &["build", &deployed("kubernetes")]), "");
        Self(built.ok().stdout.split("\n---\n").map(yaml).collect())
    }

    fn one(&self, kind: &str, name: &str) -> &Value {
        self.0.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    }

    fn pod(&self) -> &Value {
        &self.one("Deployment", "keyhatch")["spec"]["template"]
    }

    fn config(&self) -> Value {
        yaml(self.one("ConfigMap", "keyhatch")["data"]["keyhatch.yaml"].as_str().unwrap())
    }

    fn port(&self, name: &str) -> u16 {
        self.config()["listen"][name].as_str().unwrap().rsplit_once(':').unwrap().1.parse().unwrap()
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_guest_pod_may_reach_the_guest_port_and_nothing_else() {
    let all = Manifests::build();
    let guest = yaml(&read("kubernetes/guest.example.yaml"));
    let namespace = &guest["metadata"]["namespace"];
    let policies = all.0.iter().filter(|object| object["kind"] == "NetworkPolicy");
    let policies =
        policies.filter(|policy| policy["metadata"]["namespace"] == *namespace).map(|policy| &policy["spec"]);
    // Both selectors in one peer. As two peers, they would open a whole namespace.
    let gateway = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "keyhatch"}},
        "podSelector": {"matchLabels": all.pod()["metadata"]["labels"]},
    });
    let only = json!({
        "podSelector": {},
        "policyTypes": ["Ingress", "Egress"],
        "egress": [{"to": [gateway], "ports": [{"protocol": "TCP", "port": all.port("guest")}]}],
    });
    assert_eq!(policies.collect::<Vec<_>>(), [&only]);
    let labels = &all.one("Namespace", namespace.as_str().unwrap())["metadata"]["labels"];
    assert_eq!(*labels, json!({"pod-security.kubernetes.io/enforce": "restricted"}));

    let known_name = guest["spec"]["hostAliases"][0]["hostnames"][0].as_str().unwrap();
    assert_eq!(all.config()["public_url"], format!("http://{known_name}:{}", all.port("guest")));
}

#[test]
#[ignore = "needs kustomize"]
fn the_pods_ports_and_variables_are_those_of_the_configuration() {
    let all = Manifests::build();
    let container = &all.pod()["spec"]["containers"][0];
    for (service, name) in [("keyhatch", "guest"), ("keyhatch-admin", "admin"), ("keyhatch-metrics", "metrics")] {
        assert!(items(&container["ports"]).contains(&json!({"name": name, "containerPort": all.port(name)})));
        let service = &all.one("Service", service)["spec"];
        assert_eq!(service["ports"], json!([{"name": name, "port": all.port(name), "targetPort": name}]));
        assert_eq!(service["selector"], all.pod()["metadata"]["labels"]);
    }
    let config = all.config();
    let database = config["database"]["env"].as_str().unwrap();
    for name in [database, "NH_TOKEN_SECRET", "KEYHATCH_ADMIN_TOKEN", "KEYHATCH_MASTER_KEY"] {
        let from_secret = json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "keyhatch", "key": name}}});
        assert!(items(&container["env"]).contains(&from_secret), "{name}");
    }
}

#[test]
#[ignore = "needs kustomize and PostgreSQL"]
fn a_gateway_serves_with_the_config_map() {
    let (mut setup, database) = (Setup::new().with_built_ins(), Postgres::start());
    crate::replicas::use_database(&mut setup, &database);
    let mut config = Manifests::build().config();
    for key in ["listen", "state_dir"] {
        config[key] = setup.config[key].take();
    }
    setup.config = config;
    assert_eq!(setup.start().gateway.probe("/readyz").status, 200);
}
