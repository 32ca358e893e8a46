//! One account's session with one MCP server, in which it lists and calls tools.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use rmcp::model::{ClientConfig, ClientRequest, CustomRequest, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::endpoint::{McpEndpoint, McpExchange};
use super::errors::{failed, timed_out};
use super::response_reader::McpResponse;
use super::transport::{McpTransport, PendingRequest};
use crate::audit::{Author, Change};
use crate::catalog::{DiscoveryKey, Registry, Snapshot};
use crate::connector::Connector;
use crate::connector::mcp::{Offer, Offers};
use crate::credential::ActiveCredential;
use crate::egress::{SendError, UpstreamBody, UpstreamResponse};
use crate::gateway::limits::request_memory;
use crate::model::footprint::{footprint, max_footprint};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::{Account, McpPermit, Permit};

/// For a handshake, and for all the pages of a listing.
const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PAGES: usize = 200;
const MAX_TOOLS: usize = 1000;
const MAX_LISTING_BYTES: usize = 4 << 20;
const MAX_CONCURRENT_CALLS: usize = 256;

type RmcpSession = RunningService<RoleClient, ClientConfig>;

pub struct McpSession {
    pub(super) endpoint: Arc<McpEndpoint>,
    session: Mutex<Option<Arc<RmcpSession>>>,
}

impl McpSession {
    /// Returns `None` unless the connector is an MCP server. Nothing is sent yet.
    pub fn new(registry: &Arc<Registry>, connector: &Connector, account: Option<&Arc<Account>>) -> Option<Self> {
        let endpoint = McpEndpoint {
            registry: registry.clone(),
            key: DiscoveryKey::of(connector, account)?,
            // An account's own connector has its host.
            server: account.map_or(connector, |account| &account.connector).mcp.clone()?,
            account: account.cloned(),
            tools_may_have_changed: false.into(),
        };
        Some(Self { endpoint: endpoint.into(), session: None.into() })
    }

    /// Lists the tools, and applies any change to the catalogue.
    pub async fn discover(&self) -> Result<(), Refusal> {
        let listed = tokio::time::timeout(SESSION_TIMEOUT, self.list()).await.unwrap_or_else(|_| Err(timed_out()));
        self.endpoint.tools_may_have_changed.store(false, Ordering::Relaxed);
        if listed.is_err() {
            // Start a new session, since the server may have restarted with another protocol version.
            self.session.try_lock().map(|mut session| session.take()).ok();
        }
        let (offered, McpEndpoint { registry, key, .. }) = (listed?, &*self.endpoint);
        if registry.current().snapshot.discovered.get(key).is_some_and(|known| known.pins.offered == offered) {
            return Ok(());
        }
        let author = Author { via: "discovery", by: key.credential().unwrap_or(key.connector()).into() };
        let (change, own) = (Change::new(&author, "tools.discover", key.connector()), key.clone());
        let pin = move |_: &_, snapshot: &Snapshot, _: &mut _| {
            // Its actor may have been erased while the server was answering.
            let is_known = own.credential().is_none_or(|reference| snapshot.authority.accounts.contains_key(reference));
            anyhow::ensure!(is_known, "the credential has been removed");
            let pins = snapshot.pins_for_listing(&own, offered);
            Ok::<_, anyhow::Error>((vec![own.definition(&pins)?], pins.withheld().count()))
        };
        let withheld = registry.change(change, pin).await.map_err(|_| Refusal::store_down())?;
        if withheld > 0 {
            let (connector, credential) = (key.connector(), key.credential());
            tracing::warn!(
                connector,
                credential,
                withheld,
                "new or changed tools wait for `keyhatch connector accept`"
            );
        }
        Ok(())
    }

    /// Sends the `tools/call` that `permit` holds.
    pub(super) async fn call(
        &self,
        permit: &Permit,
        credential: Option<ActiveCredential>,
    ) -> Result<(UpstreamResponse, Outcome), SendError> {
        let request = permit.request();
        let copies = request_memory::reserve(max_footprint(&request.body))?;
        let mut message: Value = serde_json::from_slice(&request.body).map_err(|error| failed(error.to_string()))?;
        // There is one copy for a retry, one that `rmcp` holds, and the text.
        copies.resize(2 * footprint(&message) + request.body.len())?;
        let permit = McpPermit::for_call(permit).ok_or_else(|| failed("the connector has no server to call"))?;
        let memory = request_memory::reservation();
        let pending = PendingRequest::new(McpExchange { permit, credential, sent: false.into(), memory });
        let response = self.request("tools/call", message["params"].take(), &pending).await;
        let counted = |(result, outcome): (UpstreamResponse, Outcome)| {
            request_memory::charge(result.body.length().unwrap_or_default() as usize).map(|()| (result, outcome))
        };
        response
            .and_then(to_guest_response)
            .and_then(counted)
            .map_err(|refusal| SendError { refusal, sent: pending.exchange.sent.load(Ordering::Relaxed) })
    }

    /// Tells the server that the session is over. Dropping does so too, but does not wait.
    pub async fn close(self) {
        if let Some(session) = self.session.into_inner().and_then(Arc::into_inner) {
            session.cancel().await.ok();
        }
    }

    async fn list(&self) -> Result<Offers, Refusal> {
        let (mut offers, mut cursors, mut params, mut bytes) = (Offers::new(), HashSet::new(), json!({}), 0);
        for _ in 0..MAX_PAGES {
            let response =
                self.request("tools/list", params, &PendingRequest::new(self.endpoint.session_exchange())).await?;
            let page = response.result()?;
            let tools = page["tools"].as_array().ok_or_else(|| failed("the MCP server's listing has no `tools`"))?;
            bytes += page.to_string().len();
            if bytes > MAX_LISTING_BYTES {
                return Err(failed(format!("the MCP server's listing is longer than {} MiB", MAX_LISTING_BYTES >> 20)));
            }
            for (name, offer) in tools.iter().filter_map(Offer::from_listing) {
                offers.entry(name).or_insert(offer);
            }
            if offers.len() > MAX_TOOLS {
                return Err(failed(format!("the MCP server lists more than {MAX_TOOLS} tools")));
            }
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_string()) => params = json!({"cursor": cursor}),
                _ => return Ok(offers),
            }
        }
        Err(failed(format!("the MCP server's listing has more than {MAX_PAGES} pages")))
    }

    async fn request(
        &self,
        method: &str,
        params: Value,
        pending: &Arc<PendingRequest>,
    ) -> Result<McpResponse, Refusal> {
        let mut is_second_try = false;
        loop {
            let session = self.session().await?;
            let mut request = CustomRequest::new(method, Some(params.clone()));
            request.extensions.insert(pending.clone());
            session.send_request(ClientRequest::CustomRequest(request)).await.ok();
            let response =
                pending.take().unwrap_or_else(|| Err(failed("the session with the MCP server has ended")))?;
            // The protocol says 404 for a lost session, and many servers say 400.
            if !response.was_in_session || !matches!(response.status.as_u16(), 400 | 404) {
                return Ok(response);
            }
            self.session.lock().await.take_if(|current| Arc::ptr_eq(current, &session));
            self.endpoint.tools_may_have_changed.store(true, Ordering::Relaxed);
            let was_not_run = response.status == StatusCode::NOT_FOUND && !response.is_reply;
            if is_second_try || pending.exchange.permit.is_mutating() && !was_not_run {
                return Ok(response);
            }
            is_second_try = true;
        }
    }

    async fn session(&self) -> Result<Arc<RmcpSession>, Refusal> {
        let current_or_new = async {
            let mut current = self.session.lock().await;
            match current.as_ref().filter(|session| !session.is_transport_closed()) {
                Some(session) => Ok(session.clone()),
                None => Ok(current.insert(self.handshake().await?.into()).clone()),
            }
        };
        tokio::time::timeout(SESSION_TIMEOUT, current_or_new).await.unwrap_or_else(|_| Err(timed_out()))
    }

    async fn handshake(&self) -> Result<RmcpSession, Refusal> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.endpoint.server.url.as_str());
        // Only `request` knows whether a request may be sent again.
        config.reinit_on_expired_session = false;
        (config.allow_stateless, config.max_concurrent_requests) = (true, MAX_CONCURRENT_CALLS);
        let client = McpTransport {
            endpoint: self.endpoint.clone(),
            handshake: PendingRequest::new(self.endpoint.session_exchange()),
        };
        let transport = StreamableHttpClientTransport::with_client(client.clone(), config);
        let info = ClientConfig::new(Default::default(), Implementation::new("keyhatch", env!("CARGO_PKG_VERSION")));
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        serve_client_with_lifecycle(info, transport, either_era).await.map_err(|_| {
            let cause = client.handshake.take().and_then(Result::err);
            cause.unwrap_or_else(|| failed("the server speaks no version of MCP that the gateway knows"))
        })
    }
}

/// The guest gets the tool's result, the JSON-RPC error, or the server's HTTP error as it came.
fn to_guest_response(mut response: McpResponse) -> Result<(UpstreamResponse, Outcome), Refusal> {
    let status = response.status;
    if !status.is_success() {
        let kept = [CONTENT_TYPE, RETRY_AFTER]
            .into_iter()
            .filter_map(|name| Some((name.clone(), response.headers.remove(name)?)));
        return Ok((
            UpstreamResponse { status, headers: kept.collect(), body: UpstreamBody::from_bytes(response.body) },
            Outcome::UpstreamError,
        ));
    }
    let (body, is_error) = match response.message.get("error").filter(|error| error.is_object()) {
        Some(error) => (json!({"isError": true, "error": error}).to_string(), true),
        None => match response.result()? {
            result if result.get("resultType").is_some_and(|kind| kind != "complete") => {
                let text = "The tool asked for input from the user or the model, which the gateway does not give.";
                (json!({"isError": true, "content": [{"type": "text", "text": text}]}).to_string(), true)
            }
            result => (result.to_string(), result["isError"] == true),
        },
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let outcome = if is_error { Outcome::UpstreamError } else { Outcome::Ok };
    Ok((UpstreamResponse { status: StatusCode::OK, headers, body: UpstreamBody::from_bytes(body.into()) }, outcome))
}
