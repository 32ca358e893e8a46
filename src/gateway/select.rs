//! A tool's `select`: from the upstream's JSON to the answer that the guest gets.

use std::sync::Arc;

use http::HeaderValue;
use http::header::CONTENT_TYPE;

use super::buffering::read_answer;
use super::call::{Answered, Subject};
use super::{Gateway, Visitor};
use crate::audit::OpenCall;
use crate::connector::Tool;
use crate::egress::{Answer, Body};
use crate::model::jq::{Failure, Job, Task};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, visible};
use crate::wire::Code;

const MAX_ANSWER_BYTES: usize = 8 << 20;
/// They describe bytes that the guest does not get.
const STALE_HEADERS: [&str; 5] = ["etag", "digest", "content-digest", "repr-digest", "content-md5"];

/// What a call's `select` needs, kept while the call is sent.
pub(super) struct Selection {
    tool: Arc<Tool>,
    job: Job,
}

impl Selection {
    pub fn of(Subject { tool, args, memory, .. }: &Subject) -> Result<Option<Box<Self>>, Refusal> {
        let Some(expression) = tool.select.clone() else { return Ok(None) };
        let job = Job { task: Task::Select(expression), args: args.to_string(), input: Default::default() };
        Visitor::keep(memory.another(job.args.len())?);
        Ok(Some(Self { tool: tool.clone(), job }.into()))
    }
}

impl Gateway {
    /// Only a success is selected.
    pub(super) async fn select(
        &self,
        workspace: &str,
        selection: Selection,
        answered: Answered,
        call: &mut OpenCall,
        give_up: impl Future<Output = ()>,
    ) -> Answered {
        let Ok((mut answer, Outcome::Ok)) = answered else { return answered };
        call.open();
        let has_written = selection.tool.kind.is_mutating();
        match self.replace_body(workspace, selection, &mut answer, give_up).await {
            Ok(()) => Ok((answer, Outcome::Ok)),
            Err(refusal) if has_written => {
                let hint = "The write may have happened. Check with a read before you send it again.".into();
                Err(Refusal { hint, ..refusal })
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// The expression sees only scrubbed text. What it gives is scrubbed again, since it may decode or join pieces.
    async fn replace_body(
        &self,
        workspace: &str,
        Selection { tool, mut job }: Selection,
        answer: &mut Answer,
        give_up: impl Future<Output = ()>,
    ) -> Result<(), Refusal> {
        let (status, memory) = (answer.status, Visitor::reservation());
        let failed = |why: &str| {
            let message = format!("the upstream answered {status}, but `{}` cannot use the answer: {why}", tool.name);
            let hint = "Ask for less, or tell the user. The same call will fail again.";
            Refusal::new(Code::UpstreamFailed, message, hint)
        };
        let body = read_answer(&mut answer.body, MAX_ANSWER_BYTES, &memory).await?;
        job.input = body.ok_or_else(|| failed(&format!("it is longer than {} MiB", MAX_ANSWER_BYTES >> 20)))?;
        if job.input.is_empty() {
            return Ok(());
        }
        let selected = self.workers.run(workspace, &job, &memory, give_up).await.map_err(|failure| match failure {
            Failure::Fault(fault) => {
                let fault = answer.body.scrub_again(fault.into());
                failed(&visible(&shorten(&String::from_utf8_lossy(&fault), 300)))
            }
            Failure::Refused(refusal) => refusal,
        })?;
        // Scrubbing may copy it.
        memory.grow(selected.len())?;
        let selected = answer.body.scrub_again(selected.into());
        memory.shrink_to(selected.len());
        Visitor::keep(memory);
        answer.body = Body::whole(selected);
        answer.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for name in STALE_HEADERS {
            answer.headers.remove(name);
        }
        Ok(())
    }
}
