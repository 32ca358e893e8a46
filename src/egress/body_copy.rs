//! A copy of the start of a scrubbed body, made as its reader goes, so that it delays no stream.

use tokio::sync::watch;

use crate::model::receipt::{MAX_EXCERPT_BYTES, ResponseExcerpt};

#[derive(Default)]
struct Copied {
    bytes: Vec<u8>,
    is_whole: bool,
}

/// Dropping it ends the copy.
pub(super) struct BodyCopier(watch::Sender<Copied>);

pub struct BodyCopy(watch::Receiver<Copied>);

pub(super) fn channel() -> (BodyCopier, BodyCopy) {
    let (sender, receiver) = watch::channel(Copied::default());
    (BodyCopier(sender), BodyCopy(receiver))
}

impl BodyCopier {
    /// Returns the copier, unless the copy is complete.
    pub fn push(self, piece: &[u8], is_last: bool) -> Option<Self> {
        let room = MAX_EXCERPT_BYTES - self.0.borrow().bytes.len();
        let fits = piece.len() <= room;
        self.0.send_modify(|copied| {
            copied.bytes.extend(piece.iter().take(room));
            copied.is_whole = fits && is_last;
        });
        (fits && !is_last).then_some(self)
    }
}

impl BodyCopy {
    pub fn has_ended(&self) -> bool {
        self.0.has_changed().is_err()
    }

    pub async fn wait_for_end(&mut self) {
        while self.0.changed().await.is_ok() {}
    }

    /// What has been copied so far.
    pub fn excerpt(&self) -> ResponseExcerpt {
        let copied = self.0.borrow();
        ResponseExcerpt { body: String::from_utf8_lossy(&copied.bytes).into(), is_truncated: !copied.is_whole }
    }
}
