//! Converts security schemes into `auth`. A connector has one way to authenticate, so one requirement is chosen.

use std::cmp::Reverse;

use http::HeaderName;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::description::ApiDescription;
use super::note::ImportNote;
use super::oauth::Flows;
use super::operation::Operation;
use super::parameters::Parameter;
use super::servers::Servers;
use super::{aws, names, sanitize};
use crate::connector::{Auth, AuthDecl, AwsSigv4};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::quote;

const MAX_COMBINED_SCHEMES: usize = 8;

pub(super) struct Security<'a> {
    pub declared: Value,
    /// The names of the schemes that `declared` satisfies, with a key or by its `consent`.
    chosen: Vec<&'a str>,
    schemes: IndexMap<&'a str, Result<SecurityScheme<'a>, String>>,
}

#[derive(Clone)]
enum SecurityScheme<'a> {
    Bearer,
    /// An API key in `Authorization`, after this prefix.
    Authorization(&'static str),
    Header(&'a str),
    Aws {
        service: String,
        region: String,
    },
    Oauth2(Flows),
    /// A token from an OAuth flow that the gateway cannot run. It is likely to expire.
    OauthToken,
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
        let read = |scheme| SecurityScheme::parse(description.resolve(scheme)?, description, servers);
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
            let schemes = security.distinct_schemes(&names)?;
            let rank = (Reverse(count), schemes.len(), schemes.iter().map(|(_, scheme)| scheme.rank()).max());
            Some((rank, build_auth(&schemes)?, names))
        });
        let mut usable = Vec::from_iter(usable);
        usable.sort_by_key(|(rank, ..)| *rank);
        match usable.first() {
            Some(((_, combined, _), declared, names)) => {
                (security.declared, security.chosen) = (declared.clone(), names.clone());
                // People can sign in where the API takes OAuth in place of the one key.
                let mut signing_in = usable.iter().filter(|((served, own, _), auth, _)| {
                    served.0 > 0 && *own == 1 && *combined == 1 && auth["consent"].is_object()
                });
                if let Some((_, auth, names)) = signing_in.next().filter(|_| declared["consent"].is_null()) {
                    security.declared["consent"] = auth["consent"].clone();
                    security.chosen.extend(names);
                }
            }
            None => {
                let text = "the description has no usable security scheme, so `auth` is an optional bearer token";
                notes.insert(ImportNote::Remark(text.into()));
            }
        }
        notes.extend(security.notes());
        security
    }

    /// The schemes of one requirement. Some descriptions require each OAuth flow as a scheme, but one token does.
    fn distinct_schemes(&self, names: &[&'a str]) -> Option<Vec<(&'a str, SecurityScheme<'a>)>> {
        let names = Some(names).filter(|names| (1..=MAX_COMBINED_SCHEMES).contains(&names.len()))?;
        let schemes = names.iter().map(|name| Some((*name, self.schemes.get(name)?.clone().ok()?)));
        let (flows, mut others): (Vec<_>, Vec<_>) = (schemes.collect::<Option<Vec<_>>>()?.into_iter())
            .partition(|(_, scheme)| matches!(scheme, SecurityScheme::Oauth2(_) | SecurityScheme::OauthToken));
        others.extend(flows.into_iter().min_by_key(|(_, scheme)| scheme.rank()));
        Some(others)
    }

    /// Whether the chosen schemes are enough for `operation`.
    pub fn satisfies(&self, description: &ApiDescription<'a>, operation: &Operation<'a>) -> bool {
        let met = |requirement| description.entries(requirement).all(|(name, _)| self.chosen.contains(&name));
        let requirements = requirements(description, operation);
        requirements.is_empty() || requirements.iter().any(met)
    }

    /// The sets of scopes of which any one is enough for `operation`.
    pub fn scope_alternatives(
        &self,
        description: &ApiDescription<'a>,
        operation: &Operation<'a>,
    ) -> Vec<IndexSet<&'a str>> {
        let scopes_of = |requirement: &'a Value| -> IndexSet<&'a str> {
            let listed = self.chosen.iter().flat_map(|name| description.items(&requirement[name]));
            listed
                .filter_map(Value::as_str)
                .filter(|scope| description.spend_on_text(scope) && *scope != "none")
                .collect()
        };
        // An alternative with no scopes is usually for another scheme, or for anonymous calls.
        requirements(description, operation).iter().map(scopes_of).filter(|scopes| !scopes.is_empty()).collect()
    }

    /// Whether any scheme, chosen or not, puts a credential in this parameter, or it stands in for the chosen one.
    pub fn is_credential_parameter(&self, description: &ApiDescription<'a>, parameter: &Parameter<'a>) -> bool {
        const NAMES: &str = "token key x_token oauth_token api_token auth_key";
        const PHRASES: [&str; 6] =
            ["authentication token", "auth token", "oauth 2.0 token", "access token", "api token", "api key"];
        let &Parameter { place, name, declared } = parameter;
        description.spend(self.schemes.len() / 8);
        let is_declared = self.schemes.values().flatten().any(|scheme| match (scheme, place) {
            (SecurityScheme::Header(own), "header")
            | (SecurityScheme::Query(own), "query")
            | (SecurityScheme::Cookie(own), "cookie") => own.eq_ignore_ascii_case(name),
            (SecurityScheme::Aws { .. }, _) => AwsSigv4::owns_header(name) || AwsSigv4::owns_parameter(name),
            _ => false,
        });
        let is_described_as_one = || match sanitize::text(&declared["description"]) {
            Some(about) => {
                let about = about.to_lowercase();
                PHRASES.iter().any(|phrase| about.trim_start_matches("your ").starts_with(phrase))
            }
            None => name == "token" && declared["required"] == true,
        };
        is_declared || !self.chosen.is_empty() && names::is_in(NAMES, &names::snake_case(name)) && is_described_as_one()
    }

    /// In a body, a token is more often what the operation acts on, so only the plainest wording counts.
    pub fn is_credential_field(&self, name: &str, about: &Value) -> bool {
        let says_so = |about: String| about.to_lowercase().starts_with("authentication token");
        !self.chosen.is_empty() && name == "token" && sanitize::text(about).is_some_and(says_so)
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
                Ok(SecurityScheme::Oauth2(Flows { token_url, consent, .. })) => {
                    let signing_in = consent.iter().filter_map(|consent| consent["token_url"].as_str());
                    let urls: IndexSet<&str> = [token_url.as_str()].into_iter().chain(signing_in).collect();
                    let urls = Vec::from_iter(urls).join(" and ");
                    ImportNote::Remark(format!("the OAuth client's secrets will be sent to {urls}"))
                }
                Ok(SecurityScheme::Aws { service, region }) => ImportNote::Remark(format!(
                    "requests are signed for the service `{service}` in `{region}`; correct `auth` if AWS wants others"
                )),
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
    fn parse(scheme: &'a Value, description: &ApiDescription<'a>, servers: &Servers) -> Result<Self, String> {
        if let Some(signature) = aws::signature(scheme, description, servers) {
            return signature.map(|(service, region)| Self::Aws { service, region });
        }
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
            ("oauth2", ..) => Flows::parse(scheme, servers).map_or(Self::OauthToken, Self::Oauth2),
            (other, ..) => return Err(format!("the type {} is not supported", quote(other))),
        })
    }

    /// Breaks ties between schemes that cover equally many operations. The lowest rank wins.
    fn rank(&self) -> u8 {
        match self {
            Self::Bearer => 0,
            Self::Authorization(_) => 1,
            Self::Header(_) => 2,
            Self::Aws { .. } => 3,
            Self::Oauth2(_) => 4,
            Self::OauthToken => 5,
            Self::Basic => 6,
            Self::Query(_) => 7,
            Self::Cookie(_) => 8,
        }
    }
}

/// Builds the `auth` that satisfies all of `schemes` at once, if there is one.
fn build_auth(schemes: &[(&str, SecurityScheme<'_>)]) -> Option<Value> {
    let (mut auth, mut fields) = (json!({"type": "query"}), Vec::new());
    let secret = |key: &str| json!({"key": key});
    let text = |key: &str| json!({"key": key, "type": "text"});
    let mut in_authorization = 0;
    for (name, scheme) in schemes {
        let key = if schemes.len() == 1 { "token".into() } else { names::snake_case(name) };
        let mut header = |name: &str, prefix: &str| {
            auth["headers"][name] = format!("{prefix}{{{key}}}").into();
            if auth["type"] == "query" {
                auth["type"] = "header".into();
            }
        };
        match scheme {
            SecurityScheme::Bearer | SecurityScheme::OauthToken if schemes.len() == 1 => auth["type"] = "bearer".into(),
            SecurityScheme::Bearer | SecurityScheme::OauthToken => header("Authorization", "Bearer "),
            SecurityScheme::Authorization(prefix) => header("Authorization", prefix),
            SecurityScheme::Header(name) => header(name, ""),
            SecurityScheme::Cookie(name) => header("Cookie", &format!("{name}=")),
            SecurityScheme::Query(name) => auth["query"][name] = format!("{{{key}}}").into(),
            SecurityScheme::Basic => auth["type"] = "basic".into(),
            SecurityScheme::Aws { service, region } => {
                (auth["type"], auth["service"], auth["region"]) = (json!("aws_sigv4"), json!(service), json!(region));
            }
            SecurityScheme::Oauth2(Flows { grant, token_url, consent }) => {
                (auth["type"], auth["grant"], auth["token_url"]) = (json!("oauth2"), json!(grant), json!(token_url));
                // An account that signs in has a token and no other key.
                if let Some(consent) = consent.as_ref().filter(|_| schemes.len() == 1) {
                    auth["consent"] = consent.clone();
                }
            }
        }
        fields.extend(match scheme {
            SecurityScheme::Basic => vec![text("username"), secret("password")],
            SecurityScheme::Aws { .. } => {
                vec![
                    text("access_key_id"),
                    secret("secret_access_key"),
                    json!({"key": "session_token", "required": false}),
                ]
            }
            SecurityScheme::Oauth2(Flows { grant: "refresh_token", .. }) => {
                vec![text("client_id"), secret("client_secret"), secret("refresh_token")]
            }
            SecurityScheme::Oauth2(_) => vec![text("client_id"), secret("client_secret")],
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
    let cookies = schemes.iter().filter(|(_, scheme)| matches!(scheme, SecurityScheme::Cookie(_))).count();
    let mut problems = Problems::default();
    Auth::build(&serde_json::from_value::<AuthDecl>(auth.clone()).ok()?, &[], &KeyPath::default(), &mut problems);
    (problems.0.is_empty() && in_authorization <= 1 && cookies <= 1).then_some(auth)
}
