//! Chooses the base URL of each operation, from the description's servers or from `--server`.

use serde_json::Value;
use url::Url;

use super::description::Description;
use super::operation::Operation;
use crate::connector::Template;
use crate::model::host::Origin;
use crate::model::json::scalar_text;
use crate::model::text::quote;

const LONGEST_URL: usize = 2000;

/// The part of a URL that comes before an operation's path.
#[derive(Clone)]
pub(super) struct Base {
    pub origin: Origin,
    /// It has no trailing `/`.
    pub path: String,
}

pub(super) struct Servers {
    usual: Result<Base, String>,
    /// Whether `--server` was given. If so, the credential must go to no other server.
    is_given: bool,
}

impl Servers {
    pub fn new(
        description: &Description<'_>,
        given: Option<&str>,
        operations: &[Operation<'_>],
    ) -> Result<Self, String> {
        let root = description.root;
        let usual = match given.map(|url| Base::parse(url.trim()).map_err(|why| format!("`--server`: {why}"))) {
            Some(given) => Ok(given?.or_path(&described_path(description))),
            None if description.is_swagger => swagger_base(root),
            None => best(description, &root["servers"], None),
        };
        match usual {
            Err(why)
                if operations.iter().all(|operation| own_servers(operation).is_none()) && !operations.is_empty() =>
            {
                Err(format!("{why}. Name the server, as in `--server https://api.example`."))
            }
            usual => Ok(Self { usual, is_given: given.is_some() }),
        }
    }

    pub fn base(&self, description: &Description<'_>, operation: &Operation<'_>) -> Result<Base, String> {
        let Some(own) = own_servers(operation) else { return self.usual.clone() };
        let base = best(description, own, self.usual.as_ref().ok());
        match &self.usual {
            Ok(given) if self.is_given => {
                Ok(base.ok().filter(|base| base.origin == given.origin).unwrap_or_else(|| given.clone()))
            }
            _ => base,
        }
    }

    /// Whether `--server` overrides a server that the operation itself declares.
    pub fn replaces_own(&self, operation: &Operation<'_>) -> bool {
        self.is_given && own_servers(operation).is_some_and(|own| own[0]["url"].as_str().is_some_and(has_host))
    }

    /// Resolves a URL that may be relative to the default server.
    pub fn absolute(&self, url: &str) -> Option<String> {
        let base = self.usual.as_ref().ok().and_then(|base| Url::parse(&format!("{}{}/", base.origin, base.path)).ok());
        let url =
            Url::options().base_url(base.as_ref()).parse(Some(url).filter(|url| url.len() <= LONGEST_URL)?).ok()?;
        Origin::of(&url).is_ok().then(|| url.into())
    }
}

impl Base {
    fn parse(text: &str) -> Result<Self, String> {
        let invalid = |why: &str| format!("the server {} {why}", quote(text));
        let url = Url::parse(text).ok().filter(Url::has_host).ok_or_else(|| invalid("is not an absolute URL"))?;
        if text.contains(['{', '}', '?', '#']) || text.len() > LONGEST_URL {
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

fn own_servers<'a>(operation: &Operation<'a>) -> Option<&'a Value> {
    [&operation.own["servers"], &operation.shared["servers"]].into_iter().find(|servers| servers.get(0).is_some())
}

fn described_path(description: &Description<'_>) -> String {
    let root = description.root;
    let of_server = || match filled(&root["servers"][0]).ok()? {
        url if has_host(&url) => Some(best(description, &root["servers"], None).ok()?.path),
        relative => Some(relative),
    };
    root["basePath"].as_str().map(String::from).or_else(of_server).unwrap_or_default()
}

fn swagger_base(root: &Value) -> Result<Base, String> {
    let host = root["host"].as_str().ok_or("the description names no host")?;
    let offers = |scheme: &str| root["schemes"].as_array().is_some_and(|all| all.iter().any(|one| one == scheme));
    let scheme = if offers("http") && !offers("https") { "http" } else { "https" };
    let path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
    Base::parse(&format!("{scheme}://{}/{path}", host.trim_end_matches('/')))
}

/// Returns the first server that can be used, or a later one that adds TLS to the same host.
fn best<'a>(description: &Description<'a>, servers: &'a Value, outer: Option<&Base>) -> Result<Base, String> {
    let base = |server| {
        let url = filled(server)?;
        description.spend_on_text(&url);
        match outer {
            _ if url.starts_with("//") => Base::parse(&format!("https:{url}")),
            Some(outer) if url.starts_with('/') => Base::parse(&format!("{}{url}", outer.origin)),
            _ => Base::parse(&url),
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
fn filled(server: &Value) -> Result<String, String> {
    let url = server["url"].as_str().filter(|url| url.len() <= LONGEST_URL).ok_or("a server has no usable URL")?.trim();
    let value_of = |name: &str| {
        let variable = &server["variables"][name];
        scalar_text(&variable["default"]).or(scalar_text(&variable["enum"][0])).filter(|text| text.len() <= LONGEST_URL)
    };
    Template::parse(url)?
        .fill(value_of)
        .ok_or_else(|| format!("a variable of the server {} has no default", quote(url)))
}

fn has_host(url: &str) -> bool {
    url.contains("//")
}
