//! The part of `keyhatch approval` that asks about hosts which are not allowed.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::approval::{Prompter, unless_closed};
use super::context::{Context, author};
use super::output;
use crate::admin::Admin;
use crate::audit::Author;
use crate::model::host_question::{HOST_QUESTION, HostQuestion};
use crate::model::text::visible;

const RENEW_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn is_question(id: &str) -> bool {
    id.starts_with(HOST_QUESTION)
}

pub(super) fn decide(
    context: &Context,
    id: &str,
    is_allowed: bool,
    by: Option<String>,
    reason: Option<String>,
) -> Result<()> {
    let author = by.filter(|by| !by.trim().is_empty()).map_or_else(author, |by| Author { by, ..author() });
    let question =
        context.apply_change(async |admin| Ok(admin.answer_host_question(&author, id, is_allowed, reason).await?))?;
    Ok(if context.json { output::json(&question) } else { output::line(answer_line(&question, is_allowed)) }?)
}

pub(super) async fn list(admin: &Admin, workspace: Option<String>) -> Result<()> {
    admin.host_questions(workspace).await?.iter().try_for_each(show)
}

/// Has gateways ask about hosts for as long as `following` runs.
pub(super) async fn while_present(
    admin: &Admin,
    workspace: Option<String>,
    following: impl Future<Output = Result<()>>,
) -> Result<()> {
    admin.renew_follower(workspace.clone()).await?;
    let renewing = async {
        loop {
            tokio::time::sleep(RENEW_INTERVAL).await;
            // After a failure the lease lapses, and hosts are refused as if nobody were there.
            admin.renew_follower(workspace.clone()).await.ok();
        }
    };
    tokio::select! { ended = following => ended, never = renewing => never }
}

/// Shows each question that is not in `shown`, and with a keyboard asks it.
pub(super) async fn show_new(
    admin: &Admin,
    workspace: &Option<String>,
    shown: &mut HashSet<String>,
    keyboard: &mut Option<Prompter>,
) -> Result<()> {
    loop {
        // A person takes a while to answer, so the list is read again for each question.
        let open = admin.host_questions(workspace.clone()).await?;
        shown.retain(|id| open.iter().any(|question| question.id == *id));
        let Some(question) = open.iter().find(|question| shown.insert(question.id.clone())) else { return Ok(()) };
        match keyboard {
            Some(keyboard) => ask(admin, keyboard, question).await?,
            None => show(question)?,
        }
    }
}

async fn ask(admin: &Admin, keyboard: &mut Prompter, question: &HostQuestion) -> Result<()> {
    output::line("")?;
    show(question)?;
    let is_closed =
        async || admin.host_questions(None).await.is_ok_and(|open| open.iter().all(|it| it.id != question.id));
    let answer = unless_closed(&question.id, is_closed, read_answer(keyboard, question)).await?;
    let Some((is_allowed, reason)) = answer else { return Ok(()) };
    // Somebody else may have answered meanwhile, which is no reason to stop following.
    Ok(match admin.answer_host_question(&author(), &question.id, is_allowed, reason).await {
        Ok(question) => output::line(answer_line(&question, is_allowed)),
        Err(error) => output::line(visible(&error.message)),
    }?)
}

/// Returns whether to allow it, and why not. `None` skips it.
async fn read_answer(keyboard: &mut Prompter, question: &HostQuestion) -> Result<Option<(bool, Option<String>)>> {
    let prompt = format!("Allow {} for this command? [y]es, [n]o, [s]kip: ", visible(&question.name()));
    loop {
        match keyboard.ask_discarding_typeahead(&prompt).await?.to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some((true, None))),
            "n" | "no" => {
                let reason = keyboard.ask("Reason, for the agent (optional): ").await?;
                return Ok(Some((false, Some(reason).filter(|why| !why.is_empty()))));
            }
            "s" | "skip" => return Ok(None),
            _ => {}
        }
    }
}

fn answer_line(question: &HostQuestion, is_allowed: bool) -> String {
    let answer = if is_allowed { "allowed" } else { "denied" };
    visible(&format!("{}: {} is {answer} for {}", question.id, question.name(), question.key.command))
}

fn show(HostQuestion { id, key, actor, host, effects, created_at, expires_at, .. }: &HostQuestion) -> Result<()> {
    let head = [
        format!("{id}  pending  host {host}"),
        format!("  workspace {}, actor {}, command {}", key.workspace, output::or_dash(actor), key.command),
        format!("  asked {created_at:.0}, expires {expires_at:.0}"),
    ];
    let mut lines = head.into_iter().chain(effects.iter().map(|effect| format!("  {effect}")));
    Ok(lines.try_for_each(|line| output::line(visible(&line)))?)
}
