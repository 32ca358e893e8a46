//! The description of a held call. The terminal, the console and the admin API all show this one.

mod arguments;
mod push;
mod reads;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use self::reads::ReadPlace;
pub(super) use self::reads::{place_of, sum_up};
use crate::model::approval::{Approval, ApprovalState, HeldRequest};
use crate::model::hidden_text::has_hidden;
use crate::model::phrase::Phrase;

const HIDDEN_CHARACTERS: &str = "It holds hidden or direction-changing characters, which can smuggle text.";

/// In `title`, `why` and `for_command`, a value that a guest or an upstream chose is one plain word, or stands in “quotes”
/// that it cannot close. `warnings` has no such value. All other text may be theirs, and is not escaped.
#[derive(Default, Serialize, JsonSchema)]
pub struct Description {
    /// What the call does, in one line.
    pub title: String,
    #[serde(skip)]
    pub title_parts: Phrase,
    /// A sentence on why it waits.
    pub why: Option<String>,
    pub why_details: Vec<String>,
    pub warnings: Vec<&'static str>,
    /// All that it sends, except for `left_out`. Empty once the approval is settled.
    pub content: Vec<Field>,
    /// Each thing that it sends and `content` does not show.
    pub left_out: Vec<String>,
    /// What its command had read, most recent first.
    pub read_before: Vec<ReadPlace>,
    /// What an answer with `for_command` would allow. `null` if that answer cannot be given.
    pub for_command: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Field {
    /// An argument, a path into one such as `input.title`, a header, or a part of a push.
    pub name: String,
    pub kind: FieldKind,
    /// What the gateway found out about the value, such as the name behind an id.
    pub note: Option<String>,
    pub value: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    Text,
    Number,
    Json,
    Header,
    Diff,
}

impl Description {
    /// `held` is the stored request, with its parsed arguments. Leaves `read_before` empty.
    pub(super) fn new(approval: &Approval, held: Option<(&HeldRequest, &Value)>) -> Self {
        let title = title_of(approval, held.and_then(|(held, _)| held.details.title.clone()));
        let mut description = Self { title: title.to_string(), title_parts: title, ..Self::default() };
        let Some((held, args)) = held else { return description };

        let (details, now) = (&held.details, Timestamp::now());
        let waits = if approval.state == ApprovalState::Pending { "waits" } else { "was held" };
        description.why = details.why.as_ref().map(|why| format!("This {} {waits} because {why}.", approval.noun()));
        description.why_details.extend(held.scope.problem.clone());
        let offer =
            details.offer.as_ref().filter(|offer| now < offer.until && approval.is(ApprovalState::Pending, now));
        description.for_command = offer.map(|offer| offer.rule.in_words().to_string());

        let shown_by_push = held.push.as_ref().map(|push| description.add_push(push, args)).unwrap_or_default();
        description.add_request(held, args, shown_by_push);
        if description.content.iter().any(|field| has_hidden(&field.name) || has_hidden(&field.value)) {
            description.warnings.push(HIDDEN_CHARACTERS);
        }
        description
    }
}

/// `stored` is from the held request or the receipt, if either is still there.
pub(super) fn title_of(approval: &Approval, stored: Option<Phrase>) -> Phrase {
    stored.unwrap_or_else(|| Phrase::new("Call ").value(&format!("{}.{}", approval.grant, approval.tool)))
}

impl Field {
    fn new(name: impl Into<String>, kind: FieldKind, value: impl Into<String>) -> Self {
        Self { name: name.into(), kind, note: None, value: value.into() }
    }

    fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }
}
