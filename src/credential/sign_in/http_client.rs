//! Sends the requests of a sign-in, those of the `oauth2` crate included, through the gateway's egress.

use std::fmt::Display;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, StatusCode};
use oauth2::{AsyncHttpClient, ErrorResponseType, HttpRequest, HttpResponse, RequestTokenError, StandardErrorResponse};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::connector::Connector;
use crate::credential::mint::TokenResponse;
use crate::credential::{CredentialError, CredentialErrorKind, CredentialLoader};
use crate::egress::{Egress, FetchedResponse};
use crate::model::host::Origin;
use crate::model::request::Request;
use crate::model::text::quote;
use crate::policy::Permit;

const MAX_DOCUMENT_BYTES: usize = 64 * 1024;

/// Posts to one endpoint, whatever URL a request names.
pub(super) struct EndpointClient {
    egress: Arc<Egress>,
    endpoint: Request,
    public_only: bool,
}

impl EndpointClient {
    pub fn new(access: &CredentialLoader, connector: &Connector, url: &str) -> Result<Self, CredentialError> {
        let endpoint = request_to(Method::POST, url)?;
        let public_only = access.config.egress.must_be_public(&endpoint.origin, connector.discovery_origin());
        Ok(Self { egress: access.egress.clone(), endpoint, public_only })
    }

    pub fn origin(&self) -> &Origin {
        &self.endpoint.origin
    }

    pub async fn send(&self, headers: HeaderMap, body: Vec<u8>) -> Result<FetchedResponse, CredentialError> {
        let request = Request { headers, body: body.into(), ..self.endpoint.clone() };
        Ok(self.egress.fetch(&Permit::for_sign_in(request, self.public_only)).await?)
    }

    /// The crate reads only responses that follow the RFCs, and many do not, so each is rewritten as one that does.
    async fn post(&self, request: HttpRequest) -> Result<HttpResponse, CredentialError> {
        let (head, body) = request.into_parts();
        let response = self.send(head.headers, body).await?;
        let fields = TokenResponse::read(&response);
        let (status, body) = match (fields.text("error"), fields.check(&self.endpoint.origin, &response)) {
            (_, Ok(())) => (StatusCode::OK, fields.to_standard_json()),
            (Some(code @ ("authorization_pending" | "slow_down")), _) => {
                (StatusCode::BAD_REQUEST, json!({"error": code}))
            }
            (_, Err(CredentialError { kind: CredentialErrorKind::Refused, reason })) => {
                (StatusCode::BAD_REQUEST, json!({"error": "refused", "error_description": reason}))
            }
            // The device flow keeps polling after these.
            (_, Err(transient)) => return Err(transient),
        };
        let mut rewritten = HttpResponse::new(body.to_string().into_bytes());
        *rewritten.status_mut() = status;
        Ok(rewritten)
    }

    /// A parse error is not quoted, since it can hold a token.
    pub fn explain<T: ErrorResponseType + Display + 'static>(
        &self,
        error: RequestTokenError<CredentialError, StandardErrorResponse<T>>,
    ) -> CredentialError {
        match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(error) => {
                CredentialError::refused(error.error_description().cloned().unwrap_or_else(|| error.to_string()))
            }
            _ => CredentialError::unreachable(format!("{} sent a malformed response", self.endpoint.origin)),
        }
    }
}

impl<'c> AsyncHttpClient<'c> for EndpointClient {
    type Error = CredentialError;
    type Future = BoxFuture<'c, Result<HttpResponse, CredentialError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.post(request))
    }
}

pub(super) fn request_to(method: Method, url: &str) -> Result<Request, CredentialError> {
    let request = url.parse().ok().and_then(|url| Request::to_url(method, &url).ok());
    request.ok_or_else(|| CredentialError::refused(format!("{} is not an HTTP URL", quote(url))))
}

/// Returns `None` unless the response is a success that holds a `T`.
pub(super) fn parse_json<T: DeserializeOwned>(response: &FetchedResponse) -> Option<T> {
    let is_usable = response.status.is_success() && response.body.len() <= MAX_DOCUMENT_BYTES;
    is_usable.then(|| serde_json::from_slice(&response.body).ok())?
}
