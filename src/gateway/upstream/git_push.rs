//! The responses of a git push: the list of refs that starts it, and the report, under status 200, of its outcome.

use std::time::Duration;

use http::{Method, StatusCode};
use tokio::sync::watch;

use crate::connector::forbid_thin_packs;
use crate::egress::{SendError, UpstreamBody, UpstreamResponse};
use crate::gateway::checked_call::CheckedCall;
use crate::model::git_packet::PushReport;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::{CallableTool, Claims};
use crate::wire::Code;

const REPORT_TIMEOUT: Duration = Duration::from_secs(300);
/// The line with the server's capabilities is among the first, and no line is longer than half of this.
const MAX_ADVERTISEMENT_START_BYTES: usize = 128 * 1024;

/// The report is read as it passes, since git shows the server's progress and needs its keep-alive packets.
pub fn watch_report(checked: &CheckedCall, request: &Request, response: &mut UpstreamResponse) {
    if checked.tool.dialect.is_push() && request.method == Method::POST && response.status.is_success() {
        response.body.push_report = Some(watch::Sender::default());
    }
}

/// Judges by as much of `body` as has arrived.
pub fn is_rejected(body: &UpstreamBody) -> bool {
    body.push_report.as_ref().is_some_and(|report| report.borrow().is_rejection())
}

/// Returns a receiver for the push's report, unless the whole response has arrived.
pub fn pending_report(body: &UpstreamBody) -> Option<watch::Receiver<PushReport>> {
    body.push_report.as_ref().filter(|_| !body.is_fully_received()).map(watch::Sender::subscribe)
}

/// Reads the response to a push to its end, when no guest will. Any other response is left as it is.
///
/// `scrubbed` is given the scrubbed bytes. The body's own report has seen the secrets, so its text is never shown.
pub async fn read_report(
    (mut response, outcome): (UpstreamResponse, Outcome),
    scrubbed: &mut PushReport,
) -> Result<(UpstreamResponse, Outcome), SendError> {
    let read = async {
        while response.body.push_report.is_some()
            && let Some(piece) = response.body.next().await?
        {
            scrubbed.read(&piece);
        }
        Ok::<_, Refusal>(())
    };
    let timed_out = |_| {
        let hint = "The push may have happened. Fetch before you push again.";
        Err(Refusal::new(Code::UpstreamFailed, "the upstream's report of the push did not end in time", hint))
    };
    let read = tokio::time::timeout(REPORT_TIMEOUT, read).await.unwrap_or_else(timed_out);
    read.map_err(|refusal| SendError { refusal, sent: true })?;
    let outcome = if is_rejected(&response.body) { Outcome::UpstreamError } else { outcome };
    Ok((response, outcome))
}

/// Whether `response` is the list of refs with which git starts a push that will be read.
pub fn starts_held_push(
    claims: &Claims,
    CheckedCall { grant, tool, .. }: &CheckedCall,
    request: &Request,
    response: &UpstreamResponse,
) -> bool {
    tool.dialect.is_push()
        && (&request.method, response.status) == (&Method::GET, StatusCode::OK)
        && grant.terms(&tool.name).is_some_and(|terms| CallableTool { grant, tool, terms }.may_need_approval(claims))
}

/// A thin pack has deltas against objects that only the upstream has, so its contents cannot be checked.
pub async fn ask_for_whole_pack(response: &mut UpstreamResponse) -> Result<(), Refusal> {
    let (mut start, mut changed) = (Vec::new(), None);
    while changed.is_none()
        && start.len() < MAX_ADVERTISEMENT_START_BYTES
        && let Some(piece) = response.body.next().await?
    {
        start.extend_from_slice(&piece);
        changed = forbid_thin_packs(&start);
    }
    let taken = start.len();
    if taken > 0 {
        response.body.put_back(changed.unwrap_or(start).into(), taken);
    }
    Ok(())
}
