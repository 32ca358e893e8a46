//! `keyhatch workspace`: lists, shows, exports, imports and removes workspaces.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{Context, author, find_workspace};
use super::output;
use crate::admin::{Paging, Precondition};
use crate::config::Document;
use crate::model::text::visible;
use crate::model::workspace::{Tools, WorkspaceSpec};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List workspaces and their readiness
    List,
    /// Show a workspace's grants, their readiness and their scopes
    Show { id: String },
    /// Print workspaces as `import` reads them, with no account connected
    Export {
        /// [default: all]
        ids: Vec<String>,
    },
    /// Store the workspaces in a file
    Import {
        /// `-` is standard input
        file: PathBuf,
        /// Replace those that exist
        #[arg(long)]
        replace: bool,
    },
    /// Remove one grant of a stored workspace. Its account stays
    Revoke { id: String, grant: String },
    /// Remove a stored workspace
    Remove { id: String },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Export {
    #[schemars(range(min = 1, max = 1))]
    schema: Option<u32>,
    workspaces: IndexMap<String, WorkspaceSpec>,
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let any = Precondition::default();
    match command {
        Command::List => {
            let all = context
                .with_admin(async |admin| Ok(admin.workspaces(Default::default(), Paging::all()).await?.items))?;
            let rows = all.iter().map(|view| {
                let grants: Vec<&str> = view.connectors.iter().map(|grant| grant.spec.id()).collect();
                let source = if view.read_only { "file" } else { "stored" };
                [
                    view.id.clone(),
                    output::or_dash(&view.actor),
                    grants.join(","),
                    source.into(),
                    view.status.to_string(),
                ]
            });
            Ok(if context.json {
                output::json(&all)
            } else {
                output::table(["ID", "ACTOR", "GRANTS", "SOURCE", "READINESS"], rows)
            }?)
        }
        Command::Show { id } => show(context, &id),
        Command::Export { ids } => export(context, ids),
        Command::Import { file, replace } => {
            let file = if file.as_os_str() == "-" { "/dev/stdin".into() } else { file };
            let Export { workspaces, .. } = Document::read(&file)?.into_typed()?;
            let (count, condition) = (workspaces.len(), if replace { any } else { Precondition::absent() });
            context.apply_change(async |admin| {
                Ok(admin.put_workspaces(&author(), workspaces.into_iter().collect(), condition).await?)
            })?;
            Ok(output::line(format!("stored {}", output::pluralize(count as u64, "workspace")))?)
        }
        Command::Revoke { id, grant } => {
            context.apply_change(async |admin| Ok(admin.delete_grant(&author(), id, grant, any).await?))
        }
        Command::Remove { id } => {
            context.apply_change(async |admin| Ok(admin.delete_workspace(&author(), id, any).await?))
        }
    }
}

fn show(context: &Context, id: &str) -> Result<()> {
    let view = context.with_admin(async |admin| Ok(admin.workspace(id).await?))?;
    if context.json {
        return Ok(output::json(&view)?);
    }
    let mut lines = vec![format!("{id} (actor {}): {}", output::or_dash(&view.actor), view.status)];
    for grant in &view.connectors {
        let (spec, scopes) = (&grant.spec, &grant.status.scopes);
        lines.push(format!(
            "  {} (credential {}): {}",
            spec.id(),
            spec.reference().unwrap_or("-"),
            grant.status.status
        ));
        lines.push(match &spec.tools {
            Tools::All(_) => "    tools: *".into(),
            Tools::Listed(tools) => {
                format!("    tools: {}", tools.iter().map(|tool| tool.name()).collect::<Vec<_>>().join(", "))
            }
        });
        let sets = [
            ("needed", Some(&scopes.needed)),
            ("held", scopes.held.as_ref()),
            ("missing", scopes.missing.as_ref()),
            ("in excess", scopes.excess.as_ref()),
        ];
        lines.extend(sets.into_iter().filter_map(|(name, set)| {
            Some(format!("    scopes {name}: {}", set.filter(|set| !set.is_empty())?.join(" ")))
        }));
    }
    lines.iter().chain([&String::new()]).try_for_each(|line| output::line(visible(line)))?;
    Ok(super::authority::print_table(&find_workspace(&context.load()?, id)?.authority_snapshot().rows(id))?)
}

fn export(context: &Context, mut ids: Vec<String>) -> Result<()> {
    let snapshot = context.load()?;
    if ids.is_empty() {
        ids.extend(snapshot.authority.workspaces.keys().cloned());
        ids.sort();
    }
    let mut export = Export { schema: Some(1), workspaces: IndexMap::new() };
    for id in ids {
        let mut spec = find_workspace(&snapshot, &id)?.spec.clone();
        spec.connectors.iter_mut().for_each(|grant| grant.credential = Some(None));
        export.workspaces.insert(id, spec);
    }
    Ok(if context.json { output::json(&export) } else { output::line(serde_saphyr::to_string(&export)?.trim_end()) }?)
}
