//! Settings for TLS, interception and a parent proxy.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::host::{HostPattern, Origin, is_loopback};

/// Your own certificate authority, used instead of a generated one.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaFiles {
    /// A PEM file with the CA certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// A PEM file with the private key, in PKCS #8.
    pub key: PathBuf,
}

/// TLS certificates for the ports. A port without one serves plain HTTP.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    pub guest: Option<CertFiles>,
    pub admin: Option<CertFiles>,
}

/// A certificate and its key. The files are reloaded when they change.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CertFiles {
    /// A PEM file with the port's certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// A PEM file with the private key, with no passphrase. It may be the same file as `cert`.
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
        /// The proxy's URL, such as `http://user:password@proxy.example:3128`.
        url: String,
        /// Let the proxy resolve host names. The address guard then cannot check their addresses.
        #[serde(default)]
        resolves: bool,
        /// Hosts that bypass the proxy.
        #[serde(default)]
        except: Vec<HostPattern>,
    },
}

pub struct ParentEndpoint {
    pub url: Url,
    pub origin: Origin,
    pub resolves: bool,
}

impl ParentProxy {
    /// Returns `None` if the URL is not that of an HTTP proxy.
    pub fn parse(&self) -> Option<ParentEndpoint> {
        let (Self::Url(url) | Self::Detailed { url, .. }) = self;
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "http" && url.path() == "/")?;
        let origin = Origin::of_authority(false, &url[url::Position::BeforeHost..url::Position::AfterPort])?;
        Some(ParentEndpoint { url, origin, resolves: matches!(self, Self::Detailed { resolves: true, .. }) })
    }

    /// Returns the proxy, unless `origin` bypasses it.
    pub fn for_origin(&self, origin: &Origin) -> Option<ParentEndpoint> {
        match self {
            // The proxy would take it for its own machine.
            _ if is_loopback(&origin.host) => None,
            Self::Detailed { except, .. } if except.iter().any(|pattern| pattern.matches_host(origin)) => None,
            _ => self.parse(),
        }
    }
}
