//! A client for Nango's REST API. Nothing here changes or deletes a connection.

mod credentials;
mod errors;
mod integrations;

use std::collections::HashMap;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use self::credentials::NangoConnection;
use self::errors::SERVICE_NAME;
use super::fetched_fields::FetchedFields;
use super::service::{self, ServiceUrl};
use crate::credential::{CredentialError, CredentialLoader};
use crate::model::credential::NangoRef;
use crate::model::request::Request;
use crate::policy::Account;
use crate::secret::Secret;

const CLOUD_URL: &str = "https://api.nango.dev";
/// In UTF-16 code units.
const MAX_TAG_LENGTH: usize = 255;

pub struct Nango<'a> {
    access: &'a CredentialLoader,
    host: ServiceUrl,
    authorization: HeaderValue,
}

/// A Nango Connect session, which lets one person connect one account.
#[derive(Debug)]
pub struct NangoSession {
    pub token: Secret,
    /// The Connect page's URL. It is secret because it contains the token.
    pub link: Secret,
    pub expires_at: Timestamp,
}

/// The response to `GET /connections`.
#[derive(Deserialize)]
struct ConnectionList {
    connections: Vec<ListedConnection>,
}

#[derive(Deserialize)]
struct ListedConnection {
    connection_id: String,
    provider_config_key: String,
    tags: Option<HashMap<String, serde_json::Value>>,
    errors: Option<Vec<serde_json::Value>>,
}

impl<'a> Nango<'a> {
    pub fn new(access: &'a CredentialLoader) -> Result<Self, CredentialError> {
        let (host, authorization) = settings()?;
        Ok(Self { access, host, authorization })
    }

    /// Nango copies `tags` to the connection that the session makes. One whose value it would refuse is left out, since
    /// a shortened id could be someone else's.
    pub async fn create_session(
        &self,
        integration: &str,
        tags: &[(&str, &str)],
    ) -> Result<NangoSession, CredentialError> {
        #[derive(Deserialize)]
        struct SessionResponse {
            data: SessionData,
        }
        #[derive(Deserialize)]
        struct SessionData {
            token: String,
            connect_link: String,
            expires_at: Timestamp,
        }
        // The Connect page calls Nango Cloud unless it is told otherwise.
        let for_browsers = ServiceUrl::from_env("NANGO_PUBLIC_SERVER_URL", Some(self.host.as_str()))?;
        let fits = |value: &str| (1..=MAX_TAG_LENGTH).contains(&value.encode_utf16().count());
        let tags: HashMap<_, _> = tags.iter().copied().filter(|(_, value)| fits(value)).collect();
        let mut request = self.host.request(Method::POST, &["connect", "sessions"])?;
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        request.body = json!({"tags": tags, "allowed_integrations": [integration]}).to_string().into();
        let SessionResponse { data } = self.send(request).await?;
        let mut link = Url::parse(&data.connect_link).map_err(|_| service::malformed(SERVICE_NAME))?;
        if self.host.as_str() != CLOUD_URL && link.query_pairs().all(|(name, _)| name != "apiURL") {
            link.query_pairs_mut().append_pair("apiURL", for_browsers.as_str());
        }
        Ok(NangoSession { token: Secret::new(data.token), link: Secret::new(link), expires_at: data.expires_at })
    }

    /// Lists the newest connections that have the lower-case tag `key`, each with that tag's value. `value` is sent as
    /// a filter, but Nango may ignore it, so the caller must compare.
    pub async fn tagged_connections(
        &self,
        key: &str,
        value: Option<&str>,
    ) -> Result<Vec<(String, NangoRef)>, CredentialError> {
        let mut request = self.host.request(Method::GET, &["connections"])?;
        if let Some(value) = value {
            request.query.push(&format!("tags[{key}]"), value);
        }
        request.query.push("limit", "100");
        let ConnectionList { connections } = self.send(request).await?;
        let tagged = connections.into_iter().filter_map(|item| {
            let value = item.tags?.get(key)?.as_str()?.to_string();
            Some((value, NangoRef { connection: item.connection_id, integration: Some(item.provider_config_key) }))
        });
        Ok(tagged.collect())
    }

    /// Returns those of `wanted` that Nango does not list, or lists as unable to authenticate.
    pub async fn missing_connections(&self, mut wanted: Vec<NangoRef>) -> Result<Vec<NangoRef>, CredentialError> {
        const PAGE_SIZE: usize = 500;
        const MAX_PAGES: usize = 20;
        for page in 0..MAX_PAGES {
            let mut request = self.host.request(Method::GET, &["connections"])?;
            if let (0, [only]) = (page, &wanted[..]) {
                request.query.push("connectionId", &only.connection);
            }
            request.query.push("limit", &PAGE_SIZE.to_string());
            request.query.push("page", &page.to_string());
            let ConnectionList { connections } = self.send(request).await?;
            for listed in connections.iter().filter(|item| item.errors.iter().flatten().all(|e| e["type"] != "auth")) {
                wanted.retain(|own| {
                    own.connection != listed.connection_id
                        || Self::integration_of(own).is_ok_and(|key| key != listed.provider_config_key)
                });
            }
            if wanted.is_empty() || connections.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(wanted)
    }

    pub(super) async fn fetch(
        &self,
        account: &Account,
        connection: &NangoRef,
        force: bool,
    ) -> Result<FetchedFields, CredentialError> {
        let config = &self.access.config;
        let integration = Self::integration_of(connection)?;
        let mut request = self.host.request(Method::GET, &["connections", &connection.connection])?;
        request.query.push("provider_config_key", &integration);
        if force {
            request.query.push("force_refresh", "true");
        }
        self.send::<NangoConnection>(request).await?.into_fields(&account.auth, config.nango.cache_ttl.0)
    }

    async fn send<T: DeserializeOwned>(&self, mut request: Request) -> Result<T, CredentialError> {
        request.headers.insert(AUTHORIZATION, self.authorization.clone());
        let response = self.access.egress.fetch(&service::permit(request)).await?;
        if response.status.is_success() {
            service::parse(SERVICE_NAME, &response)
        } else {
            Err(errors::from_response(&response))
        }
    }
}

pub(super) fn settings() -> Result<(ServiceUrl, HeaderValue), CredentialError> {
    let host = ServiceUrl::from_env("NANGO_HOST", Some(CLOUD_URL))?;
    Ok((host, service::header_from_env("Bearer ", "NANGO_SECRET_KEY")?))
}
