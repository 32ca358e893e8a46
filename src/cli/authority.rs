//! `keyhatch authority`: shows what each workspace may do, and who changed that.

use anyhow::Result;

use super::context::{Context, find_workspace, parse_flag};
use super::output;
use crate::admin::{AuthorityQuery, Paging};
use crate::model::notation::Moment;
use crate::policy::Power;

#[derive(clap::Args)]
pub struct Args {
    /// As it was at this time: 2026-12-25T09:00:00Z, a local date or time, or an age such as 2h
    #[arg(long, value_parser = parse_flag::<Moment>, value_name = "TIME")]
    at: Option<Moment>,
    #[arg(long)]
    workspace: Option<String>,
    #[arg(long)]
    actor: Option<String>,
    /// List the changes, and who made each
    #[arg(long, conflicts_with_all = ["at", "actor"])]
    changes: bool,
}

pub fn run(context: &Context, Args { at, workspace, actor, changes }: Args) -> Result<()> {
    if changes {
        let all = context.with_admin(async |admin| Ok(admin.changes(workspace, Paging::all()).await?.items))?;
        let rows = all.iter().map(|c| {
            [
                format!("{:.0}", c.time),
                c.action.clone(),
                c.target.clone(),
                c.by.clone(),
                c.via.clone(),
                c.workspaces.join(","),
            ]
        });
        return Ok(if context.json {
            output::json(&all)
        } else {
            output::table(["TIME", "ACTION", "TARGET", "BY", "VIA", "WORKSPACES"], rows)
        }?);
    }
    if let (Some(id), None) = (&workspace, at) {
        find_workspace(&context.load()?, id)?;
    }
    let query = AuthorityQuery { at, workspace, actor, connector: None };
    let all = context.with_admin(async |admin| Ok(admin.authority(query, Paging::all()).await?.items))?;
    Ok(if context.json { output::json(&all) } else { print_table(&all) }?)
}

pub(super) fn print_table(powers: &[Power]) -> std::io::Result<()> {
    let rows = powers.iter().map(|power| {
        let what = match &power.allow {
            Some(entry) => format!("allow {}", serde_json::json!(entry)),
            None => format!("{}.{}", output::or_dash(&power.grant), power.operation()),
        };
        let limits = power.limits.iter().map(|(name, allowed)| format!("{name} = {allowed}"));
        let limits = limits.reduce(|earlier, limit| format!("{earlier}, {limit}"));
        [
            power.workspace.clone(),
            output::or_dash(&power.actor),
            what,
            if power.active { power.access() } else { "not connected" }.into(),
            output::or_dash(&power.credential),
            Vec::from_iter(limits.into_iter().chain(power.extent())).join("; "),
        ]
    });
    output::table(["WORKSPACE", "ACTOR", "TOOL", "ACCESS", "CREDENTIAL", "WHERE"], rows)
}
