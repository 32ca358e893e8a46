//! Converts security schemes into `auth`. A connector has one way to authenticate, so one requirement is chosen.

use std::cmp::Reverse;

use http::HeaderName;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::description::ApiDescription;
use super::note::ImportNote;
use super::operation::Operation;
use super::servers::Servers;
use super::{names, sanitize};
use crate::connector::{Auth, AuthDecl};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::quote;

const MAX_COMBINED_SCHEMES: usize = 8;

pub(super) struct Security<'a> {
    pub declared: Value,
    /// The names of the schemes that `declared` satisfies.
    chosen: Vec<&'a str>,
    schemes: IndexMap<&'a str, Result<SecurityScheme<'a>, String>>,
}

#[derive(Clone)]
enum SecurityScheme<'a> {
    Bearer,
    /// An API key in `Authorization`, after this prefix.
    Authorization(&'static str),
    Header(&'a str),
    Oauth2 {
        grant: &'static str,
        token_url: String,
    },
    Basic,
    Query(&'a str),
    Cookie(&'a str),
}

impl<'a> Security<'a> {
    pub fn choose(
        description: &ApiDescription<'a>,
        operations: &[Operation<'a>],
        servers: &Servers,
        notes: &mut IndexSet<ImportNote>,
    ) -> Self {
        let root = description.root;
        let defined = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
        let read = |scheme| SecurityScheme::parse(description.resolve(scheme)?, servers);
        let schemes = description.entries(defined).map(|(name, scheme)| (name, read(scheme))).collect();
        // Default to an optional bearer token: many descriptions, GitHub's among them, do not declare theirs.
        let declared = json!({"type": "bearer", "fields": [{"key": "token", "required": false}]});
        let mut security = Self { declared, chosen: Vec::new(), schemes };

        let mut served: IndexMap<Vec<&str>, usize> = security.schemes.keys().map(|name| (vec![*name], 0)).collect();
        for requirement in operations.iter().flat_map(|operation| requirements(description, operation)) {
            let mut names: Vec<&str> = description.entries(requirement).map(|(name, _)| name).collect();
            names.sort_unstable();
            *served.entry(names).or_default() += 1;
        }
        let usable = served.into_iter().filter_map(|(names, count)| {
            let schemes: Option<Vec<_>> = names.iter().map(|name| security.schemes.get(name)?.clone().ok()).collect();
            let schemes = schemes.filter(|schemes| (1..=MAX_COMBINED_SCHEMES).contains(&schemes.len()))?;
            let rank = (Reverse(count), schemes.len(), schemes.iter().map(SecurityScheme::rank).max());
            Some((rank, build_auth(&names, &schemes)?, names))
        });
        match usable.min_by_key(|(rank, ..)| *rank) {
            Some((_, declared, names)) => (security.declared, security.chosen) = (declared, names),
            None => {
                let text = "the description has no usable security scheme, so `auth` is an optional bearer token";
                notes.insert(ImportNote::Remark(text.into()));
            }
        }
        if security.declared["grant"] == "client_credentials" {
            let scopes: IndexSet<_> = operations.iter().flat_map(|one| security.scopes(description, one)).collect();
            security.declared["scopes"] = scopes.into_iter().collect();
        }
        notes.extend(security.notes());
        security
    }

    /// Whether the chosen schemes are enough for `operation`.
    pub fn satisfies(&self, description: &ApiDescription<'a>, operation: &Operation<'a>) -> bool {
        let met = |requirement| description.entries(requirement).all(|(name, _)| self.chosen.contains(&name));
        let requirements = requirements(description, operation);
        requirements.is_empty() || requirements.iter().any(met)
    }

    pub fn scopes(&self, description: &ApiDescription<'a>, operation: &Operation<'a>) -> Vec<&'a str> {
        let lists =
            requirements(description, operation).iter().flat_map(|one| self.chosen.iter().map(|name| &one[name]));
        let scopes = lists.map(|list| description.items(list)).find(|scopes| !scopes.is_empty()).unwrap_or_default();
        scopes.iter().filter_map(Value::as_str).filter(|scope| description.spend_on_text(scope)).collect()
    }

    /// Whether any scheme, chosen or not, puts a credential in this parameter.
    pub fn is_credential_parameter(&self, description: &ApiDescription<'a>, place: &str, name: &str) -> bool {
        description.spend(self.schemes.len() / 8);
        self.schemes.values().flatten().any(|scheme| match (scheme, place) {
            (SecurityScheme::Header(own), "header")
            | (SecurityScheme::Query(own), "query")
            | (SecurityScheme::Cookie(own), "cookie") => own.eq_ignore_ascii_case(name),
            _ => false,
        })
    }

    fn notes(&self) -> impl Iterator<Item = ImportNote> {
        self.schemes.iter().filter_map(|(name, scheme)| {
            let left_out = |why: &str| ImportNote::left_out(format!("the security scheme {}", quote(name)), why);
            Some(match scheme {
                Err(why) => left_out(why),
                Ok(_) if !self.chosen.contains(name) => left_out("a connector has one way to authenticate"),
                Ok(SecurityScheme::Authorization(prefix)) => ImportNote::Remark(format!(
                    "{} is sent as `Authorization: {prefix}KEY`; correct `auth` if the API wants another prefix",
                    quote(name)
                )),
                Ok(SecurityScheme::Oauth2 { token_url, .. }) => {
                    ImportNote::Remark(format!("the OAuth client's secrets will be sent to {token_url}"))
                }
                Ok(_) => return None,
            })
        })
    }
}

/// Returns the operation's security requirements. Satisfying any one of them is enough.
fn requirements<'a>(description: &ApiDescription<'a>, operation: &Operation<'a>) -> &'a [Value] {
    description.items(operation.object.get("security").unwrap_or(&description.root["security"]))
}

impl<'a> SecurityScheme<'a> {
    fn parse(scheme: &'a Value, servers: &Servers) -> Result<Self, String> {
        let word = |key: &str| sanitize::text(&scheme[key]).unwrap_or_default().to_lowercase();
        let name = scheme["name"].as_str().unwrap_or_default();
        let is_token = HeaderName::try_from(name).is_ok();
        Ok(match (word("type").as_str(), word("scheme").as_str(), word("in").as_str()) {
            ("http", "bearer", _) | ("openidconnect", ..) => Self::Bearer,
            ("http", "basic", _) | ("basic", ..) => Self::Basic,
            ("http", other, _) => return Err(format!("HTTP {} authentication is not supported", quote(other))),
            ("apikey", _, "header") if name.eq_ignore_ascii_case("authorization") => {
                // Swagger has no field for the prefix, so authors put it in the scheme's description.
                let about = word("description").replace(['`', '\''], "\"");
                let names_token = ["\"token\"", "\"token ", "token <", "token {"].iter().any(|it| about.contains(it));
                let other = if names_token { "token " } else { "" };
                Self::Authorization(if about.contains("bearer") { "Bearer " } else { other })
            }
            ("apikey", _, "header") if is_token => Self::Header(name),
            ("apikey", _, "cookie") if is_token => Self::Cookie(name),
            ("apikey", _, "query") if !name.is_empty() => Self::Query(name),
            ("apikey", ..) => return Err("its `in` or `name` is not valid".into()),
            ("oauth2", ..) => Self::oauth2(scheme, servers).unwrap_or(Self::Bearer),
            (other, ..) => return Err(format!("the type {} is not supported", quote(other))),
        })
    }

    /// Picks a flow in which the gateway can mint tokens without user interaction.
    fn oauth2(scheme: &Value, servers: &Servers) -> Option<Self> {
        let flows = [
            ("client_credentials", "clientCredentials", "application"),
            ("refresh_token", "authorizationCode", "accessCode"),
        ];
        flows.into_iter().find_map(|(grant, name, swagger_name)| {
            let flow = if scheme["flow"] == swagger_name { scheme } else { &scheme["flows"][name] };
            let url = flow["refreshUrl"].as_str().filter(|_| grant == "refresh_token").or(flow["tokenUrl"].as_str());
            Some(Self::Oauth2 { grant, token_url: servers.resolve_url(url.filter(|url| !url.contains('{'))?)? })
        })
    }

    /// Breaks ties between schemes that cover equally many operations. The lowest rank wins.
    fn rank(&self) -> u8 {
        match self {
            Self::Bearer => 0,
            Self::Authorization(_) => 1,
            Self::Header(_) => 2,
            Self::Oauth2 { .. } => 3,
            Self::Basic => 4,
            Self::Query(_) => 5,
            Self::Cookie(_) => 6,
        }
    }
}

/// Builds the `auth` that satisfies all of `schemes` at once, if there is one.
fn build_auth(names: &[&str], schemes: &[SecurityScheme<'_>]) -> Option<Value> {
    let (mut auth, mut fields) = (json!({"type": "query"}), Vec::new());
    let secret = |key: &str| json!({"key": key});
    let text = |key: &str| json!({"key": key, "type": "text"});
    let mut in_authorization = 0;
    for (name, scheme) in names.iter().zip(schemes) {
        let key = if schemes.len() == 1 { "token".into() } else { names::snake_case(name) };
        let mut header = |name: &str, prefix: &str| {
            auth["headers"][name] = format!("{prefix}{{{key}}}").into();
            if auth["type"] == "query" {
                auth["type"] = "header".into();
            }
        };
        match scheme {
            SecurityScheme::Bearer if schemes.len() == 1 => auth["type"] = "bearer".into(),
            SecurityScheme::Bearer => header("Authorization", "Bearer "),
            SecurityScheme::Authorization(prefix) => header("Authorization", prefix),
            SecurityScheme::Header(name) => header(name, ""),
            SecurityScheme::Cookie(name) => header("Cookie", &format!("{name}=")),
            SecurityScheme::Query(name) => auth["query"][name] = format!("{{{key}}}").into(),
            SecurityScheme::Basic => auth["type"] = "basic".into(),
            SecurityScheme::Oauth2 { grant, token_url } => {
                (auth["type"], auth["grant"], auth["token_url"]) = (json!("oauth2"), json!(grant), json!(token_url));
            }
        }
        fields.extend(match scheme {
            SecurityScheme::Basic => vec![text("username"), secret("password")],
            SecurityScheme::Oauth2 { grant: "refresh_token", .. } => {
                vec![text("client_id"), secret("client_secret"), secret("refresh_token")]
            }
            SecurityScheme::Oauth2 { .. } => vec![text("client_id"), secret("client_secret")],
            _ => vec![secret(&key)],
        });
        in_authorization += usize::from(!matches!(
            scheme,
            SecurityScheme::Header(_) | SecurityScheme::Query(_) | SecurityScheme::Cookie(_)
        ));
    }
    if schemes.len() > 1 {
        auth["fields"] = fields.into();
    }
    let cookies = schemes.iter().filter(|scheme| matches!(scheme, SecurityScheme::Cookie(_))).count();
    let mut problems = Problems::default();
    Auth::build(&serde_json::from_value::<AuthDecl>(auth.clone()).ok()?, &[], &KeyPath::default(), &mut problems);
    (problems.0.is_empty() && in_authorization <= 1 && cookies <= 1).then_some(auth)
}
