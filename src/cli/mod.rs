//! The `keyhatch` command line. Each subcommand has a module of its own.

mod actor;
mod approval;
mod approval_text;
mod audit;
mod authority;
mod ca;
mod check;
mod connect;
mod connector;
mod context;
mod credential;
mod doctor;
mod explain;
mod guest;
mod host_question;
mod output;
mod run;
mod schema;
mod store;
mod targets;
mod token;
mod trust;
mod workspace;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use self::context::Context;
use crate::config::{Diagnostic, Diagnostics};

/// The only way out of an AI agent's sandbox.
#[derive(Parser)]
#[command(name = "keyhatch", version)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway. It reloads on SIGHUP and when its files change
    Serve,
    /// Run a command with the gateway as its only network
    Run(Box<run::Args>),
    /// Validate connector files, or else the configuration
    Check(check::Args),
    /// Show what a configuration file would do with your keys, and trust its present content
    Trust(trust::Args),
    /// Check namespaces, the store, certificates, DNS and each credential, and say what to do
    Doctor,
    /// Make call tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Print what a guest needs
    #[command(subcommand)]
    Guest(guest::Command),
    /// Show the decision on a call and the request that it would make. Sends nothing
    Explain(explain::Args),
    /// Show the catalogue
    #[command(subcommand)]
    Connector(connector::Command),
    /// Sign in to a connector's account by OAuth, and store the credential
    Connect(connect::Args),
    /// Work with credentials
    #[command(subcommand)]
    Credential(credential::Command),
    /// Work with workspaces
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Export or erase all that is held about an actor
    #[command(subcommand)]
    Actor(actor::Command),
    /// Decide the calls that wait for a person
    #[command(subcommand)]
    Approval(approval::Command),
    /// Show all that each workspace may do, now or at an earlier time
    Authority(authority::Args),
    /// Read and check the records of calls
    #[command(subcommand)]
    Audit(audit::Command),
    /// Move the stored state
    #[command(subcommand)]
    Store(store::Command),
    /// Print the certificate that guests must trust for intercepted hosts
    Ca,
    /// Print a file format's JSON Schema, for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
}

pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(status) = crate::sandbox::run_as_stage() {
        return status;
    }
    if let Some(status) = crate::gateway::run_as_worker() {
        return status;
    }
    let Cli { context, command } = Cli::parse();
    crate::egress::install_crypto_provider();
    crate::job_control::install();
    if !matches!(command, Command::Serve | Command::Doctor) {
        crate::store::wait_longer_for_locks();
    }
    // Under `run` the guest's command uses the terminal, so log less.
    let level = if matches!(command, Command::Run(_)) { LevelFilter::WARN } else { LevelFilter::INFO };
    match crate::server::init_logging(level).and_then(|()| run(&context, command)) {
        Ok(status) => status,
        // A reader that closes the pipe early, such as `head`, is not an error.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!(
                "{}{error:#}",
                if error.is::<Diagnostics>() || error.is::<Diagnostic>() { "" } else { "keyhatch: " }
            );
            ExitCode::FAILURE
        }
    }
}

fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Check(args) => return check::run(context, &args),
        Command::Doctor => return doctor::run(context),
        Command::Run(args) => return run::run(context, *args),
        Command::Explain(args) => return explain::run(context, args),
        Command::Credential(command) => return credential::run(context, command),
        Command::Audit(command) => return audit::run(context, command),
        Command::Serve => crate::server::serve(context.config_file_for_serve()?)?,
        Command::Trust(args) => trust::run(args, context.json)?,
        Command::Token(command) => token::run(context, command)?,
        Command::Guest(command) => guest::run(context, command)?,
        Command::Connector(command) => connector::run(context, command)?,
        Command::Connect(args) => connect::run(context, args)?,
        Command::Workspace(command) => workspace::run(context, command)?,
        Command::Actor(command) => actor::run(context, command)?,
        Command::Approval(command) => approval::run(context, command)?,
        Command::Authority(args) => authority::run(context, args)?,
        Command::Store(command) => store::run(context, command)?,
        Command::Ca => ca::run(context)?,
        Command::Schema(args) => schema::run(&args)?,
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "keyhatch", &mut script);
            output::line(String::from_utf8_lossy(&script).trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
