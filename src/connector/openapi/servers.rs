//! Chooses the base URL of each operation, from the description's servers or from `--server`.

use serde_json::Value;
use url::Url;

use super::description::ApiDescription;
use super::operation::Operation;
use crate::connector::Template;
use crate::model::host::Origin;
use crate::model::json::scalar_text;
use crate::model::text::quote;

const MAX_URL_BYTES: usize = 2000;

/// The part of a URL that comes before an operation's path.
#[derive(Clone)]
pub(super) struct BaseUrl {
    pub origin: Origin,
    /// It has no trailing `/`.
    pub path: String,
}

pub(super) struct Servers {
    default_base: Result<BaseUrl, String>,
    /// Whether `--server` was given. If so, the credential must go to no other server.
    is_overridden: bool,
    /// What `default_base` is without `--server`.
    declared_base: Option<BaseUrl>,
}

impl Servers {
    pub fn new(
        description: &ApiDescription<'_>,
        given: Option<&str>,
        operations: &[Operation<'_>],
    ) -> Result<Self, String> {
        let root = description.root;
        let declared =
            if description.is_swagger { swagger_base(root) } else { pick_server(description, &root["servers"], None) };
        let default_value =
            match given.map(|url| BaseUrl::parse(url.trim()).map_err(|why| format!("`--server`: {why}"))) {
                Some(given) => Ok(given?.or_path(&declared_base_path(description))),
                None => declared.clone(),
            };
        match default_value {
            Err(why)
                if operations.iter().all(|operation| operation_servers(operation).is_none())
                    && !operations.is_empty() =>
            {
                Err(format!("{why}. Name the server, as in `--server https://api.example`."))
            }
            default_base => Ok(Self { default_base, is_overridden: given.is_some(), declared_base: declared.ok() }),
        }
    }

    pub fn default_host(&self) -> Option<&str> {
        Some(&self.default_base.as_ref().ok()?.origin.host)
    }

    pub fn declared_host(&self) -> Option<&str> {
        Some(&self.declared_base.as_ref()?.origin.host)
    }

    pub fn base(&self, description: &ApiDescription<'_>, operation: &Operation<'_>) -> Result<BaseUrl, String> {
        let Some(own) = operation_servers(operation) else { return self.default_base.clone() };
        let base = pick_server(description, own, self.default_base.as_ref().ok());
        match &self.default_base {
            Ok(given) if self.is_overridden => {
                Ok(base.ok().filter(|base| base.origin == given.origin).unwrap_or_else(|| given.clone()))
            }
            _ => base,
        }
    }

    /// Whether `--server` overrides a server that the operation itself declares.
    pub fn overrides_operation_server(&self, operation: &Operation<'_>) -> bool {
        self.is_overridden
            && operation_servers(operation).is_some_and(|own| own[0]["url"].as_str().is_some_and(has_host))
    }

    /// Resolves a URL that may be relative to the default server.
    pub fn resolve_url(&self, url: &str) -> Option<String> {
        let base =
            self.default_base.as_ref().ok().and_then(|base| Url::parse(&format!("{}{}/", base.origin, base.path)).ok());
        let url =
            Url::options().base_url(base.as_ref()).parse(Some(url).filter(|url| url.len() <= MAX_URL_BYTES)?).ok()?;
        Origin::of(&url).is_ok().then(|| url.into())
    }
}

impl BaseUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let invalid = |why: &str| format!("the server {} {why}", quote(text));
        let url = Url::parse(text).ok().filter(Url::has_host).ok_or_else(|| invalid("is not an absolute URL"))?;
        if text.contains(['{', '}', '?', '#']) || text.len() > MAX_URL_BYTES {
            return Err(invalid("has a placeholder, query or fragment, or is too long"));
        }
        Ok(Self { origin: Origin::of(&url)?, path: url.path().trim_end_matches('/').into() })
    }

    fn or_path(self, path: &str) -> Self {
        match self.path.as_str() {
            "" => Self::parse(&format!("{}/{}", self.origin, path.trim_start_matches(['.', '/']))).unwrap_or(self),
            _ => self,
        }
    }
}

fn operation_servers<'a>(operation: &Operation<'a>) -> Option<&'a Value> {
    [&operation.object["servers"], &operation.path_item["servers"]].into_iter().find(|servers| servers.get(0).is_some())
}

fn declared_base_path(description: &ApiDescription<'_>) -> String {
    let root = description.root;
    let of_server = || match expand_variables(&root["servers"][0]).ok()? {
        url if has_host(&url) => Some(pick_server(description, &root["servers"], None).ok()?.path),
        relative => Some(relative),
    };
    root["basePath"].as_str().map(String::from).or_else(of_server).unwrap_or_default()
}

fn swagger_base(root: &Value) -> Result<BaseUrl, String> {
    let host = root["host"].as_str().ok_or("the description names no host")?;
    let offers = |scheme: &str| root["schemes"].as_array().is_some_and(|all| all.iter().any(|one| one == scheme));
    let scheme = if offers("http") && !offers("https") { "http" } else { "https" };
    let path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
    BaseUrl::parse(&format!("{scheme}://{}/{path}", host.trim_end_matches('/')))
}

/// Returns the first server that can be used, or a later one that adds TLS to the same host.
fn pick_server<'a>(
    description: &ApiDescription<'a>,
    servers: &'a Value,
    outer: Option<&BaseUrl>,
) -> Result<BaseUrl, String> {
    let base = |server| {
        let url = expand_variables(server)?;
        description.spend_on_text(&url);
        match outer {
            _ if url.starts_with("//") => BaseUrl::parse(&format!("https:{url}")),
            Some(outer) if url.starts_with('/') => BaseUrl::parse(&format!("{}{url}", outer.origin)),
            _ => BaseUrl::parse(&url),
        }
    };
    let bases: Vec<_> = description.items(servers).iter().take_while(|_| description.spend(1)).map(base).collect();
    let Some(first) = bases.iter().flatten().next() else {
        return bases.into_iter().next().unwrap_or(Err("the description names no server".into()));
    };
    let secure = bases.iter().flatten().find(|base| base.origin.tls && base.origin.host == first.origin.host);
    Ok(secure.unwrap_or(first).clone())
}

/// Returns a server's URL, with each variable replaced by its default.
fn expand_variables(server: &Value) -> Result<String, String> {
    let url =
        server["url"].as_str().filter(|url| url.len() <= MAX_URL_BYTES).ok_or("a server has no usable URL")?.trim();
    let value_of = |name: &str| {
        let variable = &server["variables"][name];
        scalar_text(&variable["default"])
            .or(scalar_text(&variable["enum"][0]))
            .filter(|text| text.len() <= MAX_URL_BYTES)
    };
    Template::parse(url)?
        .fill(value_of)
        .ok_or_else(|| format!("a variable of the server {} has no default", quote(url)))
}

fn has_host(url: &str) -> bool {
    url.contains("//")
}
