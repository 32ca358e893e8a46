//! An approved push is taken in whole, and sent only if its pack holds nothing but what the approved commits lead to.
//! The outcome of any push is in the report that its server sends under a 200.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, StatusCode};
use tokio::sync::{OwnedMutexGuard, Semaphore, mpsc, oneshot, watch};

use super::Gateway;
use super::call::Subject;
use super::spool::Spool;
use crate::connector::{PackError, Piece, Push, PushReport, Request, Rest, check_pack, forbid_thin_packs};
use crate::egress::{Answer, Body, Failure};
use crate::model::approval::Attempt;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::Ask;
use crate::wire::Code;

const MAX_PACK_BYTES: usize = 2 << 30;
const CHECK_TIMEOUT: Duration = Duration::from_secs(300);
const REPORT_TIMEOUT: Duration = Duration::from_secs(300);
const BATCH_BYTES: usize = 256 * 1024;
/// The line that gives a server's capabilities is among the first, and no line is longer than half of this.
const MAX_ADVERTISEMENT_START: usize = 128 * 1024;

/// Each check takes a processor, and for the largest packs about 200 MiB.
static CHECKS: Semaphore = Semaphore::const_new(2);

/// The rest of a body, which goes to the gateway first and from there to the upstream.
pub(super) struct Upload {
    from_guest: Rest,
    to_upstream: oneshot::Receiver<mpsc::Sender<Piece>>,
}

impl Upload {
    pub fn intercept(ask: &mut Ask) -> Option<Self> {
        let Ask::Own(arrival) = ask else { return None };
        let rest = arrival.request.rest.as_mut()?;
        let (replayed, to_upstream) = Rest::new(rest.length);
        Some(Self { from_guest: std::mem::replace(rest, replayed), to_upstream })
    }
}

impl Gateway {
    /// Once this has passed, the request's `rest` gives the very bytes that were checked.
    pub(super) async fn check_push(
        &self,
        workspace: &str,
        request: &Request,
        upload: Option<Upload>,
    ) -> Result<(), Refusal> {
        // One at a time, which bounds a workspace's share of the disk and of `CHECKS`.
        let turn = self.turns.take(&format!("{workspace}/push")).await;
        let (body, folder) = (request.body.clone(), self.registry.state.path().to_path_buf());
        let start = body.slice(Push::parse(&body).map_err(|_| refusal(PackError::Malformed))?.text.len()..);
        let mut pack = append(Spool::new(&folder), start.clone()).await?;
        if let Some(upload) = &upload {
            let timeout = self.current().snapshot.config.egress.timeouts.send.0;
            pack = receive(&upload.from_guest, pack, start.len(), timeout).await?;
        }

        let permit = CHECKS.acquire().await;
        let caller = Arc::new(());
        let (deadline, waiting) = (Instant::now() + CHECK_TIMEOUT, Arc::downgrade(&caller));
        let checked = blocking(move || {
            let _permit = permit;
            let should_stop = || waiting.strong_count() == 0 || Instant::now() > deadline;
            let push = Push::parse(&body).map_err(|_| PackError::Malformed)?;
            check_pack(&push, &mut pack, Spool::new(&folder), &should_stop)?;
            pack.seek(SeekFrom::Start(start.len() as u64))?;
            Ok(pack)
        });
        let pack = checked.await?;
        if let Some(upload) = upload {
            tokio::spawn(replay(pack, upload.to_upstream, turn));
        }
        Ok(())
    }

    /// Gives the approval `id` its result once the report has come, or the answer has ended without one.
    pub(super) fn conclude_after(&self, mut report: watch::Receiver<PushReport>, id: String, mut attempt: Attempt) {
        let gate = self.gate.clone();
        tokio::spawn(async move {
            if report.wait_for(PushReport::is_decided).await.is_ok_and(|report| report.is_rejection()) {
                attempt.outcome = Outcome::UpstreamError.as_str().into();
            }
            gate.conclude(&id, attempt, true).await;
        });
    }
}

/// The report is read as it passes, since git shows the server's progress and needs its keep-alive packets.
pub(super) fn watch_report(subject: &Subject, request: &Request, answer: &mut Answer) {
    if subject.tool.dialect.is_push() && request.method == Method::POST && answer.status.is_success() {
        answer.body.push_report = Some(watch::Sender::default());
    }
}

/// By as much of `body` as has arrived.
pub(super) fn is_rejected(body: &Body) -> bool {
    body.push_report.as_ref().is_some_and(|report| report.borrow().is_rejection())
}

/// The report of a push, if it may be yet to come.
pub(super) fn awaited_report(body: &Body) -> Option<watch::Receiver<PushReport>> {
    body.push_report.as_ref().filter(|_| !body.has_arrived()).map(watch::Sender::subscribe)
}

/// Reads the answer to a push to its end, where no guest will. Any other answer is left as it is.
pub(super) async fn read_report((mut answer, outcome): (Answer, Outcome)) -> Result<(Answer, Outcome), Failure> {
    let read = async {
        while answer.body.push_report.is_some() && answer.body.next().await?.is_some() {}
        Ok::<_, Refusal>(())
    };
    let late = |_| {
        let hint = "The push may have happened. Fetch before you push again.";
        Err(Refusal::new(Code::UpstreamFailed, "the upstream's report of the push did not end in time", hint))
    };
    let read = tokio::time::timeout(REPORT_TIMEOUT, read).await.unwrap_or_else(late);
    read.map_err(|refusal| Failure { refusal, sent: true })?;
    let outcome = if is_rejected(&answer.body) { Outcome::UpstreamError } else { outcome };
    Ok((answer, outcome))
}

/// Whether `answer` is the list of refs with which git starts a push that will need approval.
pub(super) fn starts_held_push(Subject { grant, tool, .. }: &Subject, request: &Request, answer: &Answer) -> bool {
    tool.dialect.is_push()
        && (&request.method, answer.status) == (&Method::GET, StatusCode::OK)
        && grant.terms(&tool.name).is_some_and(|terms| !terms.autonomous)
}

/// A thin pack has deltas of objects that only the upstream has, so what it holds cannot be told.
pub(super) async fn ask_for_whole_pack(answer: &mut Answer) -> Result<(), Refusal> {
    let (mut start, mut changed) = (Vec::new(), None);
    while changed.is_none()
        && start.len() < MAX_ADVERTISEMENT_START
        && let Some(piece) = answer.body.next().await?
    {
        start.extend_from_slice(&piece);
        changed = forbid_thin_packs(&start);
    }
    let taken = start.len();
    if taken > 0 {
        answer.body.put_back(changed.unwrap_or(start).into(), taken);
    }
    Ok(())
}

async fn receive(rest: &Rest, mut pack: Spool, mut length: usize, timeout: Duration) -> Result<Spool, Refusal> {
    let too_large = || refusal(PackError::TooLarge("it has more than 2 GiB"));
    if rest.length.is_some_and(|declared| declared > MAX_PACK_BYTES as u64) {
        return Err(too_large());
    }
    let (mut pieces, mut batch) = (rest.take(), Vec::new());
    loop {
        let next = tokio::time::timeout(timeout, pieces.recv()).await.ok().flatten();
        let Some(piece) = next.unwrap_or_else(|| Err(Refusal::body_cut_short()))? else {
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

async fn append(mut pack: Spool, bytes: Bytes) -> Result<Spool, Refusal> {
    blocking(move || pack.write_all(&bytes).map(|()| pack).map_err(PackError::Io)).await
}

/// Ends early if the push is not sent after all. A failure to read closes the channel, which cuts the body short.
async fn replay(mut pack: Spool, to_upstream: oneshot::Receiver<mpsc::Sender<Piece>>, _turn: OwnedMutexGuard<()>) {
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
