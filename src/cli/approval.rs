//! `keyhatch approval`: lists, approves and denies held writes.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use tokio::sync::mpsc;

use super::context::{Context, author};
use super::{audit, host_question, output};
use crate::admin::{Admin, ApprovalView, Decision, Paging};
use crate::catalog::SYNC_INTERVAL;
use crate::model::approval::{ApprovalState, Attempt, UNREADABLE};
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
        /// Keep showing them as they come, and hosts that are not allowed too. On a terminal, ask about each
        #[arg(long, conflicts_with_all = ["state", "all"])]
        follow: bool,
    },
    /// Let a held write through, once, or allow a host for the command that asked
    Approve {
        #[command(flatten)]
        decision: DecisionArgs,
        /// Have the running gateway send it now, for a guest that is no longer waiting
        #[arg(long)]
        run: bool,
    },
    /// Refuse a held write or a host. The guest is told the reason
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
        Command::List { workspace, follow: true, .. } => {
            return context.with_admin(async |admin| {
                let following = follow(context, admin, workspace.clone());
                // A program that reads the JSON expects only writes, and would answer no question.
                if context.json {
                    following.await
                } else {
                    host_question::while_present(admin, workspace, following).await
                }
            });
        }
        Command::List { state, all, workspace, .. } => return list(context, (!all).then_some(state), workspace),
        Command::Approve { decision, run } => (decision, true, run),
        Command::Deny(decision) => (decision, false, false),
    };
    if host_question::is_question(&id) {
        return host_question::decide(context, &id, approve, by, reason);
    }
    let view = context.apply_change(async |admin| {
        Ok(admin.decide_approval(&author(), &id, approve, Decision { by, reason, run }).await?)
    })?;
    let result = view.approval.result.as_ref();
    if context.json {
        output::json(&view)?;
    } else {
        output::line(decision_line(&view))?;
    }
    match result {
        _ if run && matches!(view.approval.state, ApprovalState::Denied | ApprovalState::Expired) => {
            let why = view.approval.reason.as_deref().filter(|_| view.approval.withdrawn).unwrap_or("it expired");
            bail!("it was closed before it was sent: {}", visible(why))
        }
        None if run => bail!("it is approved, but no gateway has finished sending it yet"),
        Some(Attempt { message: Some(why), .. }) if run => bail!("it is approved, but was not sent: {}", visible(why)),
        Some(result) if run && result.outcome != "ok" => {
            bail!("it is approved, but sending it ended in {}", result.outcome)
        }
        _ => Ok(()),
    }
}

fn list(context: &Context, state: Option<ApprovalState>, workspace: Option<String>) -> Result<()> {
    let all = context.with_admin(async |admin| {
        if !context.json && state.is_none_or(|state| state == ApprovalState::Pending) {
            host_question::list(admin, workspace.clone()).await?;
        }
        let (mut all, mut next) = (Vec::new(), Some(String::new()));
        while let Some(after) = next {
            let filter = ApprovalFilter { state, workspace: workspace.clone(), ..ApprovalFilter::default() };
            let page = admin.approvals(filter, Paging { after, ..Paging::default() }).await?;
            all.extend(page.items);
            next = page.next;
        }
        Ok(all)
    })?;
    if context.json { Ok(output::json(&all)?) } else { all.iter().try_for_each(show) }
}

async fn follow(context: &Context, admin: &Admin, workspace: Option<String>) -> Result<()> {
    let on_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let mut keyboard = (on_terminal && !context.json).then(Prompter::listen);
    if keyboard.is_some() {
        output::line("Waiting for writes that need approval. Ctrl-C ends this.")?;
    }
    let (mut changed, mut shown) = (admin.registry.approvals_version.subscribe(), HashSet::<String>::new());
    let mut shown_hosts = HashSet::new();
    loop {
        if !context.json {
            host_question::show_new(admin, &workspace, &mut shown_hosts, &mut keyboard).await?;
        }
        let pending = admin.pending_approvals(workspace.clone()).await?;
        shown.retain(|id| pending.binary_search(id).is_ok());
        // Fetch a page at a time, since the approvals of a page share one query for their commands' earlier reads.
        let mut from = 0;
        while let Some(first) = pending[from..].iter().position(|id| !shown.contains(id)).map(|index| from + index) {
            let after = first.checked_sub(1).map(|before| pending[before].clone()).unwrap_or_default();
            // A person takes a while to decide, so fetch each approval just before asking about it.
            let limit = if keyboard.is_some() { 1 } else { Paging::default().limit };
            let state = Some(ApprovalState::Pending);
            let filter = ApprovalFilter { state, workspace: workspace.clone(), ..ApprovalFilter::default() };
            for view in admin.approvals(filter, Paging { after, limit }).await?.items {
                match &mut keyboard {
                    _ if !shown.insert(view.approval.id.clone()) => {}
                    Some(keyboard) => ask(admin, keyboard, &view).await?,
                    None if context.json => output::line(serde_json::to_string(&view)?)?,
                    None => show(&view)?,
                }
            }
            from = first + 1;
        }
        while !changed.borrow_and_update().has_changed() {
            tokio::time::sleep(SYNC_INTERVAL).await;
            admin.registry.sync().await?;
        }
    }
}

async fn ask(admin: &Admin, keyboard: &mut Prompter, view: &ApprovalView) -> Result<()> {
    let (id, tool) = (&view.approval.id, format!("{}.{}", view.approval.grant, view.approval.tool));
    output::line("")?;
    show(view)?;
    let question = format!("Allow {}? [y]es, [r]un it now, [n]o, [s]kip: ", visible(&tool));
    let (approve, decision) = loop {
        match keyboard.ask_discarding_typeahead(&question).await?.to_lowercase().as_str() {
            "y" | "yes" => break (true, Decision::default()),
            "r" | "run" => break (true, Decision { run: true, ..Decision::default() }),
            "n" | "no" => {
                let reason = keyboard.ask("Reason, for the agent (optional): ").await?;
                break (false, Decision { reason: Some(reason).filter(|why| !why.is_empty()), ..Decision::default() });
            }
            "s" | "skip" => return Ok(()),
            _ => {}
        }
    };
    // Somebody else may have decided meanwhile, which is no reason to stop following.
    Ok(match admin.decide_approval(&author(), id, approve, decision).await {
        Ok(view) => output::line(decision_line(&view)),
        Err(error) => output::line(format!("{id}: {}", visible(&error.message))),
    }?)
}

/// Reads standard input continuously, so that lines typed before a question can be told from its answer.
pub(super) struct Prompter(mpsc::UnboundedReceiver<String>);

impl Prompter {
    fn listen() -> Self {
        let (typed, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| typed.send(line))
        });
        Self(lines)
    }

    /// Discards earlier input first, so that a stray `y` cannot approve a write that nobody has seen.
    pub(super) async fn ask_discarding_typeahead(&mut self, question: &str) -> Result<String> {
        while self.0.try_recv().is_ok() {}
        self.ask(question).await
    }

    pub(super) async fn ask(&mut self, question: &str) -> Result<String> {
        write!(std::io::stdout(), "{question}")?;
        std::io::stdout().flush()?;
        let Some(line) = self.0.recv().await else { bail!("the input has ended, and this was not decided") };
        Ok(line.trim().into())
    }
}

fn decision_line(ApprovalView { approval, .. }: &ApprovalView) -> String {
    let outcome = approval.result.as_ref().map(|result| format!(", {}", result.outcome)).unwrap_or_default();
    format!("{}: {}{outcome}", approval.id, approval.state.as_str())
}

/// The guest chose much of this text, so control characters are escaped.
fn show(view: &ApprovalView) -> Result<()> {
    Ok(describe(view).iter().try_for_each(|line| output::line(visible(line)))?)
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
    lines.extend(view.headers.iter().map(|(name, value)| format!("    {name}: {value}")));
    lines.extend(view.args.iter().map(|args| format!("  arguments: {args}")));
    lines.extend(view.encoded_body.iter().map(|body| format!("  encoded body, in base64: {body}")));
    lines.extend(view.unreadable.then(|| format!("  It can only be denied: {UNREADABLE}.")));
    lines.push(format!("  read before: {}", view.read_before_count));
    lines.extend(view.read_before.iter().map(|call| format!("    {}", audit::summary(&call.0))));
    lines
}
