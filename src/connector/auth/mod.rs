//! Auth schemes: which fields a credential has, and the headers and query parameters that they go into.

mod consent;
mod fields;
mod format;
mod scheme;
mod scopes;

use http::HeaderName;
use http::header::AUTHORIZATION;

pub use self::consent::FIRST_TOKEN;
pub use self::fields::ACCESS_TOKEN;
pub(super) use self::format::Field;
pub use self::format::{AuthDecl, ClientAuth, ConsentDecl, FieldType, GrantType};
use self::format::{AuthType, VerifyDecl};
pub use self::scheme::{AuthScheme, AwsSigv4, GithubApp, Oauth2};
use super::Template;
use super::declaration::{constant_header, parse_url_within_hosts};
use crate::model::host::HostPattern;
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;
use crate::model::text::{quote, suggest};

#[derive(Debug)]
pub struct Auth {
    /// The declaration, with its default fields filled in.
    pub declared: AuthDecl,
    pub scheme: AuthScheme,
    pub headers: Vec<(HeaderName, Template)>,
    pub query: Vec<(String, Template)>,
    pub verify: Option<VerifyRequest>,
}

#[derive(Clone, Debug)]
pub struct VerifyRequest {
    /// Private, so that only a declaration can give a permit its URL.
    pub(super) request: Request,
    /// The statuses that mean a bad credential.
    pub refused_statuses: Vec<u16>,
    /// JSON Pointers to the values in the response that name the account.
    pub account_pointers: Vec<String>,
    pub public_only: bool,
}

impl VerifyRequest {
    pub fn request(&self) -> &Request {
        &self.request
    }
}

impl Auth {
    /// `hosts` are those that the credential may go to.
    pub fn build(declared: &AuthDecl, hosts: &[HostPattern], at: &KeyPath, problems: &mut Problems) -> Self {
        let mut declared = declared.clone();
        if declared.fields.is_empty() {
            declared.fields = fields::defaults(&declared);
        }
        fields::check(&declared, at, problems);
        consent::check(&declared, at, problems);

        let mints = matches!(declared.kind, AuthType::Oauth2 | AuthType::GithubApp);
        let slots: Vec<&str> =
            declared.fields.iter().map(|field| field.key.as_str()).chain(mints.then_some(ACCESS_TOKEN)).collect();
        let template = |text: &str, at: KeyPath, problems: &mut Problems| parse_template(text, &slots, at, problems);
        let mut headers = Vec::new();
        for (name, text) in &declared.headers {
            let at = at.name("headers").name(name);
            let header = constant_header(name, &text.0, &at, problems);
            headers.extend(header.map(|(name, _)| (name, template(&text.0, at, problems))));
        }
        let query: Vec<_> = declared
            .query
            .iter()
            .map(|(name, text)| (name.clone(), template(&text.0, at.name("query").name(name), problems)))
            .collect();
        let fills_header = headers.iter().any(|(_, template)| template.placeholders().next().is_some());
        let fills_query = query.iter().any(|(_, template)| template.placeholders().next().is_some());

        let sets_authorization = headers.iter().any(|(name, _)| name == AUTHORIZATION);
        let places_token = (headers.iter().map(|(_, template)| template))
            .chain(query.iter().map(|(_, template)| template))
            .any(|template| template.placeholders().any(|slot| slot == ACCESS_TOKEN));

        match declared.kind {
            AuthType::Bearer if !fills_header && !sets_authorization => {
                let secret = declared.fields.iter().find(|field| field.kind == FieldType::Secret);
                let text = format!("Bearer {{{}}}", secret.map_or("token", |field| &field.key));
                headers.push((AUTHORIZATION, template(&text, at.name("fields"), problems)));
            }
            AuthType::Bearer | AuthType::Header if !fills_header => problems.add(
                at.name("headers"),
                "no header template names a field, so the credential would never be sent",
                "Put a field in a header, such as `headers: {X-Api-Key: \"{token}\"}`.",
            ),
            AuthType::Query if !fills_query => problems.add(
                at.name("query"),
                "no query template names a field, so the credential would never be sent",
                "Put a field in the query, such as `query: {api_key: \"{token}\"}`.",
            ),
            _ if mints && !places_token && !sets_authorization => {
                headers.push((AUTHORIZATION, template(&format!("Bearer {{{ACCESS_TOKEN}}}"), at.clone(), problems)));
            }
            _ if mints && !places_token => problems.add(
                at.name("headers"),
                "no template names `{access_token}`, so the minted token would never be sent",
                "Remove the `Authorization` header, or put `{access_token}` in it.",
            ),
            AuthType::AwsSigv4 => {
                for name in declared.headers.keys().filter(|name| AwsSigv4::owns_header(name)) {
                    problems.add(at.name("headers").name(name), "the signature goes in this header", "Remove it.");
                }
            }
            _ => {}
        }
        let scheme = AuthScheme::build(&declared, hosts, template, at, problems);
        let verify = declared
            .verify
            .as_ref()
            .and_then(|verify| VerifyRequest::build(verify, hosts, &at.name("verify"), problems));
        Self { declared, scheme, headers, query, verify }
    }

    /// Keeps the requests that check this credential, or mint its token, from private addresses.
    pub fn restrict_to_public_addresses(&mut self) {
        self.verify.iter_mut().for_each(|verify| verify.public_only = true);
        match &mut self.scheme {
            AuthScheme::Oauth2(client) => client.public_only = true,
            AuthScheme::GithubApp(app) => app.public_only = true,
            AuthScheme::Templates | AuthScheme::Basic { .. } | AuthScheme::AwsSigv4(_) => {}
        }
    }

    pub fn fields(&self) -> &[Field] {
        &self.declared.fields
    }

    pub fn consent(&self) -> Option<&ConsentDecl> {
        self.declared.consent.as_ref()
    }

    /// Whether there is any account to connect, even if calls can do without.
    pub fn takes_account(&self) -> bool {
        !self.fields().is_empty() || self.consent().is_some()
    }

    pub fn needs_credential(&self) -> bool {
        self.fields().iter().any(|field| field.required)
    }

    /// Whether the credential goes into the header called `name`.
    pub fn fills_header(&self, name: &HeaderName) -> bool {
        let by_scheme = match self.scheme {
            AuthScheme::Templates => false,
            AuthScheme::AwsSigv4(_) => AwsSigv4::owns_header(name.as_str()),
            AuthScheme::Basic { .. } | AuthScheme::Oauth2(_) | AuthScheme::GithubApp(_) => name == AUTHORIZATION,
        };
        by_scheme || self.headers.iter().any(|(own, template)| own == name && template.placeholders().next().is_some())
    }

    pub fn fills_query(&self, name: &str) -> bool {
        matches!(self.scheme, AuthScheme::AwsSigv4(_)) && AwsSigv4::owns_parameter(name)
            || self.query.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }
}

impl VerifyRequest {
    fn build(declared: &VerifyDecl, hosts: &[HostPattern], at: &KeyPath, problems: &mut Problems) -> Option<Self> {
        let url = parse_url_within_hosts(&declared.url, hosts, at.name("url"), problems)?;
        let Some(request) = url.into_request(declared.method.0.clone()) else {
            problems.add(
                at.name("url"),
                "a `verify` URL has no arguments to fill a placeholder",
                "Write a constant URL.",
            );
            return None;
        };
        if declared.account.iter().any(|pointer| !pointer.starts_with('/')) {
            problems.add(at.name("account"), "a JSON Pointer starts with `/`", "Write one such as `/username`.");
        }
        Some(Self {
            request,
            account_pointers: declared.account.clone(),
            refused_statuses: declared.refused.clone().unwrap_or(vec![401, 403]),
            public_only: false,
        })
    }
}

fn parse_template(text: &str, slots: &[&str], at: KeyPath, problems: &mut Problems) -> Template {
    let template = Template::parse(text).unwrap_or_else(|message| {
        problems.add(at.clone(), message, "Write a field as `{key}`.");
        Template(vec![])
    });
    for slot in template.placeholders().filter(|slot| !slots.contains(slot)) {
        let hint = suggest(slot, slots.iter().copied());
        problems.add(at.clone(), format!("{} names no field in `auth.fields`", quote(&format!("{{{slot}}}"))), hint);
    }
    template
}
