use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::{Context, find, output};
use crate::config::StateDir;
use crate::credential::{Verified, verify};
use crate::gateway::Generation;
use crate::policy::Account;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run each credential's declared `verify` request
    Verify {
        /// The credentials to check [default: all]
        references: Vec<String>,
    },
}

#[derive(Serialize)]
struct Line<'a> {
    credential: &'a str,
    #[serde(flatten)]
    check: Verified,
}

pub fn run(context: &Context, Command::Verify { references }: Command) -> Result<ExitCode> {
    let snapshot = context.load()?;
    let state = StateDir::open(&snapshot.config)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listen = snapshot.config.listen.clone();
    let generation = Generation::new(snapshot, vec![listen.guest.0, listen.admin.0, listen.metrics.0], &state)?;
    let accounts = &generation.snapshot.authority.accounts;
    let chosen: Vec<_> = match references.is_empty() {
        true => accounts.values().collect(),
        false => references.iter().map(|reference| find("credential", reference, accounts)).collect::<Result<_>>()?,
    };
    let results: Vec<_> = chosen
        .iter()
        .map(|account| Line { credential: &account.reference, check: runtime.block_on(check(&generation, account)) })
        .collect();
    if context.json {
        output::json(&results)?;
    } else {
        results.iter().try_for_each(|Line { credential, check }| output::line(format!("{credential}: {check}")))?;
    }
    let all_well = results.iter().all(|result| matches!(result.check, Verified::Ok | Verified::Undeclared));
    Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check(generation: &Generation, account: &Account) -> Verified {
    match generation.keyring.resolve(account) {
        Ok(credential) => verify(&generation.egress, account, &*credential).await,
        Err(refusal) => Verified::CouldNotCheck(generation.keyring.fault(account).unwrap_or(refusal.message)),
    }
}
