//! `--target .`: finds the repository that the working folder's `origin` names.

use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};

use crate::config::outside_command;
use crate::connector::Connector;
use crate::model::text::visible;

const WORKING_FOLDER: &str = ".";

/// Replaces `.` among `targets` with `CONNECTOR:VALUE`, and prints that.
pub(super) fn resolve<'a>(targets: &mut [String], mut connectors: impl Iterator<Item = &'a Connector>) -> Result<()> {
    if !targets.iter().any(|target| target == WORKING_FOLDER) {
        return Ok(());
    }
    let remote = origin()?;
    // The URL is not shown, since it may hold a password.
    let found =
        connectors.find_map(|connector| Some(format!("{}:{}", connector.id, connector.target_of_remote(&remote)?)));
    let found = found.context(
        "--target .: `origin` is not a repository of a granted connector\n\
         hint: grant its connector, or name the repository, as in `--target github:acme/web`.",
    )?;
    eprintln!("keyhatch: the target is {}", visible(&found));
    targets.iter_mut().filter(|target| *target == WORKING_FOLDER).for_each(|target| target.clone_from(&found));
    Ok(())
}

fn origin() -> Result<String> {
    let mut git = outside_command("git").context("--target . needs git")?;
    git.arg("-C").arg(std::env::current_dir()?).args(["remote", "get-url", "origin"]);
    let output = git.stdin(Stdio::null()).output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "--target .: this folder has no `origin` (git: {})\n\
         hint: run this in a clone, or name the repository, as in `--target github:acme/web`.",
        visible(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default())
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
