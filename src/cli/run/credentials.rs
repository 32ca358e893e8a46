//! Finds the credentials for `--with`, and loads those that come from programs.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;

use super::logins::Login;
use crate::catalog::{Generation, Snapshot};
use crate::config::{CredentialSpec, env_secret, outside_command};
use crate::connector::Connector;
use crate::model::credential::{CredentialSource, SecretRef};
use crate::model::problem::Problems;
use crate::model::workspace::Mode;
use crate::policy::{Account, Workspace};
use crate::sandbox::SignalForwarder;

const LOGIN_PREFIX: &str = "login:";
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Returns a credential made from the connector's environment variables, or else its only existing credential, or else
/// one made from the user's login.
pub fn choose(
    connector: &Connector,
    known: &Snapshot,
    files: &mut Snapshot,
    mode: Mode,
    problems: &mut Problems,
) -> Result<Option<String>> {
    let (id, declared, needs_hosts) = (&connector.id, connector.auth.fields(), connector.takes_hosts_from_grant());
    let mut add = |prefix: &str, fields: IndexMap<String, SecretRef>| {
        let (reference, connector) = (format!("{prefix}{id}"), id.clone());
        let spec =
            CredentialSpec { connector, actor: None, hosts: vec![], auth: None, fields, nango: None, resolver: false };
        files.add_credential(&reference, &spec, problems);
        Some(reference)
    };
    let in_variables = declared.iter().filter_map(|field| {
        Some((field.key.clone(), SecretRef::Env(field.env_vars().find(|name| env_secret(name).is_some())?.clone())))
    });
    let fields: IndexMap<_, _> = in_variables.collect();
    let is_complete = declared.iter().all(|field| !field.required || fields.contains_key(&field.key));
    if is_complete && !fields.is_empty() && !needs_hosts {
        return Ok(add("env:", fields));
    }
    let accounts = known.authority.accounts.values().filter(|account| account.connector.id == *id);
    match accounts.map(|account| account.reference.as_str()).collect::<Vec<_>>()[..] {
        [only] => Ok(Some(only.into())),
        [] if needs_hosts => bail!(
            "`{id}` has no hosts of its own: store a credential with `keyhatch credential add NAME --connector {id} \
             --host HOST`, and use --with NAME"
        ),
        [] if is_complete => Ok(None),
        _ if !needs_hosts && (is_complete && connector.auth.consent().is_none() || mode == Mode::Mock) => Ok(None),
        [] => {
            let Some(Login { field, command, .. }) = Login::of(connector) else { bail!(how_to_supply(connector)) };
            outside_command(command.first().map_or("", String::as_str))
                .map_err(|why| anyhow!("{} ({why})", how_to_supply(connector)))?;
            Ok(add(LOGIN_PREFIX, [(field, SecretRef::Command(command))].into()))
        }
        [first, ..] => bail!("there are several credentials for `{id}`: name one, as in --with {first}"),
    }
}

/// Loads the workspace's `command` sources and logins before the guest starts, so that any prompt comes first, and so that their
/// secrets can be kept out of its variables. Returns the status to exit with if a signal comes meanwhile.
pub async fn load_commands(
    generation: &Generation,
    workspace: &Workspace,
    signals: &mut SignalForwarder,
) -> Result<Option<u8>> {
    let loading = async {
        for grant in workspace.grants.values() {
            let Some(account) = grant.account().filter(|account| is_loaded_first(account)) else { continue };
            // A configured credential that fails is logged, and stops only its own calls.
            if let Err(error) = generation.access.for_grant(grant).await
                && account.reference.starts_with(LOGIN_PREFIX)
            {
                return Err(anyhow!("{} ({})", how_to_supply(&account.connector), error.reason));
            }
        }
        Ok(None)
    };
    let signalled = async {
        loop {
            tokio::time::sleep(SIGNAL_POLL_INTERVAL).await;
            if let Some(status) = signals.exit_status() {
                break status;
            }
        }
    };
    tokio::select! {
        loaded = loading => loaded,
        status = signalled => Ok(Some(status)),
    }
}

fn is_loaded_first(account: &Account) -> bool {
    match &account.source {
        CredentialSource::Fields(fields) => fields.values().any(|one| one.command().is_some()),
        source => matches!(source, CredentialSource::Login(_)),
    }
}

fn how_to_supply(connector: &Connector) -> String {
    let required = connector.auth.fields().iter().filter(|field| field.required);
    let missing = required.filter(|field| field.env_vars().all(|name| env_secret(name).is_none()));
    let variables: Option<Vec<_>> = missing.map(|field| field.env.as_deref()).collect();
    let ways = [
        variables.map(|names| format!("set {}", names.join(" and "))),
        Login::of(connector).map(|login| format!("run `{}`", login.log_in)),
        // Where a key will do, a sign-in that first needs a registered client is not worth suggesting.
        (connector.auth.consent())
            .filter(|consent| consent.is_discovered() || connector.auth.declared.takes_client_secrets())
            .map(|_| format!("run `keyhatch connect {}`", connector.id)),
        Some("use `keyhatch credential add`".into()),
    ];
    format!("`{}` needs a credential: {}", connector.id, Vec::from_iter(ways.into_iter().flatten()).join(", or "))
}
