//! `keyhatch guest`: prints a guest's environment variables or system prompt.

use anyhow::Result;
use serde_json::json;

use super::context::{Context, find_workspace};
use super::output;
use super::token::{MintArgs, sign};
use crate::admin::{guest_env, guest_prompt};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the guest's variables, with a new call token, as KEY=value lines
    Env {
        #[command(flatten)]
        args: MintArgs,
        /// Where the guest keeps the system's roots and `keyhatch ca` in one file. Adds the variables that name it
        #[arg(long, value_name = "PATH")]
        ca_bundle: Option<String>,
    },
    /// Print a paragraph for the agent's system prompt
    Prompt(MintArgs),
}

/// For a workspace with no active grant and no `allow`, this prints nothing and succeeds.
pub fn run(context: &Context, command: Command) -> Result<()> {
    let snapshot = context.load()?;
    let (args, wants_env, bundle) = match command {
        Command::Env { args, ca_bundle } => (args, true, ca_bundle),
        Command::Prompt(args) => (args, false, None),
    };
    let workspace = find_workspace(&snapshot, &args.workspace)?;
    let claims = args.claims(&snapshot)?;
    if wants_env {
        let config = &snapshot.config;
        anyhow::ensure!(
            claims.is_none() || config.public_url.is_some() || config.listen.guest.0.port() != 0,
            "`listen.guest` has port 0, so `public_url` must say where guests reach the gateway"
        );
        let env = match &claims {
            Some(claims) => {
                guest_env(workspace, claims, &sign(&snapshot, claims)?, &config.public_url(), bundle.as_deref())
            }
            None => Default::default(),
        };
        if context.json {
            return Ok(output::json(&env)?);
        }
        return Ok(env.iter().try_for_each(|(name, value)| output::line(format!("{name}={value}")))?);
    }
    let prompt = claims.and_then(|claims| guest_prompt(workspace, &claims));
    Ok(if context.json { output::json(&json!({"prompt": prompt})) } else { prompt.map_or(Ok(()), output::line) }?)
}
