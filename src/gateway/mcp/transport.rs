//! The transport that `rmcp` uses.
//!
//! `rmcp` does the handshake of either protocol era, and gives each request its id and headers. Responses are read here,
//! within limits. The response to a [`PendingRequest`] bypasses `rmcp`, so that it stays as the server wrote it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::json;

use super::endpoint::{McpEndpoint, McpExchange, SESSION_HEADER};
use super::errors::{failed, timed_out};
use super::response_reader::{McpResponse, send_and_read};
use crate::model::refusal::Refusal;

/// Applies however often the server sends progress.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Travels through `rmcp` as an extension of one request, and receives its response.
pub(super) struct PendingRequest {
    pub exchange: McpExchange,
    response: Mutex<Option<Result<McpResponse, Refusal>>>,
}

impl PendingRequest {
    pub fn new(exchange: McpExchange) -> Arc<Self> {
        Self { exchange, response: None.into() }.into()
    }

    pub fn take(&self) -> Option<Result<McpResponse, Refusal>> {
        self.response.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn put(&self, response: Result<McpResponse, Refusal>) {
        *self.response.lock().unwrap_or_else(PoisonError::into_inner) = Some(response);
    }
}

#[derive(Clone)]
pub(super) struct McpTransport {
    pub endpoint: Arc<McpEndpoint>,
    /// Keeps the handshake's error, which `rmcp` would hide inside its own.
    pub handshake: Arc<PendingRequest>,
}

type TransportError = StreamableHttpError<Refusal>;
type RmcpHeaders = HashMap<HeaderName, HeaderValue>;

impl McpTransport {
    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        headers: HeaderMap,
    ) -> Result<StreamableHttpPostResponse, Refusal> {
        let body = serde_json::to_vec(&message).map_err(|error| failed(error.to_string()))?.into();
        let ClientJsonRpcMessage::Request(request) = message else {
            self.endpoint.send(Method::POST, &headers, body, &self.handshake.exchange).await?;
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let (id, pending) = (json!(request.id), request.request.extensions().get::<Arc<PendingRequest>>());
        let exchange = send_and_read(&self.endpoint, &id, headers, body, &pending.unwrap_or(&self.handshake).exchange);
        let response = tokio::time::timeout(EXCHANGE_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(timed_out()));
        if let Some(pending) = pending {
            pending.put(response);
            let done = ServerJsonRpcMessage::response(ServerResult::empty(()), request.id);
            return Ok(StreamableHttpPostResponse::Json(done, None));
        }

        let response = response?;
        let is_probe = matches!(request.request, ClientRequest::DiscoverRequest(_));
        let message = match response.result() {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(refusal) if !is_probe || matches!(response.status.as_u16(), 300..=399 | 401 | 403 | 429) => {
                return Err(refusal);
            }
            // Servers of the older era reject the probe in many different ways.
            Err(_) => {
                let error = response
                    .message
                    .get("error")
                    .filter(|error| error["code"].is_i64() && error["message"].is_string());
                json!({"jsonrpc": "2.0", "id": id, "error": error.unwrap_or(&json!({"code": -32600, "message": ""}))})
            }
        };
        let message = serde_json::from_value(message).map_err(|_| failed("the server's handshake is malformed"))?;
        let session = response.headers.get(SESSION_HEADER).and_then(|id| id.to_str().ok());
        Ok(StreamableHttpPostResponse::Json(message, session.map(String::from)))
    }
}

impl StreamableHttpClient for McpTransport {
    type Error = Refusal;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        rmcp_headers: RmcpHeaders,
    ) -> Result<StreamableHttpPostResponse, TransportError> {
        self.post(message, headers(session, rmcp_headers)).await.map_err(|refusal| {
            self.handshake.put(Err(refusal.clone()));
            TransportError::Client(refusal)
        })
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        rmcp_headers: RmcpHeaders,
    ) -> Result<(), TransportError> {
        let headers = headers(Some(session), rmcp_headers);
        self.endpoint
            .send(Method::DELETE, &headers, Bytes::new(), &self.endpoint.session_exchange())
            .await
            .map(drop)
            .map_err(TransportError::Client)
    }

    /// The server gets no standing channel to the gateway.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: RmcpHeaders,
    ) -> Result<BoxStream<'static, Result<sse_stream::Sse, SseError>>, TransportError> {
        Err(TransportError::ServerDoesNotSupportSse)
    }
}

fn headers(session: Option<Arc<str>>, rmcp_headers: RmcpHeaders) -> HeaderMap {
    let session = session.and_then(|id| HeaderValue::from_str(&id).ok());
    rmcp_headers.into_iter().chain(session.map(|id| (SESSION_HEADER, id))).collect()
}
