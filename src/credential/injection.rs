//! Injects a credential into a request, as the headers, query parameters or signature that its auth scheme declares.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};

use super::CredentialError;
use super::mint::key_material;
use super::sigv4::{self, Signer};
use super::values::FieldValues;
use crate::connector::{ACCESS_TOKEN, Auth, AuthScheme, FieldType, Template, Tool};
use crate::egress::{Authenticator, Scrubber};
use crate::model::refusal::Refusal;
use crate::model::request::{QueryString, Request};
use crate::policy::Grant;
use crate::secret::Secret;

pub struct Injection {
    headers: Vec<(HeaderName, HeaderValue)>,
    query: Vec<(String, Secret)>,
    signer: Option<Signer>,
    scrubber: Arc<Scrubber>,
}

impl Injection {
    /// A header or parameter is omitted if its template names an optional field that has no value.
    /// `token` was minted here or by a broker. If the scheme mints none, it is used as the first secret field.
    pub fn new(auth: &Auth, values: &FieldValues, token: Option<&Secret>) -> Result<Self> {
        let mints = match auth.scheme {
            AuthScheme::Oauth2(_) | AuthScheme::GithubApp(_) => true,
            AuthScheme::Templates | AuthScheme::Basic { .. } | AuthScheme::AwsSigv4(_) => false,
        };
        ensure!(token.is_some() || !mints, "there is no access token");
        let secret_keys =
            || auth.fields().iter().filter(|field| field.kind == FieldType::Secret).map(|field| field.key.as_str());
        let token_slot = if mints { Some(ACCESS_TOKEN) } else { secret_keys().next() };
        let value_of = |key: &str| match token {
            Some(token) if token_slot == Some(key) && (mints || !values.contains_key(key)) => Some(token),
            _ => values.get(key),
        };
        let fill = |template: &Template| template.fill(|key| value_of(key).map(Secret::expose)).map(Secret::new);
        let to_scrub = |key| match values.get(key)? {
            private_key if mints && key == "private_key" => Some(key_material(private_key.expose())),
            value => Some(value.clone()),
        };
        let mut secrets: Vec<Secret> = secret_keys().filter_map(to_scrub).chain(token.cloned()).collect();
        let mut headers: Vec<_> =
            auth.headers.iter().filter_map(|(name, template)| Some((name.clone(), fill(template)?))).collect();
        let header = |(name, text): (HeaderName, Secret)| {
            let mut value = HeaderValue::from_str(text.expose())
                .map_err(|_| anyhow!("the value for `{name}` holds a line break or another control character"))?;
            value.set_sensitive(auth.fills_header(&name));
            Ok((name, value))
        };
        if let AuthScheme::Basic { username, password } = &auth.scheme {
            let part = |template| fill(template).unwrap_or_else(|| Secret::new(""));
            let pair = Secret::new(format!("{}:{}", part(username).expose(), part(password).expose()));
            headers.push((AUTHORIZATION, Secret::new(format!("Basic {}", BASE64.encode(pair.expose())))));
            secrets.push(pair);
        }
        let signer = match &auth.scheme {
            AuthScheme::AwsSigv4(scope) => Some(Signer::new(scope, values)?),
            AuthScheme::Templates | AuthScheme::Basic { .. } | AuthScheme::Oauth2(_) | AuthScheme::GithubApp(_) => None,
        };
        secrets.extend(signer.as_ref().and_then(Signer::session_token_in_hex));
        Ok(Self {
            signer,
            headers: headers.into_iter().map(header).collect::<Result<_>>()?,
            query: auth.query.iter().filter_map(|(name, template)| Some((name.clone(), fill(template)?))).collect(),
            scrubber: Arc::new(Scrubber::new(&secrets).context("cannot prepare to scrub the secret")?),
        })
    }

    /// Whether an upstream would see the same credential.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.headers == other.headers
            && self.signer == other.signer
            && self
                .query
                .iter()
                .map(|(_, value)| value.expose())
                .eq(other.query.iter().map(|(_, value)| value.expose()))
    }
}

impl Authenticator for Injection {
    fn apply(&self, request: &mut Request) -> Result<(), Refusal> {
        for (name, value) in &self.headers {
            // A constant among the auth headers is a default, which a tool may replace.
            if value.is_sensitive() || !request.headers.contains_key(name) {
                request.headers.insert(name, value.clone());
            }
        }
        for (name, value) in &self.query {
            request.query.remove(name);
            request.query.push(name, value.expose());
        }
        self.signer.as_ref().map_or(Ok(()), |signer| signer.sign(request))
    }

    fn strip(&self, request: &mut Request) {
        self.query.iter().for_each(|(name, _)| request.query.remove(name));
    }

    fn scrubber(&self) -> &Arc<Scrubber> {
        &self.scrubber
    }
}

/// `request` as it would be sent under `grant`, with `***` for every field.
pub fn masked_request(grant: &Grant, request: &Request) -> Result<Request> {
    let (auth, mut request) = (grant.auth(), request.clone());
    if grant.account().is_none() && !auth.needs_credential() {
        return Ok(request);
    }
    let values = auth.fields().iter().map(|field| (field.key.clone(), Secret::new("***"))).collect();
    Injection::new(auth, &values, Some(&Secret::new("***")))?.apply(&mut request)?;
    request.query = QueryString::encoded(&request.query.as_str().replace("%2A%2A%2A", "***"));
    match auth.scheme {
        AuthScheme::Basic { .. } => drop(request.headers.insert(AUTHORIZATION, HeaderValue::from_static("Basic ***"))),
        AuthScheme::AwsSigv4(_) => sigv4::mask_signature(&mut request),
        AuthScheme::Templates | AuthScheme::Oauth2(_) | AuthScheme::GithubApp(_) => {}
    }
    Ok(request)
}

/// A credential as one tool sends it: if the tool has a `basic_user`, the token becomes the password of Basic auth.
pub struct ToolAuthenticator<'a>(pub &'a Injection, pub &'a Tool);

impl Authenticator for ToolAuthenticator<'_> {
    fn apply(&self, request: &mut Request) -> Result<(), Refusal> {
        self.0.apply(request)?;
        let Some((user, value)) = self.1.basic_user.as_ref().zip(request.headers.get_mut(AUTHORIZATION)) else {
            return Ok(());
        };
        let words = value.to_str().unwrap_or_default().split_once(' ');
        if let Some((_, token)) = words.filter(|(scheme, _)| !scheme.eq_ignore_ascii_case("basic")) {
            let pair = Secret::new(format!("{user}:{token}"));
            let basic = format!("Basic {}", BASE64.encode(pair.expose())).try_into();
            *value = basic.map_err(|_| CredentialError::refused("the token cannot go into a header"))?;
            value.set_sensitive(true);
        }
        Ok(())
    }

    fn strip(&self, request: &mut Request) {
        self.0.strip(request);
    }

    fn scrubber(&self) -> &Arc<Scrubber> {
        self.0.scrubber()
    }
}
