//! The egress step: sends a permitted request with its credential, and works out the call's outcome.

pub(super) mod git_push;
mod graphql_errors;
mod outcome;
mod redirects;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

pub(super) use self::outcome::outcome_of_status;
use self::redirects::RedirectChain;
use super::checked_call::CheckedCall;
use super::context::CallContext;
use super::mcp::McpSessions;
use super::tokens::Tokens;
use crate::audit::{OpenCall, Recorder};
use crate::credential::{ActiveCredential, Injection, ToolAuthenticator};
use crate::egress::{Authenticator, SendError, UpstreamResponse};
use crate::model::record::Outcome;
use crate::policy::Permit;

pub const MAY_HAVE_WRITTEN: &str = "The write may have happened. Check with a read before you send it again.";
/// A read that ends sooner than this gets no opening entry, and so needs only one.
const OPEN_READS_AFTER: Duration = Duration::from_millis(40);

pub(super) struct Upstream<'a> {
    pub context: &'a CallContext,
    pub checked: &'a CheckedCall,
    pub tokens: &'a Tokens,
    pub recorder: &'a Arc<Recorder>,
}

impl Upstream<'_> {
    pub async fn send(
        &self,
        mcp: &McpSessions,
        permit: &Permit,
        credential: Option<ActiveCredential>,
        call: &mut OpenCall,
    ) -> Result<(UpstreamResponse, Outcome), SendError> {
        let call_id = call.record.id.clone();
        let mut exchange = pin!(async {
            match self.checked.grant.connector.mcp {
                Some(_) => Box::pin(mcp.call(self.context, &self.checked.grant, permit, credential)).await,
                None => self.send_http(permit, credential.as_ref(), &call_id).await,
            }
        });
        let (response, outcome) = match tokio::time::timeout(OPEN_READS_AFTER, &mut exchange).await {
            Ok(result) => result,
            Err(_) => {
                call.open();
                exchange.await
            }
        }?;
        if let Some(account) = self.checked.grant.account() {
            // Some APIs reject a credential with a 200, and an error in the body. Only `verify` can tell that from others.
            let may_be_rejection = response.status.is_success()
                && outcome == Outcome::UpstreamError
                && account.connector.error_when.is_some()
                && account.auth.verify.is_some();
            if response.status == StatusCode::UNAUTHORIZED || may_be_rejection {
                self.context.generation.access.note_rejected_call(account);
            } else if outcome == Outcome::Ok {
                self.context.generation.access.note_successful_call(account);
            }
        }
        Ok((response, outcome))
    }

    async fn send_http(
        &self,
        permit: &Permit,
        credential: Option<&ActiveCredential>,
        call_id: &str,
    ) -> Result<(UpstreamResponse, Outcome), SendError> {
        let Self { context, checked, tokens, recorder } = *self;
        let chain = &RedirectChain { context, checked, tokens, recorder, call_id };
        let send = |injection: Option<Arc<Injection>>| async move {
            let authenticator = injection.as_deref().map(|injection| ToolAuthenticator(injection, &checked.tool));
            chain.send(permit, authenticator.as_ref().map(|found| found as &dyn Authenticator)).await
        };
        let (mut response, _) = context.generation.access.send_with(credential, permit.is_repeatable(), send).await?;

        checked.grant.connector.link_pages_by_name(permit.request(), &mut response.headers);
        let after_sending = |refusal| SendError { refusal, sent: true };
        let outcome = outcome::read_outcome(&mut response, checked, permit).await.map_err(after_sending)?;
        if git_push::starts_held_push(context.claims(), checked, permit.request(), &response) {
            Box::pin(git_push::ask_for_whole_pack(&mut response)).await.map_err(after_sending)?;
        }
        Ok((response, outcome))
    }
}
