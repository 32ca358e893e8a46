//! A stream of the part of a request's body that the guest has yet to send.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::model::refusal::Refusal;

/// `None` ends the body. If the channel closes before that, the body was truncated.
pub type BodyPiece = Result<Option<Bytes>, Refusal>;

/// The stream can be taken only once, and nothing is read from the guest until then.
#[derive(Clone, Debug)]
pub struct BodyStream {
    start: Arc<Mutex<Option<oneshot::Sender<mpsc::Sender<BodyPiece>>>>>,
    /// The length of the whole body, if the guest stated it.
    pub length: Option<u64>,
}

impl BodyStream {
    /// The receiver tells the door where to send the pieces.
    pub fn new(length: Option<u64>) -> (Self, oneshot::Receiver<mpsc::Sender<BodyPiece>>) {
        let (start, requested) = oneshot::channel();
        (Self { start: Arc::new(Some(start).into()), length }, requested)
    }

    pub fn take(&self) -> mpsc::Receiver<BodyPiece> {
        let (sender, pieces) = mpsc::channel(2);
        if let Some(start) = self.start.lock().ok().and_then(|mut start| start.take()) {
            start.send(sender).ok();
        }
        pieces
    }
}

impl PartialEq for BodyStream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.start, &other.start)
    }
}
