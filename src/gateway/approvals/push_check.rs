//! An approved push is received whole, and sent only if its pack holds nothing but what the approved commits lead to.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{OwnedMutexGuard, Semaphore, mpsc, oneshot};

use super::temp_file::TempFile;
use crate::connector::{PackError, PushCommands, check_pack};
use crate::model::refusal::Refusal;
use crate::model::request::{BodyPiece, BodyStream, Request};
use crate::policy::CallRequest;
use crate::wire::Code;

const MAX_PACK_BYTES: usize = 2 << 30;
const CHECK_TIMEOUT: Duration = Duration::from_secs(300);
const BATCH_BYTES: usize = 256 * 1024;

/// Each check takes a processor, and for the largest packs about 200 MiB.
static CHECKS: Semaphore = Semaphore::const_new(2);

/// The rest of a body, which goes to the gateway first and from there to the upstream.
pub struct PushUpload {
    from_guest: BodyStream,
    to_upstream: oneshot::Receiver<mpsc::Sender<BodyPiece>>,
}

impl PushUpload {
    pub fn intercept(request: &mut CallRequest) -> Option<Self> {
        let CallRequest::Raw(raw) = request else { return None };
        let rest = raw.request.body_stream.as_mut()?;
        let (replayed, to_upstream) = BodyStream::new(rest.length);
        Some(Self { from_guest: std::mem::replace(rest, replayed), to_upstream })
    }
}

/// After this succeeds, the request's body stream gives exactly the bytes that were checked. `lock` is held until then.
pub(super) async fn check_push(
    request: &Request,
    upload: Option<PushUpload>,
    folder: PathBuf,
    receive_timeout: Duration,
    lock: OwnedMutexGuard<()>,
) -> Result<(), Refusal> {
    let body = request.body.clone();
    let start = body.slice(PushCommands::parse(&body).map_err(|_| refusal(PackError::Malformed))?.raw.len()..);
    let mut pack = append(TempFile::new(&folder), start.clone()).await?;
    if let Some(upload) = &upload {
        pack = receive(&upload.from_guest, pack, start.len(), receive_timeout).await?;
    }

    let permit = CHECKS.acquire().await;
    let caller = Arc::new(());
    let (deadline, waiting) = (Instant::now() + CHECK_TIMEOUT, Arc::downgrade(&caller));
    let checked = blocking(move || {
        let _permit = permit;
        let should_stop = || waiting.strong_count() == 0 || Instant::now() > deadline;
        let push = PushCommands::parse(&body).map_err(|_| PackError::Malformed)?;
        check_pack(&push, &mut pack, TempFile::new(&folder), &should_stop)?;
        pack.seek(SeekFrom::Start(start.len() as u64))?;
        Ok(pack)
    });
    let pack = checked.await?;
    if let Some(upload) = upload {
        tokio::spawn(replay(pack, upload.to_upstream, lock));
    }
    Ok(())
}

async fn receive(
    rest: &BodyStream,
    mut pack: TempFile,
    mut length: usize,
    timeout: Duration,
) -> Result<TempFile, Refusal> {
    let too_large = || refusal(PackError::TooLarge("it has more than 2 GiB"));
    if rest.length.is_some_and(|declared| declared > MAX_PACK_BYTES as u64) {
        return Err(too_large());
    }
    let (mut pieces, mut batch) = (rest.take(), Vec::new());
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

/// Ends early if the push is not sent after all. A failure to read closes the channel, which cuts the body short.
async fn replay(
    mut pack: TempFile,
    to_upstream: oneshot::Receiver<mpsc::Sender<BodyPiece>>,
    _lock: OwnedMutexGuard<()>,
) {
    let Ok(pieces) = to_upstream.await else { return };
    loop {
        let read = blocking(move || {
            let mut batch = Vec::with_capacity(BATCH_BYTES);
            (&mut pack).take(BATCH_BYTES as u64).read_to_end(&mut batch).map_err(PackError::Io)?;
            Ok((pack, batch))
        });
        let Ok((rest, batch)) = read.await else { return };
        let is_last = batch.is_empty();
        if pieces.send(Ok((!is_last).then(|| batch.into()))).await.is_err() || is_last {
            return;
        }
        pack = rest;
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, PackError> + Send + 'static,
) -> Result<T, Refusal> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(PackError::Io(io::Error::other(error)))).map_err(refusal)
}

fn refusal(error: PackError) -> Refusal {
    const AGAIN: &str = "Push again with `git push`. The approval still stands.";
    const SMALLER: &str = "Push fewer commits at a time.";
    let (code, why, hint) = match error {
        PackError::Malformed => (Code::BadRequest, "is malformed, or has bytes that belong to no object".into(), AGAIN),
        PackError::Unreachable(id) => {
            (Code::BadRequest, format!("holds the object {id}, which no approved commit leads to"), AGAIN)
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
