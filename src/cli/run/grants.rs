//! Builds the workspace that the flags of `run` describe.

use anyhow::{Context as _, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use crate::catalog::{RUN_PREFIX, Snapshot};
use crate::cli::context::{find, find_workspace, parse_flag, with_stored};
use crate::config::{CredentialSpec, env_secret};
use crate::connector::Connector;
use crate::model::credential::SecretRef;
use crate::model::host::HostPattern;
use crate::model::notation::Scalar;
use crate::model::problem::Problems;
use crate::model::text::quote;
use crate::model::workspace::{Allow, Alternatives, GrantSpec, Mode, ToolGrant, Tools, Where, WorkspaceSpec};

#[derive(clap::Args)]
pub struct GrantArgs {
    /// Act as this workspace
    #[arg(long, conflicts_with_all = ["with", "limits", "autonomous"])]
    workspace: Option<String>,
    /// Grant every tool of a connector, with the key in its usual variable. CONNECTOR.NAME adds one of its opt-ins
    #[arg(long, value_name = "CONNECTOR", num_args = 1.., value_delimiter = ',')]
    with: Vec<String>,
    /// Limit an argument; the same KEY again gives an alternative. TOOL.KEY limits one tool
    #[arg(long = "where", value_name = "KEY=VALUE", num_args = 1.., requires = "with")]
    limits: Vec<String>,
    /// Let these writes go without approval
    #[arg(long, value_name = "CONNECTOR[.TOOL]", num_args = 1.., value_delimiter = ',', requires = "with")]
    autonomous: Vec<String>,
    /// Allow a host, with no credential
    #[arg(long, value_name = "HOST", num_args = 1.., value_delimiter = ',', value_parser = parse_flag::<HostPattern>)]
    allow: Vec<HostPattern>,
}

impl GrantArgs {
    /// Adds or widens the workspace in `files`, and returns its id. `files` must not include stored definitions.
    pub fn apply(self, files: &mut Snapshot, mode: Mode) -> Result<String> {
        let mut allow: Vec<_> = self.allow.iter().cloned().map(Allow::Host).collect();
        if let Some(id) = self.workspace {
            if !allow.is_empty() {
                // Add only new entries: those that the workspace already has must stay on record after the run.
                let known = with_stored(files.clone())?;
                let own = &find_workspace(&known, &id)?.spec.allow;
                allow.retain(|entry| !own.contains(entry));
            }
            files.extend_allow(&id, allow);
            return Ok(id);
        }
        ensure!(
            !self.with.is_empty() || !allow.is_empty(),
            "say what the command may reach: --with, --allow or --workspace"
        );
        let ids: IndexSet<&str> = self.with.iter().map(|entry| split_entry(entry).0).collect();
        if let Some(stray) = self.autonomous.iter().find(|entry| !ids.contains(split_entry(entry).0)) {
            bail!("--autonomous {} names no connector of --with", quote(stray));
        }
        let (known, mut problems) = (with_stored(files.clone())?, Problems::default());
        let (mut grants, mut unused) = (Vec::new(), IndexSet::<&String>::from_iter(&self.limits));
        for id in ids {
            let connector = find("connector", id, &known.authority.connectors)?;
            ensure!(
                !connector.takes_hosts_from_grant(),
                "`{id}` has no hosts of its own: name them in a workspace, and use --workspace"
            );
            let credential = Some(choose_credential(connector, &known, files, mode, &mut problems)?);
            grants.push(GrantSpec { credential, ..self.grant(connector, &mut unused)? });
        }
        if let Some(limit) = unused.first() {
            bail!(
                "--where {} limits no argument of these connectors; `keyhatch connector show` lists them",
                quote(limit)
            );
        }
        let mut accounts = grants.iter().filter_map(|grant| known.authority.accounts.get(grant.reference()?));
        let actor = accounts.find_map(|account| account.actor.clone()).or_else(|| std::env::var("USER").ok());
        let (id, spec) = (
            format!("{RUN_PREFIX}{:08x}", rand::random::<u32>()),
            WorkspaceSpec { actor, goal: None, allow, connectors: grants, sandbox: Default::default() },
        );
        problems.0.extend(with_stored(files.clone())?.check_workspace(&id, &spec).0);
        let errors: Vec<String> =
            problems.0.iter().map(|problem| format!("{}. {}", problem.message, problem.hint)).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        files.add_workspace(&id, spec);
        Ok(id)
    }

    /// Builds the grant for `connector`, and removes the `--where` limits that it applies from `unused`.
    fn grant(&self, connector: &Connector, unused: &mut IndexSet<&String>) -> Result<GrantSpec> {
        let mut limits: IndexMap<Option<&str>, Where> = IndexMap::new();
        for entry in &self.limits {
            let (key, value) =
                entry.split_once('=').with_context(|| format!("--where {} is not KEY=VALUE", quote(entry)))?;
            let by_tool = key.split_once('.').filter(|(tool, _)| connector.tools.contains_key(*tool));
            let (tool, key) = by_tool.map_or((None, key), |(tool, key)| (Some(tool), key));
            // Until a server's tools are known, any argument may be one of theirs.
            let is_unknown = connector.needs_discovery();
            if tool.is_some() || is_unknown || connector.tools.values().any(|tool| tool.params.contains_key(key)) {
                let allowed = limits.entry(tool).or_default().entry(key.into()).or_insert(Alternatives::Any(vec![]));
                *allowed = Alternatives::Any([allowed.patterns(), &[Scalar(value.into())]].concat());
                unused.swap_remove(entry);
            }
        }
        let named = |entries: &[String]| -> Vec<Option<String>> {
            let own = entries.iter().map(|entry| split_entry(entry)).filter(|(id, _)| *id == connector.id);
            own.map(|(_, name)| name.map(String::from)).collect()
        };
        let (common, autonomous) = (limits.get(&None).cloned().unwrap_or_default(), named(&self.autonomous));
        let mut names: IndexSet<String> = ["*".to_string()].into();
        names.extend(named(&self.with).into_iter().chain(autonomous.clone()).flatten());
        names.extend(limits.keys().flatten().map(|tool| tool.to_string()));
        let terms = |name: String| ToolGrant::Detailed {
            autonomous: autonomous.contains(&Some(name.clone())).then_some(true),
            limits: limits.get(&Some(&*name)).map(|own| common.clone().into_iter().chain(own.clone()).collect()),
            name,
        };
        Ok(GrantSpec {
            tools: Tools::Listed(names.into_iter().map(terms).collect()),
            autonomous: autonomous.contains(&None),
            limits: common,
            ..GrantSpec::unconnected(&connector.id)
        })
    }
}

fn split_entry(entry: &str) -> (&str, Option<&str>) {
    entry.split_once('.').map_or((entry, None), |(connector, name)| (connector, Some(name)))
}

/// Returns a credential made from the connector's environment variables, or else its only existing credential.
fn choose_credential(
    connector: &Connector,
    known: &Snapshot,
    files: &mut Snapshot,
    mode: Mode,
    problems: &mut Problems,
) -> Result<Option<String>> {
    let (id, declared) = (&connector.id, connector.auth.fields());
    let in_variables = declared.iter().filter_map(|field| {
        Some((field.key.clone(), SecretRef::Env(field.env_vars().find(|name| env_secret(name).is_some())?.clone())))
    });
    let fields: IndexMap<_, _> = in_variables.collect();
    let missing: Vec<_> = declared.iter().filter(|field| field.required && !fields.contains_key(&field.key)).collect();
    if missing.is_empty() && !fields.is_empty() {
        let reference = format!("env:{id}");
        let spec = CredentialSpec {
            connector: id.clone(),
            actor: None,
            hosts: vec![],
            auth: None,
            fields,
            nango: None,
            resolver: false,
        };
        files.add_credential(&reference, &spec, problems);
        return Ok(Some(reference));
    }
    let mut accounts = known.authority.accounts.values().filter(|account| account.connector.id == *id);
    match (accounts.next(), accounts.next()) {
        (Some(only), None) => Ok(Some(only.reference.clone())),
        _ if missing.is_empty() || mode == Mode::Mock => Ok(None),
        (None, _) => match missing.iter().map(|field| field.env.as_deref()).collect::<Option<Vec<_>>>() {
            Some(names) => {
                bail!("`{id}` needs a credential: set {}, or use `keyhatch credential add`", names.join(" and "))
            }
            None => bail!("`{id}` needs a credential: use `keyhatch credential add`"),
        },
        _ => bail!("there are several credentials for `{id}`: name one in a workspace, and use --workspace"),
    }
}
