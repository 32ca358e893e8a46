use anyhow::{Result, bail};

use super::{Context, audit, author, output};
use crate::admin::{ApprovalView, Decision, Paging};
use crate::model::approval::ApprovalState;
use crate::model::text::visible;
use crate::store::ApprovalFilter;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the writes that wait, with their exact arguments and what their command read before
    List {
        #[arg(long, default_value = "pending")]
        state: ApprovalState,
        /// Those in any state
        #[arg(long, conflicts_with = "state")]
        all: bool,
        #[arg(long)]
        workspace: Option<String>,
    },
    /// Let a held write through, once
    Approve {
        #[command(flatten)]
        decision: DecisionArgs,
        /// Have the running gateway send it now, for a guest that has gone
        #[arg(long)]
        run: bool,
    },
    /// Refuse a held write. The guest is told the reason
    Deny(DecisionArgs),
}

#[derive(clap::Args)]
pub struct DecisionArgs {
    id: String,
    /// Who decides [default: $USER]
    #[arg(long)]
    by: Option<String>,
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let (DecisionArgs { id, by, reason }, approve, run) = match command {
        Command::List { state, all, workspace } => return list(context, (!all).then_some(state), workspace),
        Command::Approve { decision, run } => (decision, true, run),
        Command::Deny(decision) => (decision, false, false),
    };
    let view = context
        .change(async |admin| Ok(admin.decide(&author(), &id, approve, Decision { by, reason, run }).await?))?;
    let result = view.approval.result.as_ref();
    if context.json {
        output::json(&view)?;
    } else {
        output::line(format!(
            "{id}: {}{}",
            view.approval.state.as_str(),
            result.map(|result| format!(", {}", result.outcome)).unwrap_or_default()
        ))?;
    }
    match result {
        None if run => bail!("it is approved, but no gateway has finished sending it yet"),
        Some(result) if run && result.outcome != "ok" => {
            bail!("it is approved, but sending it ended in {}", result.outcome)
        }
        _ => Ok(()),
    }
}

fn list(context: &Context, state: Option<ApprovalState>, workspace: Option<String>) -> Result<()> {
    let all = context.admin(async |admin| {
        let (mut all, mut next) = (Vec::new(), Some(String::new()));
        while let Some(after) = next {
            let filter = ApprovalFilter { state, workspace: workspace.clone(), ..ApprovalFilter::default() };
            let page = admin.approvals(filter, Paging { after, ..Paging::default() }).await?;
            all.extend(page.items);
            next = page.next;
        }
        Ok(all)
    })?;
    if context.json {
        return Ok(output::json(&all)?);
    }
    Ok(all.iter().flat_map(describe).try_for_each(|line| output::line(visible(&line)))?)
}

fn describe(view: &ApprovalView) -> Vec<String> {
    let approval = &view.approval;
    let mut lines = vec![
        format!("{}  {}  {}.{}", approval.id, approval.state.as_str(), approval.grant, approval.tool),
        format!(
            "  workspace {}, actor {}, command {}",
            approval.workspace,
            output::or_dash(&approval.actor),
            approval.command
        ),
        format!("  asked {:.0}, expires {:.0}", approval.created_at, approval.expires_at),
    ];
    lines.extend(approval.decided_by.iter().map(|by| {
        format!("  decided by {by}{}", approval.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default())
    }));
    lines.extend(view.method.iter().zip(&view.url).map(|(method, url)| format!("  request: {method} {url}")));
    lines.extend(view.args.iter().map(|args| format!("  arguments: {args}")));
    lines.push(format!("  read before: {}", view.read_before_count));
    lines.extend(view.read_before.iter().map(|call| format!("    {}", audit::summary(&call.0))));
    lines
}
