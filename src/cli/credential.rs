//! `keyhatch credential`: adds, lists, verifies and removes credentials, and rotates the master key.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Serialize;

use super::context::{Context, author, find_connector, parse_flag};
use super::output;
use crate::admin::{Admin, CredentialBody, Paging, Precondition};
use crate::audit::{ChainKey, Change};
use crate::catalog::locate_store;
use crate::config::{Document, StateDir};
use crate::connector::{Auth, AuthDecl, FieldType};
use crate::credential::Verified;
use crate::model::credential::NangoRef;
use crate::model::host::HostPattern;
use crate::model::problem::{KeyPath, Problems};
use crate::store::{MasterKey, Store};

const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Verify a credential and store it. Secrets come from a prompt, or from standard input: one value, or a JSON
    /// object of fields
    Add(AddArgs),
    /// List credentials, without their secrets
    List,
    /// Run each credential's declared `verify` request
    Verify {
        /// The credentials to check [default: all]
        references: Vec<String>,
    },
    /// Remove a stored credential
    Remove { reference: String },
    /// Encrypt everything stored under a new master key. Stop the gateway first
    Rekey,
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The name by which grants will know it
    reference: String,
    /// The connector that it is an account of
    #[arg(long)]
    connector: String,
    /// Only this actor's workspaces may use it
    #[arg(long)]
    actor: Option<String>,
    /// For the `http` connector: where this credential may go
    #[arg(long = "host", alias = "hosts", value_name = "HOST")]
    #[arg(value_delimiter = ',', value_parser = parse_flag::<HostPattern>)]
    hosts: Vec<HostPattern>,
    /// A scheme in place of the connector's, in YAML, such as '{type: github_app}'
    #[arg(long)]
    auth: Option<String>,
    /// Use this connection at Nango
    #[arg(long, value_name = "CONNECTION")]
    nango: Option<String>,
    /// That connection's integration [default: from `nango.integrations`]
    #[arg(long, requires = "nango")]
    integration: Option<String>,
    /// Ask `credential_resolver` at call time
    #[arg(long, conflicts_with = "nango")]
    resolver: bool,
}

#[derive(Serialize)]
struct VerifyResult {
    credential: String,
    #[serde(flatten)]
    check: Verified,
}

pub fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Add(args) => context.apply_change(async |admin| add(context, admin, args).await)?,
        Command::Remove { reference } => context.apply_change(async |admin| {
            Ok(admin.delete_credential(&author(), reference, Precondition::default()).await?)
        })?,
        Command::Verify { references } => {
            return context.with_admin(async |admin| verify(context, admin, references).await);
        }
        Command::Rekey => rekey(context)?,
        Command::List => {
            let all = context
                .with_admin(async |admin| Ok(admin.credentials(Default::default(), Paging::all()).await?.items))?;
            let rows = all.iter().map(|view| {
                [
                    view.reference.clone(),
                    output::or_dash(&view.connector),
                    output::or_dash(&view.actor),
                    view.source.into(),
                    view.status.to_string(),
                ]
            });
            if context.json {
                output::json(&all)
            } else {
                output::table(["REF", "CONNECTOR", "ACTOR", "SOURCE", "READINESS"], rows)
            }?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(context: &Context, admin: &Admin, args: AddArgs) -> Result<()> {
    let AddArgs { reference, connector, actor, hosts, auth, nango, integration, resolver } = args;
    let auth: Option<AuthDecl> =
        auth.map(|text| anyhow::Ok(Document::parse("--auth", &text)?.into_typed()?)).transpose()?;
    let declared = find_connector(&connector, &admin.registry.current().snapshot.authority.connectors)?.auth.clone();
    // Problems in `auth` are reported later, when the credential is saved.
    let own = auth.as_ref().map(|auth| Auth::build(auth, &hosts, &KeyPath::default(), &mut Problems::default()));
    let fields =
        if nango.is_some() || resolver { IndexMap::new() } else { read_fields(own.as_ref().unwrap_or(&declared))? };
    let nango = nango.map(|connection| NangoRef { connection, integration });
    let body = CredentialBody {
        connector,
        actor,
        hosts,
        auth,
        fields,
        nango,
        resolver,
        trust_host: true,
        sign_in: None,
        workspace: None,
    };
    let view = admin.put_credential(&author(), reference, body, Precondition::default()).await?;
    match &view.verify {
        Some(verified) if !context.json => output::line(format!("{}: stored; {verified}", view.reference))?,
        _ => output::json(&view)?,
    }
    Ok(())
}

fn read_fields(auth: &Auth) -> Result<IndexMap<String, String>> {
    let mut fields = IndexMap::new();
    if std::io::stdin().is_terminal() {
        for field in auth.fields() {
            let prompt = format!(
                "{}{}: ",
                field.label.as_ref().unwrap_or(&field.key),
                match &field.default {
                    Some(default) => format!(" [{default}]"),
                    None => if field.required { "" } else { " (optional)" }.to_string(),
                }
            );
            let mut value = String::new();
            if field.kind == FieldType::Secret {
                value = rpassword::prompt_password(prompt)?;
            } else {
                eprint!("{prompt}");
                std::io::stdin().read_line(&mut value)?;
            }
            fields.extend((!value.trim().is_empty()).then(|| (field.key.clone(), value)));
        }
        return Ok(fields);
    }
    let text = std::io::read_to_string(std::io::stdin().take(MAX_INPUT_BYTES)).context("cannot read standard input")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    let keys: Vec<&str> = auth.fields().iter().map(|field| field.key.as_str()).collect();
    let without_default = Vec::from_iter(auth.fields().iter().filter(|field| field.default.is_none()));
    match without_default[..] {
        _ if text.is_empty() => {}
        _ if text.starts_with('{') => fields = Document::parse("standard input", text)?.into_typed()?,
        [only] => drop(fields.insert(only.key.clone(), text.into())),
        _ => bail!("this credential has several fields, so give a JSON object with the keys {}", keys.join(", ")),
    }
    Ok(fields)
}

async fn verify(context: &Context, admin: &Admin, mut references: Vec<String>) -> Result<ExitCode> {
    if references.is_empty() {
        references.extend(
            admin.credentials(Default::default(), Paging::all()).await?.items.into_iter().map(|view| view.reference),
        );
    }
    let mut lines = Vec::new();
    for credential in references {
        lines.extend(
            admin.verify_credential(credential.clone()).await?.verify.map(|check| VerifyResult { credential, check }),
        );
    }
    if context.json {
        output::json(&lines)?;
    } else {
        lines
            .iter()
            .try_for_each(|VerifyResult { credential, check }| output::line(format!("{credential}: {check}")))?;
    }
    let all_ok = lines.iter().all(|line| matches!(line.check, Verified::Ok | Verified::Undeclared));
    Ok(if all_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn rekey(context: &Context) -> Result<()> {
    let config = context.load_settings()?;
    let (state, location) = (StateDir::open(&config)?, locate_store(&config)?);
    ensure!(location.exists(), "nothing is stored in {}", state.path().display());
    let _no_gateway = state.lock().context("stop the gateway first")?;
    let _no_run = state.lock_against_runs().context("let each run end first")?;
    let store = Store::open_with_long_timeout(&location)?;
    let (old, new) = (MasterKey::parse(&state.master_key()?)?, MasterKey::parse(&state.next_master_key()?)?);
    // If the new key opens the store already, an earlier run was interrupted before its last step.
    let count = store.transact(|store| match ChainKey::load(store, &old) {
        Ok(chain_key) => {
            ensure!(store.replicas()?.is_empty(), "stop every replica and each run first");
            Change::new(&author(), "credential.rekey", "master key").record(store, &chain_key, vec![])?;
            store.reseal(&old, &new)
        }
        Err(error) => ChainKey::load(store, &new).map(|_| 0).map_err(|_| error),
    })?;
    store.purge_old_pages()?;
    let place =
        if state.adopt_next_master_key()? { "It is in the state folder" } else { "Set KEYHATCH_MASTER_KEY to it" };
    Ok(output::line(format!("{count} values are sealed under the new master key. {place}."))?)
}
