//! A credential's values, laid out for its scheme's slots.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};

use crate::connector::{Auth, FieldType, Query, Request, Scheme, Template};
use crate::egress::{Authenticator, Scrubber};
use crate::model::refusal::Refusal;
use crate::secret::Secret;

pub type Values = HashMap<String, Secret>;

pub struct Injection {
    headers: Vec<(HeaderName, HeaderValue)>,
    query: Vec<(String, Secret)>,
    scrubber: Arc<Scrubber>,
}

impl Injection {
    /// A slot whose template names an optional field that has no value is left empty.
    pub fn new(auth: &Auth, values: &Values) -> Result<Self> {
        let fill = |template: &Template| template.fill(|key| values.get(key).map(Secret::expose)).map(Secret::new);
        let secret_fields = auth.fields().iter().filter(|field| field.kind == FieldType::Secret);
        let mut secrets: Vec<Secret> = secret_fields.filter_map(|field| values.get(&field.key).cloned()).collect();
        let mut headers: Vec<_> =
            auth.headers.iter().filter_map(|(name, template)| Some((name.clone(), fill(template)?))).collect();
        let header = |(name, text): (HeaderName, Secret)| {
            let mut value = HeaderValue::from_str(text.expose())
                .map_err(|_| anyhow!("the value for `{name}` holds a line break or another control character"))?;
            value.set_sensitive(auth.fills_header(&name));
            Ok((name, value))
        };
        if let Scheme::Basic { username, password } = &auth.scheme {
            let part = |template| fill(template).unwrap_or_else(|| Secret::new(""));
            let pair = Secret::new(format!("{}:{}", part(username).expose(), part(password).expose()));
            headers.push((AUTHORIZATION, Secret::new(format!("Basic {}", BASE64.encode(pair.expose())))));
            secrets.push(pair);
        }
        Ok(Self {
            headers: headers.into_iter().map(header).collect::<Result<_>>()?,
            query: auth.query.iter().filter_map(|(name, template)| Some((name.clone(), fill(template)?))).collect(),
            scrubber: Arc::new(Scrubber::new(&secrets).context("cannot prepare to scrub the secret")?),
        })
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
        Ok(())
    }

    fn strip(&self, request: &mut Request) {
        self.query.iter().for_each(|(name, _)| request.query.remove(name));
    }

    fn scrubber(&self) -> &Arc<Scrubber> {
        &self.scrubber
    }
}

/// `request` as it would be sent under `auth`, with `***` for every field.
pub fn masked(auth: &Auth, request: &Request) -> Result<Request> {
    let values = auth.fields().iter().map(|field| (field.key.clone(), Secret::new("***"))).collect();
    let mut request = request.clone();
    Injection::new(auth, &values)?.apply(&mut request)?;
    request.query = Query::encoded(&request.query.as_str().replace("%2A%2A%2A", "***"));
    if matches!(auth.scheme, Scheme::Basic { .. }) {
        request.headers.insert(AUTHORIZATION, HeaderValue::from_static("Basic ***"));
    }
    Ok(request)
}
