//! `keyhatch token`: mints and revokes call tokens.

use anyhow::{Context as _, Result, anyhow};
use serde_json::json;

use super::context::{Context, author, find_workspace, parse_flag};
use super::output;
use crate::admin::CommandQuery;
use crate::catalog::{MintError, Snapshot};
use crate::config::StateDir;
use crate::model::notation::Span;
use crate::model::text::quote;
use crate::model::workspace::Mode;
use crate::policy::{Claims, CommandSpec};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a call token for one command
    Mint(MintArgs),
    /// Stop every token of a command
    Revoke {
        command: String,
        #[arg(long)]
        workspace: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct MintArgs {
    #[arg(long)]
    pub workspace: String,
    #[command(flatten)]
    pub token: TokenArgs,
}

#[derive(clap::Args)]
pub struct TokenArgs {
    /// The command's id. Tokens with the same id share one ceiling [default: a new one]
    #[arg(long, value_name = "ID")]
    command: Option<String>,
    /// How long the token lasts [default: 15m; under `run`, as long as the command]
    #[arg(long, value_parser = parse_flag::<Span>)]
    pub ttl: Option<Span>,
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The command's ceiling [default: limits.max_calls]
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// Narrow the token to these tools
    #[arg(long, value_delimiter = ',', value_name = "CONNECTOR.TOOL,…")]
    pub tools: Option<Vec<String>>,
    /// What the command is to work on: any other call of that connector waits. `.` is this folder's `origin`
    #[arg(long = "target", value_name = "CONNECTOR:VALUE", num_args = 1..)]
    pub targets: Vec<String>,
    /// A label for the records
    #[arg(long)]
    session: Option<String>,
}

impl MintArgs {
    /// Returns `None` for a workspace with no active grant and no `allow`.
    pub fn claims(self, snapshot: &Snapshot) -> Result<Option<Claims>> {
        let Self { workspace, token: TokenArgs { command, ttl, mode, max_calls, tools, mut targets, session } } = self;
        let workspace = find_workspace(snapshot, &workspace)?;
        super::targets::resolve(&mut targets, workspace.grants.values().map(|grant| &*grant.connector))?;
        let targets = Some(targets).filter(|targets| !targets.is_empty());
        let spec =
            CommandSpec { workspace: workspace.id.clone(), id: command, ttl, mode, max_calls, tools, targets, session };
        snapshot.claims(workspace, spec).map_err(|error| match error {
            MintError::Revoked => {
                anyhow!("a command of this id has been revoked. Choose another, or leave --command out")
            }
            MintError::Invalid(why) => anyhow!(why),
        })
    }
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let args = match command {
        Command::Mint(args) => args,
        Command::Revoke { command, workspace } => {
            return context.apply_change(async |admin| {
                let id = command.clone();
                if admin.registry.db.run(move |store| store.workspaces_of_command(&id)).await?.is_empty()
                    && workspace.is_some()
                {
                    eprintln!("warning: no command {} has made a call; check the id", quote(&command));
                }
                Ok(admin.revoke_command(&author(), command, CommandQuery { workspace }).await?)
            });
        }
    };
    let snapshot = context.load()?;
    let claims =
        args.claims(&snapshot)?.context("this workspace has no active grant and no `allow`, so it gets no token")?;
    let token = sign(&snapshot, &claims)?;
    if context.json {
        output::json(&json!({"token": token, "command": claims.cmd}))?;
    } else {
        output::line(token)?;
    }
    Ok(())
}

pub fn sign(snapshot: &Snapshot, claims: &Claims) -> Result<String> {
    Ok(StateDir::open(&snapshot.config)?.token_keys()?.mint(claims)?)
}
