//! A tool's `select`, which turns the upstream's JSON into the response that the guest gets.

use std::sync::Arc;

use http::HeaderValue;
use http::header::CONTENT_TYPE;

use super::checked_call::CheckedCall;
use super::expressions::Workers;
use super::limits::buffering::read_body;
use super::limits::request_memory;
use super::upstream::MAY_HAVE_WRITTEN;
use crate::connector::Tool;
use crate::egress::{UpstreamBody, UpstreamResponse};
use crate::model::jq::{JqError, JqJob, JqTask};
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, visible};
use crate::wire::Code;

const MAX_RESPONSE_BYTES: usize = 8 << 20;
/// These describe the original body, which the guest does not get.
const STALE_HEADERS: [&str; 5] = ["etag", "digest", "content-digest", "repr-digest", "content-md5"];

/// What a call's `select` needs, kept while the call is sent.
pub(super) struct Selection {
    tool: Arc<Tool>,
    job: JqJob,
}

impl Selection {
    pub fn of(CheckedCall { tool, args, memory, .. }: &CheckedCall) -> Result<Option<Box<Self>>, Refusal> {
        let Some(expression) = tool.select.clone() else { return Ok(None) };
        let job = JqJob { task: JqTask::Select(expression), args: args.to_string(), input: Default::default() };
        request_memory::keep(memory.another(job.args.len())?);
        Ok(Some(Self { tool: tool.clone(), job }.into()))
    }

    pub async fn apply(
        self,
        workers: &Workers,
        workspace: &str,
        response: &mut UpstreamResponse,
        give_up: impl Future<Output = ()>,
    ) -> Result<(), Refusal> {
        let has_written = self.tool.kind.is_mutating();
        match self.replace_body(workers, workspace, response, give_up).await {
            Err(refusal) if has_written => Err(Refusal { hint: MAY_HAVE_WRITTEN.into(), ..refusal }),
            replaced => replaced,
        }
    }

    /// The expression sees only scrubbed text. Its result is scrubbed again, since it may decode or join pieces.
    async fn replace_body(
        self,
        workers: &Workers,
        workspace: &str,
        response: &mut UpstreamResponse,
        give_up: impl Future<Output = ()>,
    ) -> Result<(), Refusal> {
        let Self { tool, mut job } = self;
        let (status, memory) = (response.status, request_memory::reservation());
        let failed = |why: &str| {
            let reason = format!("the upstream answered {status}, but `{}` cannot use the response", tool.name);
            let hint = "Ask for less, or tell the user. The same call will fail again.";
            Refusal::new(Code::UpstreamFailed, format!("{reason}: {why}"), hint).recorded_as(reason)
        };
        let body = read_body(&mut response.body, MAX_RESPONSE_BYTES, &memory).await?;
        job.input = body.ok_or_else(|| failed(&format!("it is longer than {} MiB", MAX_RESPONSE_BYTES >> 20)))?;
        if job.input.is_empty() {
            return Ok(());
        }
        let selected = workers.run(workspace, &job, &memory, give_up).await.map_err(|failure| match failure {
            JqError::Evaluation(error) => {
                let error = response.body.scrub_derived(error.into());
                failed(&visible(&shorten(&String::from_utf8_lossy(&error), 300)))
            }
            JqError::Refused(refusal) => refusal,
        })?;
        // Scrubbing may copy it.
        memory.grow(selected.len())?;
        let selected = response.body.scrub_derived(selected.into());
        memory.shrink_to(selected.len());
        request_memory::keep(memory);
        response.body = UpstreamBody::from_bytes(selected);
        response.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for name in STALE_HEADERS {
            response.headers.remove(name);
        }
        Ok(())
    }
}
