//! Receives the body of a push into a file, and later gives the same bytes to the upstream.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot};

use super::temp_file::TempFile;
use crate::connector::{PackError, PackFile};
use crate::model::refusal::Refusal;
use crate::model::request::{BodyPiece, BodyStream};
use crate::wire::Code;

const MAX_PACK_BYTES: usize = 2 << 30;
const BATCH_BYTES: usize = 256 * 1024;

/// The rest of a body, which goes to the gateway first and from there to the upstream.
pub(super) struct Upload {
    to_upstream: oneshot::Receiver<mpsc::Sender<BodyPiece>>,
    /// Where the rest starts in the pack.
    offset: u64,
    _lock: OwnedMutexGuard<()>,
}

impl Upload {
    /// Also returns the stream that stands in for `rest`. `lock` is held until that has been read or dropped.
    pub fn new(rest: &BodyStream, offset: usize, lock: OwnedMutexGuard<()>) -> (Self, BodyStream) {
        let (replayed, to_upstream) = BodyStream::new(rest.length);
        (Self { to_upstream, offset: offset as u64, _lock: lock }, replayed)
    }

    /// Ends early if the push is not sent after all. A failure to read closes the channel, which cuts the body short.
    pub async fn replay(mut self, mut pack: Box<dyn PackFile>) {
        let Ok(pieces) = (&mut self.to_upstream).await else { return };
        loop {
            let offset = self.offset;
            let read = blocking(move || {
                let mut batch = Vec::with_capacity(BATCH_BYTES);
                pack.seek(SeekFrom::Start(offset)).map_err(PackError::Io)?;
                (&mut pack).take(BATCH_BYTES as u64).read_to_end(&mut batch).map_err(PackError::Io)?;
                Ok((pack, batch))
            });
            let Ok((rest, batch)) = read.await else { return };
            let is_last = batch.is_empty();
            self.offset += batch.len() as u64;
            if pieces.send(Ok((!is_last).then(|| batch.into()))).await.is_err() || is_last {
                return;
            }
            pack = rest;
        }
    }
}

/// Writes `start` and `rest` to `pack`.
pub(super) async fn receive(
    start: Bytes,
    rest: &BodyStream,
    mut pack: TempFile,
    timeout: Duration,
) -> Result<TempFile, Refusal> {
    let too_large = || refusal(PackError::TooLarge("it has more than 2 GiB"));
    if rest.length.is_some_and(|declared| declared > MAX_PACK_BYTES as u64) {
        return Err(too_large());
    }
    let (mut pieces, mut length, mut batch) = (rest.take(), start.len(), start.to_vec());
    loop {
        let next = tokio::time::timeout(timeout, pieces.recv()).await.ok().flatten();
        let Some(piece) = next.unwrap_or_else(|| Err(Refusal::incomplete_body()))? else {
            return append(pack, batch.into()).await;
        };
        length += piece.len();
        if length > MAX_PACK_BYTES {
            return Err(too_large());
        }
        batch.extend_from_slice(&piece);
        if batch.len() >= BATCH_BYTES {
            pack = append(pack, std::mem::take(&mut batch).into()).await?;
        }
    }
}

async fn append(mut pack: TempFile, bytes: Bytes) -> Result<TempFile, Refusal> {
    blocking(move || pack.write_all(&bytes).map(|()| pack).map_err(PackError::Io)).await
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, PackError> + Send + 'static,
) -> Result<T, Refusal> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(PackError::Io(io::Error::other(error)))).map_err(refusal)
}

pub(super) fn refusal(error: PackError) -> Refusal {
    const AGAIN: &str = "Push again with `git push`. Any approval still stands.";
    const SMALLER: &str = "Push fewer commits at a time.";
    let (code, why, hint) = match error {
        PackError::Malformed => (Code::BadRequest, "is malformed, or has bytes that belong to no object".into(), AGAIN),
        PackError::Unreachable(id) => {
            (Code::BadRequest, format!("holds the object {id}, which no pushed commit leads to"), AGAIN)
        }
        PackError::Thin => {
            (Code::BadRequest, "is thin, and so cannot be checked".into(), "Push again with `git push --no-thin`.")
        }
        PackError::TooLarge(limit) => (Code::TooLarge, format!("is too large to be checked: {limit}"), SMALLER),
        PackError::Stopped => (Code::TooLarge, "takes too long to check".into(), SMALLER),
        PackError::Io(error) => {
            tracing::error!(%error, "cannot keep a push in the state folder while it is checked");
            (Code::Unavailable, "cannot be kept while it is checked".into(), "Tell the user: the disk may be full.")
        }
    };
    Refusal::new(code, format!("the push was not sent: its pack {why}"), hint)
}
