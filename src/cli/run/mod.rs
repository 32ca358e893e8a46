//! `keyhatch run`: runs a command in a sandbox, with an embedded gateway as its only network.

mod agent;
mod allow;
mod bell;
mod credentials;
mod grants;
mod logins;
mod publish;
mod summary;
mod where_flag;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use indexmap::IndexSet;
use jiff::Timestamp;

use self::agent::Agent;
use self::grants::GrantArgs;
use self::publish::PublishArgs;
use super::context::{Context, StoredDefinitions, author, find_workspace};
use super::token::{MintArgs, TokenArgs};
use crate::admin::{guest_env, guest_prompt, isolated_guest_env};
use crate::catalog::Snapshot;
use crate::config::{AgentProfile, StateDir, remember_project, resolve_path};
use crate::egress::preload_system_roots;
use crate::model::notation::Span;
use crate::model::text::visible;
use crate::model::workspace::Mode;
use crate::policy::{self, Claims, TokenKeys, Workspace};
use crate::sandbox::{
    ConfigPaths, Environment, Guest, GuestFiles, Layout, NamedPaths, PendingGuest, Project, ProjectGuard,
    SignalForwarder, add_variables, clean_environment, hidden_paths,
};
use crate::secret::Secret;
use crate::server::EmbeddedGateway;

/// No command lasts this long. The token still stops working when the run ends, since its signing key is never stored.
const UNLIMITED_TTL: Span = Span::seconds(5 * 365 * 86_400);

#[derive(clap::Args)]
pub struct Args {
    /// Run this agent with its model: claude, codex, opencode, or a profile of yours. What follows `--` is its arguments
    #[arg(long, value_name = "NAME|FILE", conflicts_with = "no_isolation")]
    agent: Option<String>,
    #[command(flatten)]
    grants: GrantArgs,
    #[command(flatten)]
    token: TokenArgs,
    /// Hide one more file or folder from the command
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Let the command read a file or folder that would be hidden
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// Let the command read and write a file or folder
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Pass a variable that looks like a secret
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    env: Vec<String>,
    #[command(flatten)]
    publish: PublishArgs,
    /// Only set the variables. The command can then reach the network, and every secret, as you can
    #[arg(long, conflicts_with_all = ["hide", "expose", "write"])]
    no_isolation: bool,
    #[arg(last = true, required_unless_present = "agent", value_name = "CMD")]
    words: Vec<OsString>,
}

pub fn run(context: &Context, mut args: Args) -> Result<ExitCode> {
    let mut signals = SignalForwarder::install()?;
    preload_system_roots();
    let config_file = context.config_file()?;
    // The namespaces are made while the connectors are compiled, and the mounts while the gateway starts.
    let pending = (!args.no_isolation).then(PendingGuest::start);
    let mut files = Snapshot::load(&config_file, &mut Vec::new())?;
    // Before any setting is cleared below: the keys that it names must still be hidden.
    let config_paths = ConfigPaths::find(&config_file, &files.config);
    let profile = args.agent.map(|name| AgentProfile::load(&name, &files.authority.connectors)).transpose()?;
    let config = Arc::get_mut(&mut files.config).context("the configuration is in use")?;
    config.approvals.never_ask.extend(profile.iter().flat_map(|profile| profile.quiet_hosts.clone()));
    // The sandbox has a guest port of its own.
    (config.tls, config.public_url) = Default::default();
    args.grants.allow.open_private(&mut config.egress);
    let (mut token, max_ttl, started) = (args.token, config.limits.max_ttl.0, Timestamp::now());
    if token.ttl.is_none() {
        (token.ttl, config.limits.max_ttl) = (Some(UNLIMITED_TTL), UNLIMITED_TTL);
    }
    let state = StateDir::open(config)?;
    let agent = profile.map(|profile| Agent::find(profile, &mut args.grants, &mut files, &mut token)).transpose()?;
    let stored = StoredDefinitions::open(&files.config)?;
    let id = args.grants.apply(&mut files, &stored, token.mode.unwrap_or_default(), &mut token.targets)?;
    let snapshot = stored.add_to(files.clone())?;
    drop(stored);
    let workspace = find_workspace(&snapshot, &id)?;
    agent.iter().try_for_each(|agent| agent.check_grant(workspace, token.mode.unwrap_or_default()))?;
    let claims = MintArgs { workspace: id.clone(), token }.claims(&snapshot)?;
    let claims =
        claims.context("this workspace has no active grant and no `allow`, so the command could reach nothing")?;
    let kept = if workspace.in_file { workspace.spec.sandbox.clone() } else { Default::default() };
    let passed = [args.env, kept.env].concat();
    // The entry is not shown, since its value may be a secret.
    ensure!(!passed.iter().any(|name| name.contains('=')), "`env` takes a variable's name: export its value first");

    let publications =
        if args.no_isolation { Vec::new() } else { args.publish.bind(kept.publish, workspace, &snapshot.config)? };

    let keys =
        TokenKeys::parse(&Secret::new(format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>())));
    let keys = keys.map_err(anyhow::Error::msg)?;
    let token = keys.mint(&claims)?;
    let caller = Arc::new(keys.verify(&token)?);

    signals.defer();
    let guest_files = GuestFiles::new()?;
    let (project, layout, guard) = if args.no_isolation {
        remember_project()?;
        (None, None, None)
    } else {
        let folder = config_file.folder();
        let with_kept = |flags: Vec<PathBuf>, kept: &[String]| -> Vec<PathBuf> {
            flags.into_iter().chain(kept.iter().map(|path| resolve_path(folder, Path::new(path)))).collect()
        };
        let (expose, write) = (with_kept(args.expose, &kept.expose), with_kept(args.write, &kept.write));
        let installed = agent.iter().flat_map(Agent::installed_paths).collect();
        let open = agent.iter().flat_map(Agent::project_folders).collect();
        let project = Project::open(NamedPaths { hide: args.hide, expose, write, installed, open }, &state)?;
        let secrets = [hidden_paths(&config_paths), agent::login_files(agent.as_ref())].concat();
        let mut layout = Layout::new(&project, &secrets, config_file.path(), &guest_files)?;
        let guard = ProjectGuard::start(&project, &mut layout, &guest_files, &config_paths)?;
        agent.iter().try_for_each(|agent| agent.add_project_files(&project, &mut layout, &guest_files))?;
        (Some(project), Some(layout), Some(guard))
    };
    if let Some((pending, layout)) = pending.as_ref().zip(layout.as_ref()) {
        let ports: IndexSet<u16> = workspace.ports().collect();
        pending.send_plan(layout.policy(), guest_files.folder(), ports.into_iter().collect());
    }
    // An error waits for the mounts, since the project must not be cleaned up while they are made.
    let embedded = EmbeddedGateway::start(files, state, keys, &claims, max_ttl);
    let guest = if let Some(pending) = pending {
        pending.wait().map_err(|why| {
            anyhow::anyhow!(
                "cannot isolate the command: {why:#}\nhint: --no-isolation runs it with only the variables set."
            )
        })
    } else {
        Guest::without_isolation()
    };
    // Check for a signal first: one sent to the whole process group may be why creating the sandbox failed.
    let (guest, embedded) = match (signals.exit_status(), guest) {
        (None, Ok(guest)) => (guest, embedded?),
        (Some(status), _) => {
            embedded.and_then(EmbeddedGateway::stop).ok();
            return Ok(status.into());
        }
        (None, Err(error)) => {
            embedded.and_then(EmbeddedGateway::stop).ok();
            return Err(error);
        }
    };
    if claims.mode() != Mode::Mock {
        let generation = embedded.gateway.registry.current();
        if let Some(ended) =
            embedded.block_on(credentials::load_commands(&generation, workspace, &mut signals)).transpose()
        {
            embedded.stop()?;
            return Ok(ended?.into());
        }
    }
    let Environment { variables: mut env, mut withheld } =
        clean_environment(&embedded.gateway.registry.current(), workspace, &passed)?;
    embedded.gateway.registry.close_withdrawn_for_run(&author(), &id, embedded.gateway.approvals.started_alone())?;
    // An earlier run may have been killed, or answered after its end.
    embedded.gateway.registry.end_command_rules(&claims)?;
    embedded.gateway.registry.record_run(&author(), &id, false)?;
    embedded.listen(&guest.guest_port, None)?;
    guest.transparent_listeners.iter().try_for_each(|listener| embedded.listen(listener, Some(caller.clone())))?;
    guest.name_server.iter().try_for_each(|socket| embedded.serve_dns(socket, caller.clone()))?;

    let bundle =
        guest_files.write_ca_bundle(&embedded.gateway.registry.current().access.egress, &embedded.gateway.ca.pem)?;
    let mut own =
        guest_env(workspace, &claims, &token, &format!("http://{}", guest.guest_port.local_addr()?), Some(&bundle));
    let sentences = [
        guest_prompt(workspace, &claims),
        agent.as_ref().map(|_| agent::PROMPT.into()),
        publish::prompt(&publications),
    ];
    let prompt = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
    own.extend((!prompt.is_empty()).then(|| ("NH_PROMPT".into(), prompt)));
    if args.no_isolation {
        guest_files.keep_nh_in_login_shells(&mut env)?;
    } else {
        own.extend(isolated_guest_env(workspace));
    }
    layout.iter().for_each(|layout| layout.adjust_env(&mut env));
    guest_files.extend_env(&mut env);
    let is_replaced = |name: &str| own.contains_key(name) && !name.starts_with("GIT_CONFIG_");
    withheld.retain(|name| !is_replaced(name) && !agent.as_ref().is_some_and(|agent| agent.sets(name)));
    if !withheld.is_empty() {
        eprintln!("keyhatch: withheld as likely secrets: {}; --env NAME passes one", visible(&withheld.join(" ")));
    }
    add_variables(&mut env, own);
    let words = match agent.as_ref().zip(project) {
        Some((agent, project)) => agent.prepare(&project, &guest_files, &mut env, args.words)?,
        None => args.words,
    };
    publish::serve(publications, &guest, &embedded)?;
    print_approval_hint(workspace, &claims);
    bell::start(&embedded.gateway);

    let status = guest.run(words, env.into_iter().collect(), signals);
    let summary = std::thread::scope(|scope| {
        // Without a thread, the guard is dropped here and now.
        std::thread::Builder::new().spawn_scoped(scope, move || drop(guard)).ok();
        let summary = finish(embedded, workspace, &claims, started);
        drop(guest_files);
        summary
    })?;
    eprintln!("keyhatch: {summary}");
    let status = status?;
    if let Some(command) = agent.and_then(|agent| agent.resume_command()).filter(|_| std::io::stderr().is_terminal()) {
        eprintln!("keyhatch: to resume: {command}");
    }
    Ok(status.into())
}

/// Stops the gateway, closes what the command left open, and returns the summary.
fn finish(embedded: EmbeddedGateway, workspace: &Workspace, claims: &Claims, started: Timestamp) -> Result<String> {
    let registry = embedded.stop()?;
    registry.record_run(&author(), &workspace.id, true)?;
    registry.expire_approvals_of_run(&workspace.id)?;
    let answers = registry.end_command_rules(claims)?;
    registry.db.blocking(|store| store.transact(|store| store.close_host_questions_of(&claims.ws, &claims.cmd)))?;
    let generation = registry.current();
    let quiet = &generation.snapshot.config.approvals.never_ask;
    registry.reader.blocking(|store| summary::build(store, workspace, claims, started, quiet, &answers))
}

fn print_approval_hint(workspace: &Workspace, claims: &Claims) {
    if std::io::stderr().is_terminal()
        && policy::callable_tools(workspace, claims).any(|tool| tool.may_need_approval(claims))
    {
        eprintln!("keyhatch: approvals wait for you in another terminal: keyhatch approval list --follow");
    }
}
