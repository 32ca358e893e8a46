//! Builds the workspace that the flags of `run` describe.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::allow::AllowArgs;
use super::credentials;
use super::where_flag::FlagLimits;
use crate::catalog::{RUN_PREFIX, Snapshot};
use crate::cli::context::{StoredDefinitions, find_connector, find_workspace};
use crate::connector::Connector;
use crate::model::autonomy::Autonomy;
use crate::model::problem::Problems;
use crate::model::text::quote;
use crate::model::workspace::{GrantSpec, Mode, ToolGrant, Tools, WorkspaceSpec};
use crate::policy::{Account, Authority};

#[derive(clap::Args)]
pub struct GrantArgs {
    /// Act as this workspace
    #[arg(long, conflicts_with_all = ["with", "limits", "autonomous"])]
    workspace: Option<String>,
    /// Grant every tool of a connector, with its usual key or with the credential that you name. CONNECTOR.NAME adds an opt-in
    #[arg(long, value_name = "CONNECTOR|CREDENTIAL", num_args = 1.., value_delimiter = ',')]
    with: Vec<String>,
    /// Limit an argument; the same KEY again gives an alternative. Also KEY!=VALUE, KEY>=N and KEY<=N. TOOL.KEY limits one tool
    #[arg(long = "where", value_name = "KEY=VALUE", num_args = 1.., requires = "with")]
    limits: Vec<String>,
    /// Let these writes go without approval
    #[arg(long, value_name = "CONNECTOR[.TOOL]", num_args = 1.., value_delimiter = ',', requires = "with")]
    autonomous: Vec<String>,
    #[command(flatten)]
    pub allow: AllowArgs,
    /// The grant that an agent's profile adds.
    #[arg(skip)]
    pub model: Option<GrantSpec>,
}

impl GrantArgs {
    /// Adds or widens the workspace in `files`, and returns its id. `files` must not include stored definitions.
    pub fn apply(
        mut self,
        files: &mut Snapshot,
        stored: &StoredDefinitions,
        mode: Mode,
        targets: &mut [String],
    ) -> Result<String> {
        let mut allow = self.allow.entries();
        if let Some(id) = self.workspace {
            if !allow.is_empty() {
                // Add only new entries: those that the workspace already has must stay on record after the run.
                let known = stored.add_to(files.clone())?;
                let own = &find_workspace(&known, &id)?.spec.allow;
                allow.retain(|entry| !own.contains(entry));
            }
            files.extend_workspace(&id, allow, self.model);
            return Ok(id);
        }
        ensure!(
            !self.with.is_empty() || !allow.is_empty() || self.model.is_some(),
            "say what the command may reach: --agent, --with, --allow or --workspace"
        );
        let (known, mut problems) = (stored.add_to(files.clone())?, Problems::default());
        let named = self.take_credential_names(&known)?;
        let ids: IndexSet<&str> = self.with.iter().map(|entry| split_entry(entry).0).collect();
        if let Some(stray) = self.autonomous.iter().find(|entry| !ids.contains(split_entry(entry).0)) {
            bail!("--autonomous {} names no connector of --with", quote(stray));
        }
        let (mut grants, mut unused) = (Vec::new(), IndexSet::<&String>::from_iter(&self.limits));
        for id in ids {
            let (connector, credential) = match named.get(id) {
                Some(account) => (&account.connector, Some(account.reference.clone())),
                None => {
                    let connector = find_connector(id, &known.authority.connectors)?;
                    (connector, credentials::choose(connector, &known, files, mode, &mut problems)?)
                }
            };
            let account = credential.as_ref().and_then(|reference| known.authority.accounts.get(reference));
            let hosts = account.filter(|_| connector.takes_hosts_from_grant()).map(|account| account.hosts.clone());
            let grant = self.grant(id, connector, &mut unused)?;
            // `null` would wait for a sign-in, which a server that is open to all never offers.
            let may_be_open = connector.auth.consent().is_some() && !connector.auth.needs_credential();
            let credential = Some(credential).filter(|chosen| chosen.is_some() || !may_be_open);
            grants.push(GrantSpec { credential, hosts: hosts.unwrap_or_default(), ..grant });
        }
        // An account's own connector has its host.
        let connectors = grants.iter().filter_map(|grant| {
            let find_in =
                |reference| files.authority.accounts.get(reference).or(known.authority.accounts.get(reference));
            let own = grant.reference().and_then(find_in).map(|account| &account.connector);
            own.or_else(|| known.authority.connectors.get(&grant.connector))
        });
        crate::cli::targets::resolve(targets, connectors.map(|connector| &**connector))?;
        for name in targets.iter().filter_map(|target| Some(target.split_once(':')?.0)) {
            for grant in grants.iter_mut().filter(|grant| grant.is_called(name)) {
                grant.autonomous = grant.autonomous.max(Autonomy::Targets);
            }
        }
        if let Some(limit) = unused.first() {
            bail!(
                "--where {} limits no argument of these connectors; `keyhatch connector show` lists them",
                quote(limit)
            );
        }
        grants.extend(self.model.clone());
        let mut accounts = grants.iter().filter_map(|grant| known.authority.accounts.get(grant.reference()?));
        let actor = accounts.find_map(|account| account.actor.clone()).or_else(|| std::env::var("USER").ok());
        let (id, spec) = (
            format!("{RUN_PREFIX}{:08x}", rand::random::<u32>()),
            WorkspaceSpec { actor, goal: None, allow, connectors: grants, sandbox: Default::default() },
        );
        problems.0.extend(stored.add_to(files.clone())?.check_workspace(&id, &spec).0);
        let errors: Vec<String> =
            problems.0.iter().map(|problem| format!("{}. {}", problem.message, problem.hint)).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        files.add_workspace(&id, spec);
        Ok(id)
    }

    /// The id and connector of each grant that the flags make. `--with CONNECTOR.NAME` alone is not counted.
    pub fn whole_grants(&self, known: &Snapshot) -> Result<Vec<(String, String)>> {
        if let Some(id) = &self.workspace {
            let grants = &find_workspace(known, id)?.spec.connectors;
            return Ok(grants.iter().map(|grant| (grant.id().into(), grant.connector.clone())).collect());
        }
        let whole = self.with.iter().filter_map(|entry| match named_account(entry, &known.authority) {
            Some(account) => Some((grant_id(account), account.connector.id.clone())),
            None => (!entry.contains('.')).then(|| (entry.clone(), entry.clone())),
        });
        Ok(whole.collect())
    }

    pub fn names(&self, connector: &str) -> bool {
        self.with.iter().any(|entry| split_entry(entry).0 == connector)
    }

    /// Removes the entries of `--with` for `connector`, and returns each `NAME` of `CONNECTOR.NAME`.
    pub fn take_additions(&mut self, connector: &str) -> Vec<String> {
        let taken = self.with.extract_if(.., |entry| split_entry(entry).0 == connector);
        taken.filter_map(|entry| split_entry(&entry).1.map(String::from)).collect()
    }

    /// Replaces each credential's name in the flags with the id of its grant, which may not have a name's `.`, `:` or
    /// `@`. Returns the credentials by that id. A connector's id always means the connector.
    fn take_credential_names(&mut self, known: &Snapshot) -> Result<IndexMap<String, Arc<Account>>> {
        let connectors = &known.authority.connectors;
        let mut named = IndexMap::new();
        for entry in self.with.iter_mut().chain(&mut self.autonomous) {
            let Some(account) = named_account(entry, &known.authority) else { continue };
            let (reference, id) = (&account.reference, grant_id(account));
            let is_own = named.insert(id.clone(), account.clone()).is_none_or(|other| other.reference == *reference);
            ensure!(is_own && !connectors.contains_key(&id), "two grants would be called `{id}`; use --workspace");
            entry.replace_range(..reference.len(), &id);
        }
        Ok(named)
    }

    /// Builds the grant `id` of `connector`, and removes the `--where` limits that it applies from `unused`.
    fn grant(&self, id: &str, connector: &Connector, unused: &mut IndexSet<&String>) -> Result<GrantSpec> {
        let limits = FlagLimits::parse(&self.limits, connector, unused)?;
        let named = |entries: &[String]| -> Vec<Option<String>> {
            let own = entries.iter().map(|entry| split_entry(entry)).filter(|(grant, _)| *grant == id);
            own.map(|(_, name)| name.map(String::from)).collect()
        };
        let autonomous = named(&self.autonomous);
        let mut names: IndexSet<String> = ["*".to_string()].into();
        names.extend(named(&self.with).into_iter().chain(autonomous.clone()).flatten());
        names.extend(limits.tools().map(String::from));
        let terms = |name: String| ToolGrant::Detailed {
            autonomous: autonomous.contains(&Some(name.clone())).then_some(Autonomy::Yes),
            limits: limits.tools().find(|tool| *tool == name).and_then(|tool| limits.of(Some(tool))),
            name,
        };
        Ok(GrantSpec {
            id: (id != connector.id).then(|| id.into()),
            tools: Tools::Listed(names.into_iter().map(terms).collect()),
            autonomous: autonomous.contains(&None).into(),
            limits: limits.of(None).unwrap_or_default(),
            ..GrantSpec::unconnected(&connector.id)
        })
    }
}

/// The credential that an entry of `--with` or `--autonomous` names, if any.
fn named_account<'a>(entry: &str, authority: &'a Authority) -> Option<&'a Arc<Account>> {
    let look_up = |name: &str| authority.accounts.get(name).filter(|_| !authority.connectors.contains_key(name));
    look_up(entry).or_else(|| look_up(entry.rsplit_once('.')?.0))
}

fn grant_id(account: &Account) -> String {
    account.reference.replace(['.', ':', '@'], "_")
}

fn split_entry(entry: &str) -> (&str, Option<&str>) {
    entry.split_once('.').map_or((entry, None), |(connector, name)| (connector, Some(name)))
}
