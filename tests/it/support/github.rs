//! The stand-in for GitHub in `tests/it/scripts/github`. Its `seed.mjs` lists the repositories.

use serde::Deserialize;

use super::{Process, Setup, TestDir, eventually, repository, tool};

pub const GITHUB_TOKEN: &str = "ghp_madeUpForTheTests0123456789abcdefghi";

const HOSTS: [&str; 11] = [
    "api.github.com",
    "github.com",
    "uploads.github.com",
    "codeload.github.com",
    "lfs.github.com",
    "raw.githubusercontent.com",
    "release-assets.githubusercontent.com",
    "results-receiver.actions.githubusercontent.com",
    "github-cloud.githubusercontent.com",
    "github-cloud.s3.amazonaws.com",
    "productionresultssa142.blob.core.windows.net",
];

pub struct FakeGithub {
    _server: Process,
    /// Apart from the setup's folder, which a guest can read. The repositories are in it, as `acme/web.git`.
    pub dir: TestDir,
}

#[derive(Debug, Deserialize)]
pub struct GithubRequest {
    pub host: String,
    pub method: String,
    pub target: String,
    pub credential: Option<String>,
    pub body: String,
    /// The repositories that it reached.
    pub repos: Vec<String>,
}

impl FakeGithub {
    /// Points `setup` at it, and gives a guest `gh` and `git lfs`. The setup needs `with_built_ins`.
    pub fn start(setup: &mut Setup) -> Self {
        let (dir, (certificate, key)) = (TestDir::new(), setup.ca.issue(&HOSTS));
        dir.write("cert.pem", certificate);
        dir.write("key.pem", key);
        let mut node = dir.command("node", &[]);
        node.arg(repository().join("tests/it/scripts/github/server.mjs")).arg(dir.path("")).arg(GITHUB_TOKEN);
        let mut server = dir.spawn(node.env("NODE_PATH", tool("node/node_modules")), "server.log");
        let port: u16 = eventually("the stand-in for GitHub", || {
            assert!(server.0.try_wait().unwrap().is_none(), "{}", dir.read("server.log"));
            dir.read("port").parse().ok()
        });
        let egress = &mut setup.config["egress"];
        for host in HOSTS {
            egress["connect_to"][format!("{host}:443")] = format!("127.0.0.1:{port}").into();
        }
        let others = egress["allow_private"].as_array().cloned().unwrap_or_default();
        egress["allow_private"] = others.into_iter().chain(HOSTS.map(Into::into)).collect();
        let path = format!("{}:{}", setup.dir.env["PATH"], tool("conda/bin").display());
        let variables =
            [("GITHUB_TOKEN", GITHUB_TOKEN), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "0"), ("PATH", &path)];
        setup.dir.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        Self { _server: server, dir }
    }

    pub fn requests(&self) -> Vec<GithubRequest> {
        self.dir.read("requests.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Whether any request has reached the repository `name`.
    pub fn has_served(&self, name: &str) -> bool {
        self.requests().iter().any(|request| request.repos.iter().any(|reached| reached == name))
    }
}
