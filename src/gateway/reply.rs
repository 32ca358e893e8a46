//! What a door gets back: a response to pass on, or a refusal.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::upstream::git_push;
use crate::audit::OpenCall;
use crate::egress::{AfterBody, BodyUpload, UpstreamBody, UpstreamResponse};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::AuthorizationBasis;

pub struct Reply {
    pub call_id: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub outcome: Outcome,
    pub basis: AuthorizationBasis,
    body: UpstreamBody,
    /// Present while the upstream is still sending.
    call: Option<OpenCall>,
}

impl Reply {
    pub(super) fn new(
        mut call: OpenCall,
        UpstreamResponse { status, headers, body }: UpstreamResponse,
        outcome: Outcome,
        basis: AuthorizationBasis,
    ) -> Self {
        let call_id = call.record.id.clone();
        call.record.status = Some(status.as_u16());
        let is_streaming = !body.is_fully_received() || status == StatusCode::SWITCHING_PROTOCOLS;
        if is_streaming {
            call.open();
        }
        // Set now, so that it is kept if the guest disconnects before the end: the upstream did respond.
        call.record.outcome = outcome;
        let call = is_streaming.then_some(call);
        Self { call_id, status, headers, outcome, basis, body, call }
    }

    pub fn length(&self) -> Option<u64> {
        self.body.length()
    }

    /// After an error, the door must end the response in a way that shows the guest that it is incomplete.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let piece = self.body.next().await;
        if let Some(call) = self.call.as_mut().filter(|_| git_push::is_rejected(&self.body)) {
            (self.outcome, call.record.outcome) = (Outcome::UpstreamError, Outcome::UpstreamError);
        }
        if let Some(call) = self.call.take_if(|_| piece.is_err() || self.body.is_fully_received()) {
            match &piece {
                Ok(_) => call.close(self.outcome),
                Err(refusal) => call.fail(refusal),
            }
        }
        piece
    }

    /// Records that the gateway cut the response short.
    pub fn abort(&mut self, refusal: &Refusal) {
        if let Some(call) = self.call.take() {
            call.fail(refusal);
        }
    }

    /// A WebSocket's call is open for as long as this reply is kept.
    pub fn take_ending(&mut self) -> Option<AfterBody> {
        self.body.take_after_body()
    }

    pub fn take_upload(&mut self) -> Option<BodyUpload> {
        self.body.take_upload()
    }

    pub fn backlog_bytes(&self) -> usize {
        self.body.backlog_bytes()
    }

    pub fn has_arrived(&self) -> bool {
        self.body.is_fully_received()
    }

    pub fn is_spent(&self) -> bool {
        self.body.is_exhausted()
    }
}

/// A refusal that has been recorded.
#[derive(Debug)]
pub struct Refused {
    pub call_id: String,
    pub refusal: Refusal,
}

impl Refused {
    pub(super) fn close(call: OpenCall, refusal: Refusal) -> Self {
        let call_id = call.record.id.clone();
        call.fail(&refusal);
        Self { call_id, refusal }
    }
}
