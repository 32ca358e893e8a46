//! Chooses how an agent reaches its model: by a grant that the user made, by the agent's own login, or by a key.

use anyhow::{Result, anyhow, bail};
use indexmap::{IndexMap, IndexSet};

use crate::catalog::Snapshot;
use crate::cli::context::{find_connector, with_stored};
use crate::cli::run::credentials;
use crate::cli::run::grants::GrantArgs;
use crate::config::{AgentLogin, AgentProfile, CredentialSpec, ModelAccess, env_secret, host_paths};
use crate::connector::{AuthScheme, Connector};
use crate::credential::SavedLogin;
use crate::model::credential::{LoginFile, SecretRef};
use crate::model::problem::Problems;
use crate::model::text::{quote, visible};
use crate::model::workspace::{GrantSpec, Mode, ToolGrant, Tools};

const CREDENTIAL_PREFIX: &str = "agent:";

pub struct Model {
    /// Its place among the profile's `models`.
    pub index: usize,
    pub grant: String,
    /// Whether the profile made that grant, and not the user.
    pub is_added: bool,
    /// The values of the login that the guest may see.
    pub shown: IndexMap<String, String>,
}

pub fn choose(profile: &AgentProfile, grants: &mut GrantArgs, files: &mut Snapshot, mode: Mode) -> Result<Model> {
    let known = with_stored(files.clone())?;
    let mut candidates: Vec<(usize, &ModelAccess, &Connector)> = Vec::new();
    for (index, access) in profile.models.iter().enumerate() {
        let connector = find_connector(&access.connector, &known.authority.connectors)?;
        candidates.push((index, access, &**connector));
    }
    let granted = grants.whole_grants(&known)?;
    for (index, _, connector) in candidates.iter().filter(|(_, access, _)| access.login.is_none()) {
        if let Some((grant, _)) = granted.iter().find(|(_, granted)| *granted == connector.id) {
            return Ok(Model { index: *index, grant: grant.clone(), is_added: false, shown: IndexMap::new() });
        }
    }
    if candidates.iter().any(|(.., connector)| grants.names(&connector.id)) {
        candidates.retain(|(.., connector)| grants.names(&connector.id));
    }

    let mut ways = IndexSet::new();
    for (index, access, connector) in candidates {
        let mut problems = Problems::default();
        let part = access.login.as_ref().and_then(|login| part_for(connector, login));
        let connector = part.as_ref().unwrap_or(connector);
        let (credential, shown) = match &access.login {
            Some(_) if mode == Mode::Mock || part.is_none() => continue,
            Some(login) => {
                let reference = format!("{CREDENTIAL_PREFIX}{}", connector.id);
                let Some(shown) = add_login(&reference, login, connector, files, &mut problems)? else {
                    ways.insert(login.log_in.clone());
                    continue;
                };
                (Some(reference), shown)
            }
            None => match credentials::choose(connector, &known, files, mode, &mut problems) {
                Ok(credential) => (credential, IndexMap::new()),
                Err(error) => {
                    ways.insert(error.to_string());
                    continue;
                }
            },
        };
        if let Some(problem) = problems.0.first() {
            bail!("the key for {} cannot be used: {}. {}", quote(&connector.id), problem.message, problem.hint);
        }
        let reads = connector.tools.values().filter(|tool| !tool.kind.is_mutating()).map(|tool| tool.name.clone());
        let tools: IndexSet<String> = reads.chain(grants.take_additions(&connector.id)).collect();
        grants.model = Some(GrantSpec {
            credential: Some(credential),
            tools: Tools::Listed(tools.into_iter().map(ToolGrant::Name).collect()),
            max_calls: profile.max_calls,
            ..GrantSpec::unconnected(&connector.id)
        });
        return Ok(Model { index, grant: connector.id.clone(), is_added: true, shown });
    }
    let ways: String = ways.iter().map(|way| format!("\n  - {}", visible(way))).collect();
    bail!("found no login or key for {}. Outside the sandbox, do one of these:{ways}", quote(&profile.program))
}

/// A file may replace a built-in connector with one for another server, which must not get this login.
fn part_for(connector: &Connector, login: &AgentLogin) -> Option<Connector> {
    connector.for_login(&login.hosts).filter(|_| matches!(connector.auth.scheme, AuthScheme::Templates))
}

/// Adds the credential if the user has logged in, and then returns the values that the guest may see.
fn add_login(
    reference: &str,
    login: &AgentLogin,
    connector: &Connector,
    files: &mut Snapshot,
    problems: &mut Problems,
) -> Result<Option<IndexMap<String, String>>> {
    let fields = login.auth.as_ref().map_or(connector.auth.fields(), |auth| &auth.fields[..]);
    let key = fields.first().map_or("token", |field| &field.key);
    let spec = |source: SecretRef| CredentialSpec {
        connector: connector.id.clone(),
        actor: None,
        hosts: Vec::new(),
        auth: login.auth.clone(),
        fields: [(key.to_string(), source)].into(),
        nango: None,
        resolver: false,
    };
    if let Some(name) = login.env.as_ref().filter(|name| env_secret(name).is_some()) {
        files.add_login(reference, &spec(SecretRef::Env(name.clone())), (connector, None), problems);
        return Ok(Some(login.shown.keys().map(|name| (name.clone(), String::new())).collect()));
    }
    let Some((path, token)) = host_paths(&login.file).into_iter().next().zip(login.token.clone()) else {
        return Ok(None);
    };
    let file = LoginFile { path, token, expires_at: login.expires_at.clone(), log_in: login.log_in.clone() };
    // A key is billed by use, so it does not stand in for a login that has expired.
    let hint = format!("hint: --with {} uses an API key instead", connector.id);
    let saved = SavedLogin::read(&file).map_err(|error| anyhow!("{}\n{hint}", error.reason))?;
    let Some(saved) = saved else { return Ok(None) };
    files.add_login(reference, &spec(SecretRef::File(file.path.clone())), (connector, Some(file)), problems);
    Ok(Some(login.shown.iter().map(|(name, pointer)| (name.clone(), saved.shown(pointer))).collect()))
}
