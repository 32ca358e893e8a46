//! `keyhatch approval`: lists, approves and denies held calls.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::mpsc;

use super::approval_text::{self, Detail};
use super::context::{Context, author};
use super::{host_question, output};
use crate::admin::{Admin, ApprovalView, Decision, Paging};
use crate::catalog::SYNC_INTERVAL;
use crate::model::approval::{Approval, ApprovalState, Attempt};
use crate::model::phrase::Phrase;
use crate::model::text::visible;
use crate::store::ApprovalFilter;

const OPEN_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A person may be about to answer a question that is withdrawn, and that answer must not go to the next.
const PAUSE_AFTER_WITHDRAWAL: Duration = Duration::from_secs(3);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Describe the calls that wait: what each does, why it waits, and what its command read before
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
    /// Describe one call in full, with its exact request
    Show { id: String },
    /// Let a held call through, once, or allow a host for the command that asked
    Approve {
        #[command(flatten)]
        decision: DecisionArgs,
        /// Have the running gateway send it now, for a guest that is no longer waiting
        #[arg(long)]
        run: bool,
        /// Also allow its tool on its target for the rest of its command. Only for a read or a routine write
        #[arg(long)]
        for_command: bool,
    },
    /// Refuse a held call or a host. The guest is told the reason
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
    let (DecisionArgs { id, by, reason }, approve, run, for_command) = match command {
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
        Command::Show { id } => {
            let view = context.with_admin(async |admin| Ok(admin.approval(&id).await?))?;
            return Ok(if context.json { output::json(&view) } else { approval_text::show(&view, Detail::Full) }?);
        }
        Command::Approve { decision, run, for_command } => (decision, true, run, for_command),
        Command::Deny(decision) => (decision, false, false, false),
    };
    if host_question::is_question(&id) {
        return host_question::decide(context, &id, approve, by, reason);
    }
    let (view, is_unsent) = context.apply_change(async |admin| {
        let view = admin.decide_approval(&author(), &id, approve, Decision { by, reason, run, for_command }).await?;
        let is_unsent = approve && (!run || view.approval.read_only) && admin.is_left_unused(&id).await?;
        Ok((view, is_unsent))
    })?;
    if context.json {
        output::json(&view)?;
    } else {
        output::line(decision_line(&view))?;
    }
    if is_unsent {
        let send = format!(" To send it now: keyhatch approval approve {id} --run");
        eprintln!("{}{}", unsent_note(&view), if view.can_run { send.as_str() } else { "" });
    }
    if run { check_sent(&view.approval) } else { Ok(()) }
}

/// For an approval that was given with `run`.
fn check_sent(approval: &Approval) -> Result<()> {
    match &approval.result {
        _ if approval.read_only => Ok(()),
        _ if matches!(approval.state, ApprovalState::Denied | ApprovalState::Expired) => {
            let why = approval.reason.as_deref().filter(|_| approval.withdrawn).unwrap_or("it expired");
            bail!("it was closed before it was sent: {}", visible(why))
        }
        None => bail!("it is approved, but no gateway has finished sending it yet"),
        Some(Attempt { status: None, message, .. }) if approval.state == ApprovalState::Executed => {
            let why = visible(message.as_deref().unwrap_or("no response came"));
            bail!("it was sent, and its outcome is unknown: {why}. Check before you send it again")
        }
        Some(Attempt { message: Some(why), .. }) if approval.state == ApprovalState::Executed => {
            bail!("it was sent, but the upstream rejected it: {}", Phrase::default().value(why))
        }
        Some(Attempt { message: Some(why), .. }) => bail!("it is approved, but was not sent: {}", visible(why)),
        Some(result) if result.outcome != "ok" => bail!("it is approved, but sending it ended in {}", result.outcome),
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
        output::line("Waiting for calls that need approval. Ctrl-C ends this.")?;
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
    let id = &view.approval.id;
    output::line("")?;
    show(view)?;
    let workspace = Some(view.approval.workspace.clone());
    let is_closed = async || admin.pending_approvals(workspace.clone()).await.is_ok_and(|open| !open.contains(id));
    let answer = unless_closed(id, is_closed, read_answer(admin, keyboard, view)).await?;
    let Some((approve, decision)) = answer else { return Ok(()) };
    let may_be_left = approve && !decision.run;
    if !decide(admin, id, approve, decision).await? || !may_be_left || !admin.is_left_unused(id).await? {
        return Ok(());
    }
    output::line(unsent_note(view))?;
    if view.can_run {
        let answer = keyboard.ask_discarding_typeahead("Send it now? [y]es, [n]o: ").await?;
        if matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            decide(admin, id, true, Decision { run: true, ..Decision::default() }).await?;
        }
    }
    Ok(())
}

/// Withdraws a question that has been answered elsewhere, or has ended, so that it does not hold up those behind it.
pub(super) async fn unless_closed<Answer>(
    id: &str,
    is_closed: impl AsyncFn() -> bool,
    asking: impl Future<Output = Result<Option<Answer>>>,
) -> Result<Option<Answer>> {
    let closing = async {
        while !is_closed().await {
            tokio::time::sleep(OPEN_POLL_INTERVAL).await;
        }
    };
    tokio::select! { biased; answer = asking => return answer, () = closing => {} }
    output::line(format!("\n{id} no longer waits: it has ended, or was answered elsewhere."))?;
    tokio::time::sleep(PAUSE_AFTER_WITHDRAWAL).await;
    // The terminal still has a line that was begun.
    tcflush(std::io::stdin(), QueueSelector::IFlush).ok();
    Ok(None)
}

/// Returns whether to approve, and how. `None` skips it.
async fn read_answer(admin: &Admin, keyboard: &mut Prompter, view: &ApprovalView) -> Result<Option<(bool, Decision)>> {
    let (approval, for_command) = (&view.approval, view.description.for_command.as_ref());
    let offered = [
        (!view.unreadable, "[y]es once"),
        (for_command.is_some(), "for this [c]ommand"),
        (view.can_run && !view.guest_waiting, "[r]un it now"),
        (true, "[n]o, [d]etails, [s]kip"),
    ];
    let offered = Vec::from_iter(offered.into_iter().filter_map(|(is_offered, answer)| is_offered.then_some(answer)));
    let question = format!("Allow {}.{}? {}: ", visible(&approval.grant), visible(&approval.tool), offered.join(", "));
    loop {
        approval_text::repeat_heading(view)?;
        if !view.guest_waiting {
            output::line("  The guest has stopped waiting.")?;
        }
        if let Some(calls) = for_command {
            approval_text::print(&format!("  `c` also allows {calls}, until this command ends."))?;
        }
        let yes = match keyboard.ask_discarding_typeahead(&question).await?.to_lowercase().as_str() {
            "y" | "yes" => Decision::default(),
            "c" | "command" if for_command.is_some() => Decision { for_command: true, ..Decision::default() },
            "r" | "run" if view.can_run => Decision { run: true, ..Decision::default() },
            "n" | "no" => {
                let reason = keyboard.ask("Reason, for the agent (optional): ").await?;
                return Ok(Some((
                    false,
                    Decision { reason: Some(reason).filter(|why| !why.is_empty()), ..Decision::default() },
                )));
            }
            "d" | "details" => {
                approval_text::show(&admin.approval(&approval.id).await?, Detail::Full)?;
                continue;
            }
            "s" | "skip" => return Ok(None),
            "" => continue,
            _ => {
                output::line("That answer is not offered for this call.")?;
                continue;
            }
        };
        return Ok(Some((true, yes)));
    }
}

/// Returns whether the decision took effect. Somebody else may have decided meanwhile, which is no reason to stop following.
async fn decide(admin: &Admin, id: &str, approve: bool, decision: Decision) -> Result<bool> {
    let run = decision.run;
    let decided = admin.decide_approval(&author(), id, approve, decision).await;
    output::line(match &decided {
        Ok(view) => match check_sent(&view.approval) {
            Err(why) if run => format!("{id}: {why}"),
            _ => decision_line(view),
        },
        Err(error) => format!("{id}: {}", visible(&error.message)),
    })?;
    Ok(decided.is_ok())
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
    let scope = if approval.for_command { " for the rest of the command" } else { "" };
    let outcome = if approval.state == ApprovalState::Approved { format!("{scope}{outcome}") } else { outcome };
    format!("{}: {}{outcome}", approval.id, approval.state.as_str())
}

fn show(view: &ApprovalView) -> Result<()> {
    Ok(approval_text::show(view, Detail::Usual).and_then(|()| output::line(""))?)
}

/// What becomes of an approved call whose guest has stopped waiting.
fn unsent_note(view: &ApprovalView) -> String {
    let asker = if view.approval.read_only || view.approval.for_command { "this command" } else { "the guest" };
    format!("The guest has stopped waiting, so nothing was sent. It goes through if {asker} sends it again.")
}
