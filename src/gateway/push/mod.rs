//! A push that may be held, or that is under targets, is received whole and read before it is decided.

mod lookups;
mod temp_file;
mod upload;

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::Semaphore;

use self::lookups::LookupServer;
use self::temp_file::TempFile;
use self::upload::{Upload, blocking, refusal};
use super::checked_call::CheckedCall;
use super::{CallContext, Gateway};
use crate::audit::OpenCall;
use crate::connector::{CheckedPush, Pack, PackError, PackFile, PushCommands};
use crate::model::push::PushSummary;
use crate::model::refusal::Refusal;
use crate::policy::{HeldPermit, UnreadPush, Verdict};

const CHECK_TIMEOUT: Duration = Duration::from_secs(300);

/// Each check takes a processor, and for the largest packs about 250 MiB.
static CHECKS: Semaphore = Semaphore::const_new(2);

impl Gateway {
    /// After this, the request's body stream gives exactly the bytes that were read.
    pub(super) async fn read_push(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        mut push: UnreadPush,
        call: &OpenCall,
    ) -> Result<Verdict, Refusal> {
        self.limiter.check_ceiling(context, &checked.grant).await?;
        let (workspace, body) = (&context.claims().ws, push.request().body.clone());
        let start = pack_start(&body)?;
        let (file, upload): (Box<dyn PackFile>, _) = match push.request().body_stream.clone() {
            None => (Box::new(Cursor::new(start)), None),
            Some(rest) => {
                // One large push at a time, which bounds a workspace's share of the disk.
                let lock = self.push_locks.lock(&format!("{workspace}/disk")).await;
                let (upload, replayed) = Upload::new(&rest, start.len(), lock);
                push.replace_body_stream(replayed);
                let (file, timeout) = (TempFile::new(&self.push_folder()), context.config().egress.timeouts.send.0);
                (Box::new(upload::receive(start, &rest, file, timeout).await?), Some(upload))
            }
        };

        let _lock = self.push_locks.lock(workspace).await;
        let received = self.check_pack(body, file).await?;
        let (verdict, pack) = match push.needs_facts(context.claims()) {
            true => self.judge_push(context, checked, push, received, call).await?,
            false => (push.decide(context.claims(), None).0, received.pack),
        };
        // A copy, because the push must stay with the generation that decided it.
        self.tokens.check_not_revoked(&mut context.clone()).await?;
        if let Some(upload) = upload {
            tokio::spawn(upload.replay(pack.into_file()));
        }
        Ok(verdict)
    }

    /// A streamed pack was checked by the call that waited. One from the store may be older than that check.
    pub(super) async fn recheck_push(&self, workspace: &str, push: UnreadPush) -> Result<HeldPermit, Refusal> {
        let request = push.request();
        if request.body_stream.is_none() {
            let _lock = self.push_locks.lock(workspace).await;
            self.check_pack(request.body.clone(), Box::new(Cursor::new(pack_start(&request.body)?))).await?;
        }
        Ok(push.into_approved())
    }

    /// Call it with the workspace's lock, so that one guest cannot take all of [`CHECKS`].
    async fn check_pack(&self, body: Bytes, file: Box<dyn PackFile>) -> Result<CheckedPush, Refusal> {
        let (permit, scratch) = (CHECKS.acquire().await, TempFile::new(&self.push_folder()));
        let caller = Arc::new(());
        let (deadline, waiting) = (Instant::now() + CHECK_TIMEOUT, Arc::downgrade(&caller));
        let checked = blocking(move || {
            let _permit = permit;
            let commands = PushCommands::parse(&body).map_err(|_| PackError::Malformed)?;
            CheckedPush::check(&commands, file, scratch, &|| waiting.strong_count() == 0 || Instant::now() > deadline)
        });
        checked.await
    }

    async fn judge_push(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        push: UnreadPush,
        received: CheckedPush,
        call: &OpenCall,
    ) -> Result<(Verdict, Pack), Refusal> {
        let memory = checked.memory.another(received.pack.index_bytes())?;
        let (mut server, io) = LookupServer::new(self, context, checked, call, push.lookups(), memory);
        let (mut reader, protected) = (received.reader(io), push.protected_paths());
        let (facts, mut reader) = server.run(move || (reader.facts(&protected), reader)).await?;
        match push.decide(context.claims(), Some(&facts)) {
            (Verdict::Hold(held), not_routine) => {
                let (summary, reader) = server.run(move || (reader.summarize(&facts), reader)).await?;
                Ok((Verdict::Hold(held.with_push_summary(PushSummary { not_routine, ..summary })), reader.into_pack()))
            }
            (verdict, _) => Ok((verdict, reader.into_pack())),
        }
    }

    fn push_folder(&self) -> PathBuf {
        self.registry.state.path().into()
    }
}

/// The part of the pack that was read with the commands.
fn pack_start(body: &Bytes) -> Result<Bytes, Refusal> {
    Ok(body.slice(PushCommands::parse(body).map_err(|_| refusal(PackError::Malformed))?.raw.len()..))
}
