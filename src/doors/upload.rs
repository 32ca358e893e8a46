//! Passing the rest of a guest's request body on as the upstream takes it, before its response and during it.

use tokio::sync::{mpsc, oneshot};

use super::{Session, body};
use crate::connector::{Piece, Request, Rest};
use crate::model::refusal::Refusal;
use crate::policy::Caller;
use crate::wire::Code;

/// Room for some 8,000 refs in a push.
pub(super) const START_OF_BODY: usize = 1 << 20;
/// More than a token's signature, which may lie across two pieces.
const OVERLAP_BYTES: usize = 64;

pub(super) struct BodyFeed<'a> {
    caller: &'a Caller,
    state: State,
    /// The end of what was read before.
    tail: Vec<u8>,
    /// The request with the start of its body, while that has yet to be searched for a `_method` field.
    unsearched: Option<(Box<Request>, Vec<u8>)>,
}

enum State {
    Unasked(oneshot::Receiver<mpsc::Sender<Piece>>),
    Sending(mpsc::Sender<Piece>),
    Ended,
}

impl<'a> BodyFeed<'a> {
    /// `request` has what has been read of the body already, and gets its `rest` from this.
    pub fn new(caller: &'a Caller, request: &mut Request, length: Option<u64>, search_rest: bool) -> Self {
        let ((rest, asked), start) = (Rest::new(length), &request.body);
        let tail = start[start.len().saturating_sub(OVERLAP_BYTES)..].to_vec();
        request.rest = Some(rest);
        let unsearched = search_rest.then(|| (request.clone().into(), request.body.to_vec()));
        Self { caller, state: State::Unasked(asked), tail, unsearched }
    }

    /// Until the body has ended, or the upstream wants no more of it. Nothing is lost if this is cancelled.
    pub async fn run(&mut self, session: &mut Session) {
        if let State::Unasked(asked) = &mut self.state {
            self.state = asked.await.map_or(State::Ended, State::Sending);
        }
        while let State::Sending(pieces) = &self.state
            && let Ok(room) = pieces.clone().reserve_owned().await
        {
            let piece = body::next(session).await.and_then(|piece| {
                self.refuse_own_token(piece.as_deref().unwrap_or_default())?;
                self.refuse_method_field(piece.as_deref())?;
                Ok(piece)
            });
            if !matches!(piece, Ok(Some(_))) {
                self.state = State::Ended;
            }
            room.send(piece);
        }
    }

    /// A server acts on such a field only once it has the whole body. So it is enough to search before the last piece goes.
    fn refuse_method_field(&mut self, piece: Option<&[u8]>) -> Result<(), Refusal> {
        let Some((request, start)) = &mut self.unsearched else { return Ok(()) };
        start.extend_from_slice(piece.unwrap_or_default());
        let is_last = piece.is_none() || request.body_length() == Some(start.len() as u64);
        match self.unsearched.take_if(|(_, start)| is_last || start.len() > START_OF_BODY) {
            Some((request, start)) => Request { body: start.into(), ..*request }
                .refuse_method_field()
                .map_err(|fault| Refusal::new(Code::InvalidArgs, fault, "Leave it out.")),
            None => Ok(()),
        }
    }

    fn refuse_own_token(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let (start, rest) = bytes.split_at(bytes.len().min(OVERLAP_BYTES));
        self.tail.extend(start);
        if self.caller.find_token(&self.tail).or(self.caller.find_token(bytes)).is_some() {
            return Err(Refusal::own_token());
        }
        self.tail.extend(&rest[rest.len().saturating_sub(OVERLAP_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP_BYTES));
        Ok(())
    }
}
