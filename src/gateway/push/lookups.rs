//! Runs the reader of a push on a thread that may block, and makes the lookups that it asks for.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::CHECKS;
use super::temp_file::TempFile;
use super::upload::refusal;
use crate::audit::OpenCall;
use crate::connector::{PackError, PushIo, ScratchFile};
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::{CallContext, Gateway, Reservation};
use crate::model::refusal::Refusal;
use crate::policy::PushLookups;

const READ_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_FETCHED_BYTES: usize = 32 << 20;
/// A fetched pack is kept in memory with its index, which can be twice as large.
const MEMORY_PER_FETCHED_BYTE: usize = 3;

type Question = (Option<Vec<u8>>, oneshot::Sender<Result<Bytes, String>>);

pub(super) struct LookupServer<'a> {
    gateway: &'a Gateway,
    context: &'a CallContext,
    checked: &'a CheckedCall,
    call: &'a OpenCall,
    lookups: PushLookups,
    memory: Reservation,
    questions: mpsc::Receiver<Question>,
    deadline: Instant,
    fetched: usize,
}

struct LookupClient {
    questions: mpsc::Sender<Question>,
    deadline: Instant,
    folder: PathBuf,
}

impl<'a> LookupServer<'a> {
    pub fn new(
        gateway: &'a Gateway,
        context: &'a CallContext,
        checked: &'a CheckedCall,
        call: &'a OpenCall,
        lookups: PushLookups,
        memory: Reservation,
    ) -> (Self, Box<dyn PushIo>) {
        let ((sender, questions), deadline) = (mpsc::channel(1), Instant::now() + READ_TIMEOUT);
        let client = LookupClient { questions: sender, deadline, folder: gateway.push_folder() };
        (Self { gateway, context, checked, call, lookups, memory, questions, deadline, fetched: 0 }, Box::new(client))
    }

    pub async fn run<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
        let mut permit = CHECKS.acquire().await;
        let mut done = tokio::task::spawn_blocking(work);
        loop {
            tokio::select! {
                done = &mut done => return done.map_err(|error| refusal(PackError::Io(io::Error::other(error)))),
                Some((command, reply)) = self.questions.recv() => {
                    // A slow upstream must not keep other workspaces' pushes waiting.
                    drop(permit);
                    let answer = timeout_at(self.deadline, self.look_up(command)).await;
                    permit = CHECKS.acquire().await;
                    reply.send(answer.unwrap_or_else(|_| Err("the upstream took too long to answer".into()))).ok();
                }
            }
        }
    }

    async fn look_up(&mut self, command: Option<Vec<u8>>) -> Result<Bytes, String> {
        let permit = self.lookups.permit(command).ok_or("its repository cannot be fetched")?;
        let Self { gateway, context, checked, call, .. } = *self;
        let room = MAX_FETCHED_BYTES.saturating_sub(self.fetched);
        let sent = gateway.send_lookup(context, checked, (&checked.tool, &permit), call, room).await;
        let body = match sent.map_err(|refusal| refusal.message)? {
            (http::StatusCode::OK, Some(body)) => body,
            (http::StatusCode::OK, None) => return Err("it needs more than 32 MiB from the upstream".into()),
            (status, _) => return Err(format!("the upstream answered a fetch with {status}")),
        };
        self.fetched += body.len();
        self.memory.grow(MEMORY_PER_FETCHED_BYTE * body.len()).map_err(|refusal| refusal.message)?;
        Ok(body)
    }
}

impl PushIo for LookupClient {
    fn look_up(&mut self, command: Option<Vec<u8>>) -> Result<Bytes, String> {
        let (reply, answer) = oneshot::channel();
        self.questions.blocking_send((command, reply)).ok();
        answer.blocking_recv().unwrap_or_else(|_| Err("the call has ended".into()))
    }

    fn scratch_file(&self) -> Box<dyn ScratchFile> {
        Box::new(TempFile::new(&self.folder))
    }

    fn should_stop(&self) -> bool {
        self.questions.is_closed() || Instant::now() > self.deadline
    }
}
