//! What an auth type does beyond filling the header and query templates, and the settings that it takes for that.

use http::Method;

use super::format::{AuthDecl, AuthType, ClientAuth, GrantType};
use crate::connector::Template;
use crate::connector::declaration::parse_url_within_hosts;
use crate::connector::url::UrlTemplate;
use crate::model::host::HostPattern;
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;
use crate::model::text::{is_valid_id, quote};

#[derive(Debug)]
pub enum AuthScheme {
    Templates,
    Basic { username: Template, password: Template },
    Oauth2(Oauth2),
    GithubApp(GithubApp),
    AwsSigv4(AwsSigv4),
}

#[derive(Debug)]
pub struct Oauth2 {
    /// Private, so that only a declaration can give a permit its URL.
    endpoint: Request,
    pub public_only: bool,
    pub grant: GrantType,
    pub scopes: Vec<String>,
    pub client_auth: ClientAuth,
    pub audience: String,
    pub resource: Option<String>,
}

#[derive(Debug)]
pub struct GithubApp {
    api: Request,
    pub public_only: bool,
    pub repo_argument: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AwsSigv4 {
    pub service: String,
    pub region: String,
}

impl Oauth2 {
    /// An empty POST to `token_url`.
    pub fn endpoint(&self) -> &Request {
        &self.endpoint
    }
}

impl GithubApp {
    /// An empty POST to `api_url`.
    pub fn api(&self) -> &Request {
        &self.api
    }
}

impl AuthScheme {
    /// The result is valid only if nothing was added to `problems`.
    pub(super) fn build(
        declared: &AuthDecl,
        hosts: &[HostPattern],
        template: impl Fn(&str, KeyPath, &mut Problems) -> Template,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Self {
        check_scheme_keys(declared, at, problems);
        let scheme = match declared.kind {
            AuthType::None | AuthType::Bearer | AuthType::Header | AuthType::Query => None,
            AuthType::Basic => Some(Self::Basic {
                username: template(declared.username.as_deref().unwrap_or("{username}"), at.name("username"), problems),
                password: template(declared.password.as_deref().unwrap_or("{password}"), at.name("password"), problems),
            }),
            AuthType::Oauth2 => Oauth2::build(declared, hosts, at, problems).map(Self::Oauth2),
            AuthType::GithubApp => GithubApp::build(declared, hosts, at, problems).map(Self::GithubApp),
            AuthType::AwsSigv4 => Some(Self::AwsSigv4(AwsSigv4 {
                service: signing_name(&declared.service, "service", "s3", at, problems),
                region: signing_name(&declared.region, "region", "us-east-1", at, problems),
            })),
        };
        scheme.unwrap_or(Self::Templates)
    }
}

impl Oauth2 {
    fn build(declared: &AuthDecl, hosts: &[HostPattern], at: &KeyPath, problems: &mut Problems) -> Option<Self> {
        let grant = declared.grant.unwrap_or_default();
        if declared.audience.is_some() && grant != GrantType::JwtBearer {
            problems.add(at.name("audience"), "only `grant: jwt_bearer` takes `audience`", "Remove it.");
        }
        let Some(url) = &declared.token_url else {
            problems.add(at.name("token_url"), "`oauth2` needs `token_url`", "Add the provider's token endpoint.");
            return None;
        };
        Some(Self {
            endpoint: mint_request(url, hosts, at.name("token_url"), problems)?,
            public_only: false,
            grant,
            scopes: declared.scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(String::from).collect(),
            client_auth: declared.client_auth.unwrap_or_default(),
            audience: declared.audience.as_ref().unwrap_or(url).trim().into(),
            resource: declared.resource.clone(),
        })
    }
}

impl GithubApp {
    fn build(declared: &AuthDecl, hosts: &[HostPattern], at: &KeyPath, problems: &mut Problems) -> Option<Self> {
        let repo_argument = declared.repo_argument.as_deref().unwrap_or("repo").trim().into();
        let url = declared.api_url.as_deref().unwrap_or("https://api.github.com");
        Some(Self { api: mint_request(url, hosts, at.name("api_url"), problems)?, public_only: false, repo_argument })
    }
}

impl AwsSigv4 {
    pub const HEADERS: [&str; 5] =
        ["authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256", "x-amz-region-set"];

    /// The query parameters of a presigned URL, in Signature Versions 4 and 2.
    const PARAMETERS: [&str; 11] = [
        "x-amz-algorithm",
        "x-amz-credential",
        "x-amz-date",
        "x-amz-expires",
        "x-amz-signedheaders",
        "x-amz-signature",
        "x-amz-security-token",
        "x-amz-content-sha256",
        "x-amz-region-set",
        "awsaccesskeyid",
        "signature",
    ];

    pub fn owns_header(name: &str) -> bool {
        Self::HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn owns_parameter(name: &str) -> bool {
        Self::PARAMETERS.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

fn check_scheme_keys(declared: &AuthDecl, at: &KeyPath, problems: &mut Problems) {
    let mut only_for = |kind, name: &str, keys: &[(&str, bool)]| {
        for (key, _) in keys.iter().filter(|(_, given)| *given && declared.kind != kind) {
            let hint = format!("Remove it, or write `type: {name}`.");
            problems.add(at.name(key), format!("only `{name}` takes `{key}`"), hint);
        }
    };
    let AuthDecl { username, password, api_url, repo_argument, service, region, .. } = declared;
    only_for(AuthType::Basic, "basic", &[("username", username.is_some()), ("password", password.is_some())]);
    let oauth2 = [
        ("token_url", declared.token_url.is_some()),
        ("grant", declared.grant.is_some()),
        ("scopes", !declared.scopes.is_empty()),
        ("client_auth", declared.client_auth.is_some()),
        ("audience", declared.audience.is_some()),
        ("resource", declared.resource.is_some()),
    ];
    only_for(AuthType::Oauth2, "oauth2", &oauth2);
    let github_app = [("api_url", api_url.is_some()), ("repo_argument", repo_argument.is_some())];
    only_for(AuthType::GithubApp, "github_app", &github_app);
    only_for(AuthType::AwsSigv4, "aws_sigv4", &[("service", service.is_some()), ("region", region.is_some())]);
}

/// Like [`token_request`], but the URL may also be on one of `hosts` that holds a field.
fn mint_request(url: &str, hosts: &[HostPattern], at: KeyPath, problems: &mut Problems) -> Option<Request> {
    let request = UrlTemplate::parse(url).ok().and_then(|parsed| parsed.into_request(Method::POST));
    match request.filter(|request| request.origin.field().is_some()) {
        Some(request) => parse_url_within_hosts(url, hosts, at, problems).map(|_| request),
        None => token_request(url, at, problems),
    }
}

/// Builds an empty POST to a token endpoint. Its host need not be in `hosts`, because that would open it to guests.
pub(super) fn token_request(url: &str, at: KeyPath, problems: &mut Problems) -> Option<Request> {
    const HINT: &str = "Write a whole, constant URL that starts with `https://`.";
    if url.contains(['{', '}']) {
        problems.add(at, "this URL takes no placeholder", HINT);
        return None;
    }
    UrlTemplate::parse(url).map_err(|(message, _)| problems.add(at, message, HINT)).ok()?.into_request(Method::POST)
}

fn signing_name(declared: &Option<String>, key: &str, example: &str, at: &KeyPath, problems: &mut Problems) -> String {
    let name = declared.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
    if !is_valid_id(&name, ".") {
        let message = match declared {
            Some(text) => format!("{} is not the name of a {key}", quote(text)),
            None => format!("`aws_sigv4` needs `{key}`"),
        };
        problems.add(at.name(key), message, format!("Write it as in `{key}: {example}`."));
    }
    name
}
