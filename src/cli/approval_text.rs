//! A held call's description, as lines for a terminal.
//!
//! What a guest or an upstream wrote stands behind a bar at the margin, on every line. Lines are wrapped here, since the
//! terminal's own wrapping would start a line with such text.

use std::io;

use super::output;
use crate::admin::{ApprovalView, Field, FieldKind};
use crate::catalog::RUN_PREFIX;
use crate::model::approval::{Attempt, UNREADABLE};
use crate::model::hidden_text::spell_out_hidden;
use crate::model::text::{pluralize, visible};

const BAR: &str = "  │ ";
const WRAPPED: &str = "  │     ";
const MAX_LINES_OF_VALUE: usize = 200;
const MAX_READ_PLACES: usize = 8;
const MAX_REPEATED_DETAILS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Usual,
    /// Nothing is cut short, and the exact request follows.
    Full,
}

pub fn show(view: &ApprovalView, detail: Detail) -> io::Result<()> {
    let mut lines = heading(view);
    lines.extend(content(view, detail));
    lines.extend(reads(view, detail));
    if detail == Detail::Full {
        lines.extend(exact_request(view));
        if let Some(response) = &view.response {
            lines.push(format!("  response{}:", if response.is_truncated { " (truncated)" } else { "" }));
            lines.extend(response.body.lines().map(|line| format!("{BAR}{line}")));
        }
    }
    lines.iter().try_for_each(|line| print(line))
}

/// For just above a question, since a long description has pushed its first lines off the screen.
pub fn repeat_heading(ApprovalView { description, .. }: &ApprovalView) -> io::Result<()> {
    print(&description.title)?;
    description.why_details.iter().take(MAX_REPEATED_DETAILS).try_for_each(|detail| print(&format!("{BAR}{detail}")))
}

/// Prints one line, with hidden characters and line breaks written as escapes.
pub fn print(line: &str) -> io::Result<()> {
    let line = spell_out_hidden(line).replace('\n', r"\n").replace('\t', "    ");
    let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_col));
    output::line(if columns > 2 * WRAPPED.len() { wrap(&line, columns) } else { line })
}

fn wrap(line: &str, columns: usize) -> String {
    let (mut wrapped, mut used) = (String::new(), 0);
    for c in line.chars() {
        // Terminals disagree on the width of other characters, so assume the most.
        let width = if c.is_ascii() { 1 } else { 2 };
        if used + width > columns {
            wrapped.extend(["\n", WRAPPED]);
            used = WRAPPED.len();
        }
        wrapped.push(c);
        used += width;
    }
    wrapped
}

fn heading(ApprovalView { approval, description, unreadable, .. }: &ApprovalView) -> Vec<String> {
    let actor = output::or_dash(&approval.actor);
    let sooner = if approval.workspace.starts_with(RUN_PREFIX) { " or when its run ends" } else { "" };
    let mut lines = vec![
        description.title.clone(),
        format!("  {}  {}  {}.{}", approval.id, approval.state.as_str(), approval.grant, approval.tool),
        format!("  workspace {}, actor {actor}, command {}", approval.workspace, approval.command),
        format!("  asked {:.0}, expires {:.0}{sooner}", approval.created_at, approval.expires_at),
    ];
    lines.extend(approval.decided_by.iter().map(|by| {
        let scope = if approval.for_command { ", for the rest of the command" } else { "" };
        let reason = approval.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        format!("  decided by {by}{scope}{reason}")
    }));
    if let Some(Attempt { outcome, status, message, .. }) = &approval.result {
        lines.push(format!("  result: {outcome}{}", status.map(|status| format!(" ({status})")).unwrap_or_default()));
        lines.extend(message.iter().map(|message| format!("{BAR}{message}")));
    }
    lines.extend(unreadable.then(|| format!("  It can only be denied: {UNREADABLE}.")));
    lines.extend(description.why.iter().map(|why| format!("  {why}")));
    lines.extend(description.why_details.iter().map(|detail| format!("{BAR}{detail}")));
    lines
}

/// The warnings come last, where a long value cannot push them off the screen.
fn content(view: &ApprovalView, detail: Detail) -> Vec<String> {
    let (description, mut left_out) = (&view.description, view.description.left_out.clone());
    let mut lines =
        Vec::from_iter(view.method.iter().zip(&view.url).map(|(method, url)| format!("  request: {method} {url}")));
    let (headers, fields): (Vec<_>, Vec<_>) =
        description.content.iter().partition(|field| field.kind == FieldKind::Header);
    for Field { name, note, value, .. } in fields {
        let label = format!("{BAR}{name}{}:", note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default());
        if !value.contains('\n') {
            lines.push(format!("{label} {value}"));
            continue;
        }
        let limit = if detail == Detail::Full { usize::MAX } else { MAX_LINES_OF_VALUE };
        lines.push(label);
        lines.extend(value.lines().take(limit).map(|line| format!("{BAR}  {line}")));
        let more = value.lines().count().saturating_sub(limit) as u64;
        left_out.extend((more > 0).then(|| format!("the last {} of {name}", pluralize(more, "line"))));
    }
    if !headers.is_empty() {
        let headers = Vec::from_iter(headers.iter().map(|header| format!("{}: {}", header.name, header.value)));
        lines.extend(["  headers:".into(), format!("{BAR}{}", headers.join("; "))]);
    }
    if !left_out.is_empty() {
        let more = if detail == Detail::Full {
            String::new()
        } else {
            format!(" (see `keyhatch approval show {}`)", view.approval.id)
        };
        lines.push(format!("  ! Sent too, but not shown here{more}:"));
        lines.extend(left_out.iter().map(|what| format!("{BAR}{what}")));
    }
    lines.extend(description.warnings.iter().map(|warning| format!("  ! {warning}")));
    lines
}

fn reads(view: &ApprovalView, detail: Detail) -> Vec<String> {
    let (places, count) = (&view.description.read_before, view.read_before_count);
    let mut lines = vec![format!("  read before: {count}")];
    if detail == Detail::Full {
        lines.extend(view.read_before.iter().map(|call| format!("{BAR}{}", super::audit::summary(&call.0))));
        return lines;
    }
    lines.extend(
        places.iter().take(MAX_READ_PLACES).map(|read| format!("{BAR}{}: {}", read.place, read.tools_in_words())),
    );
    let more = places.len().saturating_sub(MAX_READ_PLACES) as u64;
    lines.extend((more > 0).then(|| format!("    and {} more", pluralize(more, "place"))));
    lines
}

fn exact_request(view: &ApprovalView) -> Vec<String> {
    let parts = view.exact_parts().into_iter();
    parts.flat_map(|(name, text)| [format!("  {}:", name.to_lowercase()), format!("{BAR}{}", visible(&text))]).collect()
}
