//! `--target .`: finds the repository that the working folder's `origin` names.

use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};

use crate::config::outside_command;
use crate::connector::{Connector, split_remote};
use crate::model::text::{quote, shell_quote, visible};

/// Replaces `.` among `targets` with `CONNECTOR:VALUE`, and prints that.
pub(super) fn resolve<'a>(targets: &mut [String], connectors: impl Iterator<Item = &'a Connector>) -> Result<()> {
    if !targets.iter().any(|target| is_working_folder(target)) {
        return Ok(());
    }
    let (remote, connectors) = (origin()?, Vec::from_iter(connectors));
    let found = find_target(&connectors, |connector| connector.target_of_remote(&remote));
    let found = found.with_context(|| unknown_origin(&remote, &connectors))?;
    eprintln!("keyhatch: the target is {}", visible(&found));
    targets.iter_mut().filter(|target| is_working_folder(target)).for_each(|target| target.clone_from(&found));
    Ok(())
}

fn is_working_folder(target: &str) -> bool {
    matches!(target, "." | "./")
}

fn find_target(connectors: &[&Connector], value_of: impl Fn(&Connector) -> Option<String>) -> Option<String> {
    connectors.iter().find_map(|connector| Some(format!("{}:{}", connector.id, value_of(connector)?)))
}

/// The URL is not shown, since it may hold a password. Nor is a host like `ssh.github.com` taken for the connector's:
/// the guest's git could not reach it.
fn unknown_origin(remote: &str, connectors: &[&Connector]) -> String {
    let (host, path) = split_remote(remote).unwrap_or_default();
    let place = if host.is_empty() { String::new() } else { format!(", on {},", quote(&host)) };
    let hint = match find_target(connectors, |connector| connector.target_of_git_path(&path)) {
        Some(target) => format!(
            "if that is another name for the connector's host, use the usual one in `origin`, so that git works in the \
             sandbox. Or name the repository: --target {}",
            visible(&shell_quote(&target))
        ),
        None => "grant its connector, or name the repository, as in `--target github:acme/web`.".into(),
    };
    format!("--target .: `origin`{place} is not a repository of a granted connector\nhint: {hint}")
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
