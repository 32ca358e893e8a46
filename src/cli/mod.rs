//! The operator's program. A file a command.

mod approval;
mod audit;
mod authority;
mod ca;
mod check;
mod connector;
mod credential;
mod doctor;
mod explain;
mod guest;
mod output;
mod run;
mod schema;
mod store;
mod token;
mod workspace;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::admin::Admin;
use crate::audit::Author;
use crate::catalog::{Registry, SYNC_EVERY, Snapshot, locate_store};
use crate::config::{Diagnostic, Diagnostics, StateDir};
use crate::model::notation::Notation;
use crate::model::text::{quote, suggest};
use crate::policy::Workspace;
use crate::store::{Location, Store};

/// The only way out of an AI agent's sandbox.
#[derive(Parser)]
#[command(name = "keyhatch", version)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Context {
    /// The configuration file [default: ./keyhatch.yaml, if it exists]
    #[arg(long, global = true, env = "KEYHATCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway. It reloads on SIGHUP and when its files change
    Serve,
    /// Run a command with the gateway as its only network
    Run(Box<run::Args>),
    /// Validate connector files, or else the configuration
    Check(check::Args),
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
    /// Work with credentials
    #[command(subcommand)]
    Credential(credential::Command),
    /// Work with workspaces
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Decide the writes that wait for a person
    #[command(subcommand)]
    Approval(approval::Command),
    /// Show all that each workspace may do, now or then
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
    // Under `run` the terminal is the command's.
    let level = if matches!(command, Command::Run(_)) { LevelFilter::WARN } else { LevelFilter::INFO };
    match crate::server::init_logging(level).and_then(|()| run(&context, command)) {
        Ok(status) => status,
        // Whoever was reading has seen enough, as with `| head`.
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
        Command::Serve => crate::server::serve(context.config_path())?,
        Command::Token(command) => token::run(context, command)?,
        Command::Guest(command) => guest::run(context, command)?,
        Command::Connector(command) => connector::run(context, command)?,
        Command::Workspace(command) => workspace::run(context, command)?,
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

impl Context {
    fn config_path(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| Some("keyhatch.yaml".into()).filter(|path: &PathBuf| path.exists()))
    }

    fn load_files(&self) -> Result<Snapshot, Diagnostics> {
        Snapshot::load(self.config_path().as_deref(), &mut Vec::new())
    }

    fn load(&self) -> Result<Snapshot> {
        with_stored(self.load_files()?)
    }

    /// Works on the store itself, so no gateway need be running.
    fn admin<T>(&self, work: impl AsyncFnOnce(&Admin) -> Result<T>) -> Result<T> {
        let files = self.load_files()?;
        let (state, own_ports) = (StateDir::open(&files.config)?, files.config.listen.addresses());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { work(&Admin::new(Registry::open(files, own_ports, state)?)).await })
    }

    /// As [`Self::admin`], and then gives a running gateway time to notice.
    fn change<T>(&self, work: impl AsyncFnOnce(&Admin) -> Result<T>) -> Result<T> {
        self.admin(work).inspect(|_| std::thread::sleep(3 * SYNC_EVERY))
    }
}

/// Adds what is stored, without creating a store.
fn with_stored(mut snapshot: Snapshot) -> Result<Snapshot> {
    // A machine with no home folder has stored nothing.
    let location = if snapshot.config.database.is_some() {
        Some(locate_store(&snapshot.config)?)
    } else {
        locate_store(&snapshot.config).ok()
    };
    if let Some(location) = location.filter(Location::exists) {
        snapshot.add_stored(&Store::open(&location)?)?;
    }
    Ok(snapshot)
}

fn author() -> Author {
    Author { via: "cli", by: std::env::var("USER").unwrap_or_else(|_| "cli".into()) }
}

fn find<'a, T>(what: &str, id: &str, known: &'a indexmap::IndexMap<String, T>) -> Result<&'a T> {
    known
        .get(id)
        .with_context(|| format!("there is no {what} {}. {}", quote(id), suggest(id, known.keys().map(String::as_str))))
}

fn find_workspace<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Arc<Workspace>> {
    find("workspace", id, &snapshot.authority.workspaces)
}

/// Reads a flag's value as the configuration would.
fn notation<N: Notation>(text: &str) -> Result<N, String> {
    N::parse(text).map_err(|fault| format!("{fault}. {}", N::HINT))
}
