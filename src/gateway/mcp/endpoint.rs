//! Sends the HTTP requests of an MCP exchange through `egress`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, StatusCode};

use super::errors::failed;
use crate::catalog::{DiscoveryKey, Registry};
use crate::connector::mcp;
use crate::credential::{ActiveCredential, Injection};
use crate::egress::{Authenticator, Scrubber, UpstreamResponse};
use crate::gateway::limits::Reservation;
use crate::model::refusal::Refusal;
use crate::policy::{Account, McpPermit};
use crate::wire::Code;

pub(super) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

/// One server, as one account reaches it.
pub(super) struct McpEndpoint {
    pub registry: Arc<Registry>,
    pub key: DiscoveryKey,
    pub server: Arc<mcp::ServerSettings>,
    pub account: Option<Arc<Account>>,
    pub tools_may_have_changed: AtomicBool,
}

/// One JSON-RPC request, with any further HTTP requests that it takes to get its response.
pub(super) struct McpExchange {
    pub permit: McpPermit,
    /// A tool call brings its own. For a handshake or a listing, it is resolved for each request.
    pub credential: Option<ActiveCredential>,
    /// Whether the server may have seen the request.
    pub sent: AtomicBool,
    /// For the response, which is read in another task than the guest's.
    pub memory: Reservation,
}

impl McpEndpoint {
    /// For a handshake, a listing or the end of a session, which belongs to no one call.
    pub fn session_exchange(&self) -> McpExchange {
        let permit = McpPermit::for_session(&self.server, self.account.as_deref());
        McpExchange { permit, credential: None, sent: false.into(), memory: Reservation::default() }
    }

    /// Returns the response, and the scrubber that it goes through.
    pub async fn send(
        &self,
        method: Method,
        headers: &HeaderMap,
        body: Bytes,
        exchange: &McpExchange,
    ) -> Result<(UpstreamResponse, Option<Arc<Scrubber>>), Refusal> {
        // A session outlives the generation that it began under.
        let generation = self.registry.current();
        let (access, authority) = (&generation.access, &generation.snapshot.authority);
        let connector = authority.connectors.get(self.key.connector());
        let is_current =
            |own: &Arc<Account>| authority.accounts.get(&own.reference).is_some_and(|now| now.version == own.version);
        if connector.and_then(|found| found.mcp.as_ref()).is_none_or(|server| server.url != self.server.url)
            || !self.account.iter().all(is_current)
        {
            return Err(failed("the connector or its credential has just changed"));
        }

        let resolved = match (&exchange.credential, &self.account) {
            (None, Some(account)) => Some(access.for_account(account).await?),
            _ => None,
        };
        let (credential, permit) =
            (exchange.credential.as_ref().or(resolved.as_ref()), &exchange.permit.message(method, headers, body));
        let send = |injection: Option<Arc<Injection>>| async move {
            access.egress.send(permit, injection.as_deref().map(|found| found as &dyn Authenticator)).await
        };
        let was_sent = exchange.sent.swap(true, Ordering::Relaxed);
        match access.send_with(credential, !permit.is_mutating(), send).await {
            Ok((response, injection)) => {
                match (response.status, &self.account) {
                    (StatusCode::FORBIDDEN, Some(account)) => {
                        access.note_wanted_scopes(account, &response.headers).await
                    }
                    (StatusCode::UNAUTHORIZED, None) if connector.is_some_and(|own| own.auth.consent().is_some()) => {
                        let hint =
                            format!("Ask the user to sign in, as with `keyhatch connect {}`.", self.key.connector());
                        return Err(Refusal::new(Code::CredentialFailed, "the MCP server needs an account", hint));
                    }
                    _ => {}
                }
                Ok((response, injection.map(|injection| injection.scrubber().clone())))
            }
            Err(error) => {
                exchange.sent.store(was_sent || error.sent, Ordering::Relaxed);
                Err(error.refusal)
            }
        }
    }
}
