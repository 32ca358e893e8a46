//! The built-in `github` connector.

mod approvals;
mod description;
mod everyday;
mod field_list;
mod links;
mod routine;

use serde_json::{Value, json};

use crate::support::*;

/// A gateway whose grant of `github` is `autonomous: targets`, and a token whose target is acme/web.
fn start(adjust: impl FnOnce(&mut Value)) -> (World, FakeGithub) {
    let mut setup = Setup::new().with_built_ins();
    let github = FakeGithub::start(&mut setup);
    setup.config["credentials"]["key"] = json!({"connector": "github", "fields": {"token": {"env": "GITHUB_TOKEN"}}});
    *setup.grant() = json!({"connector": "github", "credential": "key", "tools": "*", "autonomous": "targets"});
    adjust(setup.grant());
    let mut world = setup.start();
    world.token = World::token(json!({"targets": ["github:acme/web"]}));
    (world, github)
}

/// A call by name, on acme/web.
fn call(world: &World, tool: &str, mut args: Value) -> TestResponse {
    (args["owner"], args["repo"]) = (json!("acme"), json!("web"));
    world.gateway.call(&world.token, "github", tool, args)
}

fn writes(github: &FakeGithub) -> Vec<GithubRequest> {
    github.requests().into_iter().filter(|request| !["GET", "HEAD"].contains(&&*request.method)).collect()
}

/// The output of a git command in one of the stand-in's repositories.
fn served(github: &FakeGithub, repository: &str, args: &[&str]) -> String {
    let mut git = github.dir.command("git", &["-C", &format!("{repository}.git")]);
    Output::of(git.args(args), "").ok().stdout.trim().into()
}
