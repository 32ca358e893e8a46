//! Refusals in the formats that git displays. For a JSON refusal, git would print only the HTTP status.

use http::header::USER_AGENT;
use http::{HeaderMap, StatusCode};

use super::{GuestSession, NextAction, respond};
use crate::connector::PushCommands;
use crate::gateway::Refused;
use crate::model::git_packet::pkt_line;
use crate::model::record::Door;
use crate::model::text::visible;
use crate::wire::Code;

const DATA_BAND: u8 = 1;
const MESSAGE_BAND: u8 = 2;
const MAX_PACKET_BYTES: usize = 65_000;
const PENDING_HINT: &str = "Tell the user. Once it is approved, run the very same `git push` again.";

pub(super) fn is_git_client(session: &GuestSession) -> bool {
    session.header(USER_AGENT).starts_with(b"git/")
}

/// `body` is the part of the request body that has been read.
pub(super) async fn refusal(
    session: &mut GuestSession,
    door: Door,
    refused: Refused,
    body: &[u8],
) -> Option<NextAction> {
    let (status, headers): (_, HeaderMap) = respond::refusal_head(door, &refused)?;
    let (code, message) = (refused.refusal.code.as_str(), &refused.refusal.message);
    let hint = if refused.refusal.code == Code::ApprovalPending { PENDING_HINT } else { &refused.refusal.hint };
    let text = format!("keyhatch: {code}: {}\nhint: {}\n", visible(message), visible(hint));
    let has_sideband =
        |push: &PushCommands<'_>| ["side-band-64k", "report-status"].iter().all(|c| push.capabilities.contains(c));
    let Some(push) = PushCommands::parse(body).ok().filter(has_sideband) else {
        return respond::with_body(session, status, headers, "text/plain; charset=utf-8", text.into()).await;
    };
    // Git reads a report only after a 200, and only once it has sent its pack.
    let rejected = push.updates.iter().map(|[name, ..]| pkt_line(format!("ng {name} {code}\n").as_bytes()));
    let report =
        [pkt_line(b"unpack ok\n")].into_iter().chain(rejected).chain([b"0000".into()]).collect::<Vec<_>>().concat();
    let response =
        [sideband_packets(MESSAGE_BAND, text.as_bytes()), sideband_packets(DATA_BAND, &report), b"0000".into()]
            .concat();
    session.drain(session.write_timeout).await?;
    respond::with_body(session, StatusCode::OK, headers, "application/x-git-receive-pack-result", response.into()).await
}

fn sideband_packets(band: u8, bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(MAX_PACKET_BYTES).flat_map(|chunk| pkt_line(&[&[band], chunk].concat())).collect()
}
