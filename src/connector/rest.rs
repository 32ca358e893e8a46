//! The part of a request's body that the guest has yet to send.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::model::refusal::Refusal;

/// `None` ends the body. A channel that closes without it was cut short.
pub type Piece = Result<Option<Bytes>, Refusal>;

/// It can be had once, and nothing is asked of the guest until then.
#[derive(Clone, Debug)]
pub struct Rest {
    ask: Arc<Mutex<Option<oneshot::Sender<mpsc::Sender<Piece>>>>>,
    /// That of the whole body, if the guest said.
    pub length: Option<u64>,
}

impl Rest {
    /// The receiver tells the door where to send the pieces.
    pub fn new(length: Option<u64>) -> (Self, oneshot::Receiver<mpsc::Sender<Piece>>) {
        let (ask, asked) = oneshot::channel();
        (Self { ask: Arc::new(Some(ask).into()), length }, asked)
    }

    pub fn take(&self) -> mpsc::Receiver<Piece> {
        let (sender, pieces) = mpsc::channel(2);
        if let Some(ask) = self.ask.lock().ok().and_then(|mut ask| ask.take()) {
            ask.send(sender).ok();
        }
        pieces
    }
}

impl PartialEq for Rest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.ask, &other.ask)
    }
}
