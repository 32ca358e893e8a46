use anyhow::Result;

use super::{Context, find_workspace, notation, output};
use crate::admin::{AuthorityQuery, Paging};
use crate::model::notation::Moment;

#[derive(clap::Args)]
pub struct Args {
    /// As it was at this time: 2026-12-25T09:00:00Z, a local date or time, or an age such as 2h
    #[arg(long, value_parser = notation::<Moment>, value_name = "TIME")]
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
        let all = context.admin(async |admin| Ok(admin.changes(workspace, Paging::all()).await?.items))?;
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
    let all = context.admin(async |admin| Ok(admin.authority(query, Paging::all()).await?.items))?;
    let rows = all.iter().map(|power| {
        let what = match &power.allow {
            Some(entry) => format!("allow {}", serde_json::json!(entry)),
            None => format!("{}.{}", output::or_dash(&power.grant), output::or_dash(&power.tool)),
        };
        let access = match (power.active, power.mutating, power.autonomous) {
            _ if power.allow.is_some() => "no credential",
            (false, ..) => "not connected",
            (_, false, _) => "reads",
            (_, _, false) => "writes with approval",
            _ => "writes",
        };
        let limits: Vec<String> = power.limits.iter().map(|(name, allowed)| format!("{name} = {allowed}")).collect();
        [
            power.workspace.clone(),
            output::or_dash(&power.actor),
            what,
            access.into(),
            output::or_dash(&power.credential),
            limits.join(", "),
        ]
    });
    Ok(if context.json {
        output::json(&all)
    } else {
        output::table(["WORKSPACE", "ACTOR", "TOOL", "ACCESS", "CREDENTIAL", "WHERE"], rows)
    }?)
}
