//! Settings for TLS, for interception and for a company's proxy.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::host::{HostPattern, Origin};

/// The operator's own certificate authority, in place of a generated one.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaFiles {
    /// PEM: the authority's certificate, and then any that lead from it to a root.
    pub cert: PathBuf,
    /// PEM, as PKCS #8.
    pub key: PathBuf,
}

/// A port that is not named here speaks plain HTTP.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    pub guest: Option<CertFiles>,
    pub admin: Option<CertFiles>,
}

/// Read again when they change.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CertFiles {
    /// PEM: the port's certificate, and then any that lead from it to a root.
    pub cert: PathBuf,
    /// PEM, with no passphrase. It may be the same file as `cert`.
    pub key: PathBuf,
}

impl TlsSettings {
    pub fn guest_scheme(&self) -> &'static str {
        if self.guest.is_some() { "https" } else { "http" }
    }

    pub fn admin_scheme(&self) -> &'static str {
        if self.admin.is_some() { "https" } else { "http" }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.guest.iter().chain(&self.admin).flat_map(|files| [&files.cert, &files.key])
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.guest.iter_mut().chain(&mut self.admin).flat_map(|files| [&mut files.cert, &mut files.key])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum ParentProxy {
    Url(String),
    Detailed {
        /// Such as `http://user:password@proxy.example:3128`.
        url: String,
        /// Give the proxy names to resolve. The address guard then cannot see where they lead.
        #[serde(default)]
        resolves: bool,
        /// Hosts that are dialled without the proxy.
        #[serde(default)]
        except: Vec<HostPattern>,
    },
}

pub struct Parent {
    pub url: Url,
    pub origin: Origin,
    pub resolves: bool,
}

impl ParentProxy {
    /// `None` if the URL is not an HTTP proxy's.
    pub(super) fn parse(&self) -> Option<Parent> {
        let (Self::Url(url) | Self::Detailed { url, .. }) = self;
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "http" && url.path() == "/")?;
        let origin = Origin::of_authority(false, &url[url::Position::BeforeHost..url::Position::AfterPort])?;
        Some(Parent { url, origin, resolves: matches!(self, Self::Detailed { resolves: true, .. }) })
    }

    /// The proxy, unless `origin` is dialled without it.
    pub fn serving(&self, origin: &Origin) -> Option<Parent> {
        match self {
            Self::Detailed { except, .. } if except.iter().any(|pattern| pattern.names(origin)) => None,
            _ => self.parse(),
        }
    }
}
