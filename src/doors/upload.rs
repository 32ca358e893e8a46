//! Passing the rest of a guest's request body on as the upstream takes it, before its response and during it.

use tokio::sync::{mpsc, oneshot};

use super::{Session, body};
use crate::connector::{Piece, Rest};
use crate::model::refusal::Refusal;
use crate::policy::Caller;

/// More than a token's signature, which may lie across two pieces.
const OVERLAP_BYTES: usize = 64;

pub(super) struct Upload<'a> {
    caller: &'a Caller,
    state: State,
    /// The end of what was read before.
    tail: Vec<u8>,
}

enum State {
    Unasked(oneshot::Receiver<mpsc::Sender<Piece>>),
    Sending(mpsc::Sender<Piece>),
    Ended,
}

impl<'a> Upload<'a> {
    /// `start` is what has been read of the body already.
    pub fn new(caller: &'a Caller, start: &[u8], length: Option<u64>) -> (Self, Rest) {
        let ((rest, asked), tail) = (Rest::new(length), start[start.len().saturating_sub(OVERLAP_BYTES)..].to_vec());
        (Self { caller, state: State::Unasked(asked), tail }, rest)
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
                Ok(piece)
            });
            if !matches!(piece, Ok(Some(_))) {
                self.state = State::Ended;
            }
            room.send(piece);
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
