//! Parses a row of `approvals`. A corrupt row becomes an approval that can never lead to a write.

use jiff::Timestamp;

use super::value::SqlRow;
use crate::model::approval::{Approval, ApprovalState, Run, UNREADABLE};
use crate::model::{stored_json, time_of_id};

/// The query must alias the table as `a`.
pub(super) const COLUMNS: &str = "a.id, a.workspace, a.state, a.expires, a.to_run, a.body";
/// Appended to the `workspace` column once a later incarnation has begun. No id can contain it.
pub(super) const PAST_INCARNATION_SUFFIX: &str = "#";

/// Returns `None` if the id is not text, since nothing could refer to that row.
pub(super) fn read(row: SqlRow<'_>) -> Option<Approval> {
    let text = |column| row.get::<&str>(column).unwrap_or_default();
    let (id, workspace, state) = (row.get::<&str>(0).ok()?, text(1), text(2));
    let workspace = workspace.strip_suffix(PAST_INCARNATION_SUFFIX).unwrap_or(workspace);
    let (expires, to_run) = (row.get::<i64>(3).unwrap_or_default(), row.get::<i64>(4).ok());
    let body = stored_json::object(text(5)).and_then(|body| serde_json::from_value::<Approval>(body).ok());
    let agrees = |body: &Approval| {
        (&*body.id, &*body.workspace, body.state.as_str()) == (id, workspace, state)
            && body.expires_at.as_millisecond() == expires
            && Some(i64::from(body.run == Some(Run::Asked))) == to_run
    };
    if body.as_ref().is_some_and(agrees) {
        return body;
    }
    let state = match (state, body.as_ref().map(|body| body.state)) {
        ("executed", _) | (_, Some(ApprovalState::Executed)) => ApprovalState::Executed,
        ("pending", None | Some(ApprovalState::Pending)) => ApprovalState::Pending,
        ("expired", _) => ApprovalState::Expired,
        _ => ApprovalState::Denied,
    };
    Some(Approval {
        id: id.into(),
        state,
        workspace: workspace.into(),
        expires_at: Timestamp::from_millisecond(expires).unwrap_or_default(),
        reason: Some(UNREADABLE.into()),
        run: None,
        damaged: true,
        ..body.unwrap_or_else(|| Approval { created_at: time_of_id(id).unwrap_or_default(), ..Approval::default() })
    })
}
