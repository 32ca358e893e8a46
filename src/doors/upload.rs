//! Streaming the rest of a guest's request body to the upstream with backpressure, before and during the response.

use tokio::sync::{mpsc, oneshot};

use super::{GuestSession, body};
use crate::model::refusal::Refusal;
use crate::model::request::{BodyPiece, BodyStream, Request};
use crate::policy::Caller;
use crate::wire::Code;

/// The HTTP/2 flow-control window of one stream from a guest.
pub(super) const UPLOAD_WINDOW_BYTES: u32 = 1 << 20;
/// How much of a body is read for inspection. It is enough for about 8,000 refs in a git push.
pub(super) const BODY_PREFIX_BYTES: usize = 1 << 20;
/// Longer than a token's signature, so that one which spans two chunks is still found.
const OVERLAP_BYTES: usize = 64;

pub(super) struct BodyForwarder<'a> {
    caller: &'a Caller,
    state: ForwardState,
    /// The last `OVERLAP_BYTES` that were read.
    tail: Vec<u8>,
    /// The request and the start of its body, until they have been searched for a `_method` field.
    unsearched: Option<(Box<Request>, Vec<u8>)>,
}

enum ForwardState {
    NotRequested(oneshot::Receiver<mpsc::Sender<BodyPiece>>),
    Sending(mpsc::Sender<BodyPiece>),
    Ended,
}

impl<'a> BodyForwarder<'a> {
    /// `request.body` holds the bytes that were already read. This sets `request.rest` to a stream of the remainder.
    pub fn new(caller: &'a Caller, request: &mut Request, length: Option<u64>, search_rest: bool) -> Self {
        let ((rest, requested), start) = (BodyStream::new(length), &request.body);
        let tail = start[start.len().saturating_sub(OVERLAP_BYTES)..].to_vec();
        request.body_stream = Some(rest);
        let unsearched = search_rest.then(|| (request.clone().into(), request.body.to_vec()));
        Self { caller, state: ForwardState::NotRequested(requested), tail, unsearched }
    }

    /// Runs until the body ends or the upstream stops reading it. Cancel safe: no data is lost if it is dropped.
    pub async fn run(&mut self, session: &mut GuestSession) {
        if let ForwardState::NotRequested(requested) = &mut self.state {
            self.state = requested.await.map_or(ForwardState::Ended, ForwardState::Sending);
        }
        while let ForwardState::Sending(chunks) = &self.state
            && let Ok(slot) = chunks.clone().reserve_owned().await
        {
            let chunk = body::next_chunk(session).await.and_then(|chunk| {
                self.refuse_own_token(chunk.as_deref().unwrap_or_default())?;
                self.refuse_method_field(chunk.as_deref())?;
                Ok(chunk)
            });
            if !matches!(chunk, Ok(Some(_))) {
                self.state = ForwardState::Ended;
            }
            slot.send(chunk);
        }
    }

    /// A server acts on `_method` only once it has the whole body, so it is enough to search before the last chunk.
    fn refuse_method_field(&mut self, chunk: Option<&[u8]>) -> Result<(), Refusal> {
        let Some((request, start)) = &mut self.unsearched else { return Ok(()) };
        start.extend_from_slice(chunk.unwrap_or_default());
        let is_last = chunk.is_none() || request.body_length() == Some(start.len() as u64);
        match self.unsearched.take_if(|(_, start)| is_last || start.len() > BODY_PREFIX_BYTES) {
            Some((request, start)) => Request { body: start.into(), ..*request }
                .refuse_method_field()
                .map_err(|error| Refusal::new(Code::InvalidArgs, error, "Leave it out.")),
            None => Ok(()),
        }
    }

    fn refuse_own_token(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let (start, rest) = bytes.split_at(bytes.len().min(OVERLAP_BYTES));
        self.tail.extend(start);
        if self.caller.find_token(&self.tail).or(self.caller.find_token(bytes)).is_some() {
            return Err(Refusal::token_in_args());
        }
        self.tail.extend(&rest[rest.len().saturating_sub(OVERLAP_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP_BYTES));
        Ok(())
    }
}
