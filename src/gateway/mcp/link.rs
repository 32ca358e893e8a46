//! HTTP for `rmcp`, through the gateway's own way out.
//!
//! `rmcp` does the handshake of either era, and numbers and labels each request. Answers are read here, within bounds,
//! and those to an [`Errand`] go straight to it, as the server wrote them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::json;

use super::hearing::Heard;
use super::{failed, late};
use crate::catalog::{Registry, Viewpoint};
use crate::connector::{Request, mcp};
use crate::egress::{Answer, Authenticator, Scrubber};
use crate::gateway::Reservation;
use crate::model::refusal::Refusal;
use crate::policy::{Account, Grant, Permit, Tenant};

pub(super) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
/// However often the server shows signs of life.
const LONGEST_EXCHANGE: std::time::Duration = std::time::Duration::from_secs(30 * 60);

/// One server, as one credential reaches it.
pub(super) struct Link {
    pub registry: Arc<Registry>,
    pub viewpoint: Viewpoint,
    pub server: Arc<mcp::Server>,
    pub account: Option<Arc<Account>>,
    /// Whether there is reason to think that the tools have changed.
    pub has_news: AtomicBool,
}

/// Travels with one request through `rmcp`.
#[derive(Default)]
pub(super) struct Errand {
    pub grant: Option<Arc<Grant>>,
    /// Absent for a handshake or a listing, which belongs to no one workspace.
    pub tenant: Option<Tenant>,
    pub headers: HeaderMap,
    pub mutating: bool,
    /// Whether the server may have seen it.
    pub sent: AtomicBool,
    pub heard: Mutex<Option<Result<Heard, Refusal>>>,
    /// Of the answer, which is read in another task than the guest's.
    pub memory: Arc<Reservation>,
}

impl Errand {
    pub fn take(&self) -> Option<Result<Heard, Refusal>> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn put(&self, heard: Result<Heard, Refusal>) {
        *self.heard.lock().unwrap_or_else(PoisonError::into_inner) = Some(heard);
    }
}

impl Link {
    /// The answer, and what it was scrubbed with.
    pub async fn send(
        &self,
        method: Method,
        headers: &HeaderMap,
        body: Bytes,
        errand: &Errand,
    ) -> Result<(Answer, Option<Arc<Scrubber>>), Refusal> {
        let generation = self.registry.current();
        let (access, authority) = (&generation.access, &generation.snapshot.authority);
        // A session outlives the snapshot that it began under.
        let connector = authority.connectors.get(self.viewpoint.connector());
        let is_current =
            |own: &Arc<Account>| authority.accounts.get(&own.reference).is_some_and(|now| now.version == own.version);
        if connector.and_then(|found| found.mcp.as_ref()).is_none_or(|server| server.url != self.server.url)
            || !self.account.iter().all(is_current)
        {
            return Err(failed("the connector or its credential has just changed"));
        }
        let mut request = Request { method, body, ..self.server.endpoint.clone() };
        request.headers.extend(headers.clone());
        // After a redirect, a 404 would no longer show that a call was not run.
        let of_credential = || Some(Tenant { workspace: None, account: Some(self.account.as_ref()?.version) });
        let permit = Permit::own_direct(request, errand.tenant.clone().or_else(of_credential));
        let send = async |credential: Option<&dyn Authenticator>| {
            let was_sent = errand.sent.swap(true, Ordering::Relaxed);
            let answer = access.egress.send(&permit, credential).await.map_err(|failure| {
                errand.sent.store(was_sent || failure.sent, Ordering::Relaxed);
                failure.refusal
            })?;
            Ok::<_, Refusal>((answer, credential.map(|credential| credential.scrubber().clone())))
        };
        let Some(account) = &self.account else { return send(None).await };
        let credential = access.resolve(account, errand.grant.as_deref()).await?;
        let answered = send(Some(&*credential)).await?;
        if answered.0.status == StatusCode::UNAUTHORIZED
            && let Some(fresh) = access.renew(account, errand.grant.as_deref(), &credential).await
            && !errand.mutating
        {
            return send(Some(&*fresh)).await;
        }
        Ok(answered)
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub link: Arc<Link>,
    /// Keeps what went wrong in the handshake, which `rmcp` would bury in its own errors.
    pub handshake: Arc<Errand>,
}

type Fault = StreamableHttpError<Refusal>;
type Labels = HashMap<HeaderName, HeaderValue>;

impl Client {
    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        mut headers: HeaderMap,
    ) -> Result<StreamableHttpPostResponse, Refusal> {
        let body = serde_json::to_vec(&message).map_err(|error| failed(error.to_string()))?.into();
        let ClientJsonRpcMessage::Request(request) = message else {
            self.link.send(Method::POST, &headers, body, &self.handshake).await?;
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let (id, errand) = (json!(request.id), request.request.extensions().get::<Arc<Errand>>());
        headers.extend(errand.into_iter().flat_map(|errand| errand.headers.clone()));
        let exchange = self.link.exchange(&id, headers, body, errand.unwrap_or(&self.handshake));
        let heard = tokio::time::timeout(LONGEST_EXCHANGE, exchange).await.unwrap_or_else(|_| Err(late()));
        if let Some(errand) = errand {
            errand.put(heard);
            let done = ServerJsonRpcMessage::response(ServerResult::empty(()), request.id);
            return Ok(StreamableHttpPostResponse::Json(done, None));
        }

        let heard = heard?;
        let is_probe = matches!(request.request, ClientRequest::DiscoverRequest(_));
        let message = match heard.result() {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(refusal) if !is_probe || matches!(heard.status.as_u16(), 300..=399 | 401 | 403 | 429) => {
                return Err(refusal);
            }
            // Servers of the older era turn the probe down in all sorts of ways.
            Err(_) => {
                let error =
                    heard.message.get("error").filter(|error| error["code"].is_i64() && error["message"].is_string());
                json!({"jsonrpc": "2.0", "id": id, "error": error.unwrap_or(&json!({"code": -32600, "message": ""}))})
            }
        };
        let message = serde_json::from_value(message).map_err(|_| failed("the server's handshake is malformed"))?;
        let session = heard.headers.get(SESSION_HEADER).and_then(|id| id.to_str().ok());
        Ok(StreamableHttpPostResponse::Json(message, session.map(String::from)))
    }
}

impl StreamableHttpClient for Client {
    type Error = Refusal;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        labels: Labels,
    ) -> Result<StreamableHttpPostResponse, Fault> {
        self.post(message, headers(session, labels)).await.map_err(|refusal| {
            self.handshake.put(Err(refusal.clone()));
            Fault::Client(refusal)
        })
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        labels: Labels,
    ) -> Result<(), Fault> {
        let headers = headers(Some(session), labels);
        self.link
            .send(Method::DELETE, &headers, Bytes::new(), &Errand::default())
            .await
            .map(drop)
            .map_err(Fault::Client)
    }

    /// The server gets no standing channel to the gateway.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Labels,
    ) -> Result<BoxStream<'static, Result<sse_stream::Sse, SseError>>, Fault> {
        Err(Fault::ServerDoesNotSupportSse)
    }
}

fn headers(session: Option<Arc<str>>, labels: Labels) -> HeaderMap {
    let session = session.and_then(|id| HeaderValue::from_str(&id).ok());
    labels.into_iter().chain(session.map(|id| (SESSION_HEADER, id))).collect()
}
