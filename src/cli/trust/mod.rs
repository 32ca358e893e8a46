//! `keyhatch trust`, and the question that other commands ask about a configuration file that is not trusted.

mod effects;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use super::output;
use crate::catalog::Snapshot;
use crate::config::{CONFIG_FILE_NAME, ConfigFile};
use crate::model::text::visible;

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file, or its folder
    #[arg(default_value = CONFIG_FILE_NAME)]
    file: PathBuf,
    /// Do not ask, even on a terminal
    #[arg(long)]
    yes: bool,
    /// Stop trusting it
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn run(Args { file, yes, revoke }: Args, as_json: bool) -> Result<()> {
    let path = if file.is_dir() && !file.ends_with(CONFIG_FILE_NAME) { file.join(CONFIG_FILE_NAME) } else { file };
    ensure!(
        !path.is_dir(),
        "{CONFIG_FILE_NAME} is a folder: `run` keeps one there while it lasts, if the project has no such file"
    );
    let file = ConfigFile::found(path);
    let name = file.full_name();
    let report = |is_trusted: bool, effects: &[String], text: &str| {
        if as_json {
            output::json(&json!({"file": name, "trusted": is_trusted, "effects": effects}))
        } else {
            output::line(format!("{} {text}.", visible(&name)))
        }
    };
    if !file.needs_trust() {
        return Ok(report(true, &[], "is your own configuration, which is always trusted")?);
    }
    if revoke {
        return Ok(report(false, &[], if file.revoke_trust()? { "is no longer trusted" } else { "was not trusted" })?);
    }
    let (snapshot, effects) = inspect(&file)?;
    if !yes && can_ask() {
        ensure!(ask(&name, &effects)?, "nothing was trusted");
    } else if !as_json {
        output::line(summary(&name, &effects))?;
    }
    file.trust(&snapshot.config)?;
    Ok(report(true, &effects, "is trusted, until it or a file that it loads changes")?)
}

/// On a terminal, offers to trust `file` if it needs that. Loading makes the check, whatever happens here.
pub(super) fn offer(file: &ConfigFile) -> Result<()> {
    let Some(error) = can_ask().then(|| file.untrusted_error()).flatten() else { return Ok(()) };
    let (snapshot, effects) = inspect(file)?;
    eprintln!("keyhatch: {}.", error.message);
    // Trust the content that was shown, which the file may no longer have.
    if ask(&file.full_name(), &effects)? { file.trust(&snapshot.config) } else { Ok(()) }
}

fn inspect(file: &ConfigFile) -> Result<(Snapshot, Vec<String>)> {
    let snapshot = Snapshot::load(&file.clone().for_inspection(), &mut Vec::new())?;
    let effects = effects::describe(&snapshot, file.folder());
    Ok((snapshot, effects))
}

fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn ask(name: &str, effects: &[String]) -> Result<bool> {
    // The count shows if a long list has pushed something off the screen.
    let count = output::pluralize(effects.len() as u64, "item");
    eprint!("{}\nTrust this file ({count} above)? [y/N] ", summary(name, effects));
    let mut reply = String::new();
    std::io::stdin().read_line(&mut reply)?;
    Ok(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()))
}

fn summary(name: &str, effects: &[String]) -> String {
    let heading = format!("{} {}", visible(name), if effects.is_empty() { "changes nothing." } else { "would:" });
    effects.iter().fold(heading, |text, effect| text + "\n  - " + &visible(effect))
}
