//! `keyhatch actor`: exports and erases all that is held about an actor.

use std::io::{IsTerminal, stdin, stdout};

use anyhow::{Result, ensure};

use super::context::{Context, author};
use super::output::{self, pluralize};
use crate::model::text::{quote, visible};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print all that is held about an actor, as JSON
    Export { actor: String },
    /// Remove an actor's workspaces, credentials and approvals, and the personal parts of their records and history
    Erase {
        actor: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
        /// Do not rewrite the database's files, which holds calls up on SQLite. A later erasure can do it
        #[arg(long)]
        no_vacuum: bool,
    },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let (actor, yes, no_vacuum) = match command {
        Command::Export { actor } => {
            let export = context.with_admin(async |admin| Ok(admin.export_actor(actor).await?))?;
            return Ok(export.write(stdout().lock())?);
        }
        Command::Erase { actor, yes, no_vacuum } => (actor, yes, no_vacuum),
    };
    if !yes {
        ensure!(stdin().is_terminal(), "an erasure cannot be undone. Add --yes to go ahead");
        eprint!("Erase all that is held about {}? It cannot be undone. [y/N] ", quote(&actor));
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(answer.trim().eq_ignore_ascii_case("y"), "nothing was erased");
    }
    let erasure = context.with_admin(async |admin| Ok(admin.erase_actor(&author(), actor, !no_vacuum).await?))?;
    if context.json {
        return Ok(output::json(&erasure)?);
    }
    let counts = [
        (erasure.workspaces, "workspace"),
        (erasure.credentials, "credential"),
        (erasure.approvals, "approval"),
        (erasure.calls, "call"),
        (erasure.changes, "change"),
    ];
    output::line(format!("erased {}", counts.map(|(count, noun)| pluralize(count as u64, noun)).join(", ")))?;
    if !erasure.kept_credentials.is_empty() {
        output::line(format!("kept, since they have no actor: {}", visible(&erasure.kept_credentials.join(", "))))?;
    }
    if erasure.unverified > 0 {
        eprintln!("warning: the records had been tampered with; `keyhatch audit verify` lists the faults");
    }
    Ok(())
}
