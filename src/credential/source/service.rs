//! Helpers for calling an operator's service, such as Vault or Nango, that environment variables configure.

use http::header::ACCEPT;
use http::{HeaderValue, Method};
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::{Pins, read_secret};
use crate::credential::CredentialError;
use crate::egress::FetchedResponse;
use crate::model::credential::SecretRef;
use crate::model::request::Request;
use crate::policy::Permit;
use crate::secret::Secret;

pub(super) struct ServiceUrl(Url);

impl ServiceUrl {
    pub fn from_env(name: &str, default: Option<&str>) -> Result<Self, CredentialError> {
        let text = env_var(name).or(default.map(String::from));
        let text = text.ok_or_else(|| CredentialError::refused(format!("the variable {name} is not set")))?;
        let is_base = |url: &Url| Request::to_url(Method::GET, url).is_ok() && url.query().or(url.fragment()).is_none();
        let url = text.parse().ok().filter(is_base);
        url.map(Self)
            .ok_or_else(|| CredentialError::refused(format!("{name} is not a base URL such as `https://host:port`")))
    }

    /// The URL without a trailing slash.
    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// Each of `segments` stays one segment, whatever it holds.
    pub fn request(&self, method: Method, segments: &[&str]) -> Result<Request, CredentialError> {
        if !segments.iter().all(|segment| is_segment(segment)) {
            return Err(CredentialError::refused("its reference is not a name"));
        }
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        let mut request = Request::to_url(method, &url).map_err(CredentialError::refused)?;
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        Ok(request)
    }
}

/// `request` must come from [`ServiceUrl::request`].
#[expect(clippy::disallowed_methods, reason = "the operator set the base URL in the environment")]
pub(super) fn permit(request: Request) -> Permit {
    Permit::for_service(request)
}

/// Rejects dot segments, empty text and control characters, which a URL parser drops and so changes the path.
pub(super) fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(char::is_control)
}

/// An empty variable counts as unset, since `.env` files often leave unused ones empty.
pub(super) fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|text| text.trim().to_string()).filter(|text| !text.is_empty())
}

/// A header's value: `prefix`, and then the variable called `name`.
pub(super) fn header_from_env(prefix: &str, name: &str) -> Result<HeaderValue, CredentialError> {
    let secret = read_secret(&SecretRef::Env(name.into()), &Pins::default())
        .map_err(|error| CredentialError::refused(error.to_string()))?;
    let mut value = HeaderValue::from_str(Secret::new(format!("{prefix}{}", secret.expose())).expose())
        .map_err(|_| CredentialError::refused(format!("{name} holds a line break or another control character")))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The parser's own message is dropped, because it can quote a secret.
pub(super) fn parse<T: DeserializeOwned>(server: &str, response: &FetchedResponse) -> Result<T, CredentialError> {
    serde_json::from_slice(&response.body).map_err(|_| malformed(server))
}

pub(super) fn malformed(server: &str) -> CredentialError {
    CredentialError::unreachable(format!("{server} sent a malformed response"))
}
