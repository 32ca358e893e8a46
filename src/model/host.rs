//! Canonical hosts and origins, and the patterns that match them.

use std::fmt::{self, Write};
use std::net::IpAddr;
use std::sync::Arc;

use url::{Host, Url};

use super::notation::{Notation, impl_text_serde};
use super::text::quote;

/// Where a request goes. The host is lower-case ASCII with no trailing dot; an IPv6 address is in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub tls: bool,
    pub host: Arc<str>,
    pub port: u16,
}

impl Origin {
    pub fn of(url: &Url) -> Result<Self, String> {
        let tls = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return Err("the URL must start with `https://`".into()),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the URL must not hold a user name or password".into());
        }
        let host = canonical_host(url.host_str().unwrap_or_default()).ok_or("the URL has no valid host")?;
        let port = url.port_or_known_default().filter(|port| *port != 0).ok_or("the URL has no valid port")?;
        Ok(Self { tls, host: host.into(), port })
    }

    /// Parses `host` or `host:port`, as in a `Host` header or a `CONNECT`.
    pub fn of_authority(tls: bool, authority: &str) -> Option<Self> {
        let pattern = HostPattern::parse(authority).ok().filter(|pattern| !pattern.subdomains)?;
        Some(Self { tls, host: pattern.name.into(), port: pattern.port.unwrap_or(if tls { 443 } else { 80 }) })
    }

    /// The `Host` header's value, which omits a default port.
    pub fn authority(&self) -> String {
        match (self.tls, self.port) {
            (true, 443) | (false, 80) => self.host.to_string(),
            (_, port) => {
                let mut authority = String::with_capacity(self.host.len() + ":65535".len());
                write!(authority, "{}:{port}", self.host).ok();
                authority
            }
        }
    }

    /// The pattern that admits just this origin.
    pub fn pattern(&self) -> HostPattern {
        HostPattern {
            name: self.host.to_string(),
            subdomains: false,
            port: Some(self.port).filter(|port| *port != 443),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.authority())
    }
}

/// Parses a canonical host as an IP address, if it is one.
pub fn literal_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

/// Whether a canonical host means the machine that uses it, whatever DNS says.
pub fn is_loopback(host: &str) -> bool {
    host.rsplit('.').next() == Some("localhost")
        || literal_address(host).is_some_and(|address| address.is_loopback() || address.is_unspecified())
}

/// `host`, `host:port` or `*.suffix`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    pub(super) name: String,
    pub(super) subdomains: bool,
    pub(super) port: Option<u16>,
}

impl HostPattern {
    /// With no port, a pattern means 443.
    pub fn admits(&self, origin: &Origin) -> bool {
        self.admits_name(&origin.host) && self.port.unwrap_or(443) == origin.port
    }

    /// Like `admits`, but a pattern with no port matches every port, as in `allow_private`.
    pub fn matches_host(&self, origin: &Origin) -> bool {
        self.admits_name(&origin.host) && self.port.is_none_or(|port| port == origin.port)
    }

    /// Like `admits`, but a pattern with no port means 443 and 80, as in `allow`.
    pub fn admits_web(&self, origin: &Origin) -> bool {
        self.matches_host(origin) && (self.port.is_some() || matches!(origin.port, 443 | 80))
    }

    /// The single host and port that this matches, unless it has a `*` or a field.
    pub fn exact(&self) -> Option<(&str, u16)> {
        (!self.subdomains && !self.name.contains('{')).then_some((&self.name, self.port.unwrap_or(443)))
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// The host, or the suffix after `*.`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn with_port(&self, port: u16) -> Self {
        Self { port: Some(port), ..self.clone() }
    }

    /// Whether some origin matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        let covers = |wide: &Self, narrow: &Self| match (wide.subdomains, narrow.subdomains) {
            (false, true) => false,
            (true, true) if wide.name == narrow.name => true,
            _ => wide.admits_name(&narrow.name),
        };
        self.port.unwrap_or(443) == other.port.unwrap_or(443) && (covers(self, other) || covers(other, self))
    }

    /// `host` must be canonical.
    pub fn admits_name(&self, host: &str) -> bool {
        if self.subdomains {
            host.strip_suffix(&self.name).is_some_and(|labels| labels.ends_with('.'))
        } else {
            host == self.name
        }
    }
}

pub fn any_admits(patterns: &[HostPattern], origin: &Origin) -> bool {
    patterns.iter().any(|pattern| pattern.admits(origin))
}

pub fn list(patterns: &[HostPattern]) -> String {
    patterns.iter().map(HostPattern::to_string).collect::<Vec<_>>().join(", ")
}

impl Notation for HostPattern {
    const FORMAT: &'static str = "host-pattern";
    const HINT: &'static str = "Write `host`, `host:port` or `\"*.suffix\"`, with no scheme or path.";

    fn parse(text: &str) -> Result<Self, String> {
        let never = |why: &str| format!("the host pattern {} can never match: {why}", quote(text));
        if text.contains('/') {
            return Err(never("it has a scheme or a path"));
        }
        let (name, port) = match text.trim().rsplit_once(':') {
            Some((name, port)) if !port.ends_with(']') => (
                name,
                Some(port.parse().ok().filter(|port| *port != 0).ok_or_else(|| never("its port is not 1 to 65535"))?),
            ),
            _ => (text.trim(), None),
        };
        let (subdomains, name) = name.strip_prefix("*.").map_or((false, name), |suffix| (true, suffix));
        if name.contains('*') {
            return Err(never("`*` may only stand for the first labels, before a suffix"));
        }
        let name = canonical_host(name).ok_or_else(|| never("it is not a host name"))?;
        if subdomains && literal_address(&name).is_some() {
            return Err(never("an address has no subdomains"));
        }
        Ok(Self { name, subdomains, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.subdomains { "*." } else { "" }, self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl_text_serde!(HostPattern);

pub fn canonical_host(text: &str) -> Option<String> {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
    };
    match Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
        Host::Domain(name) => (name.len() <= 253 && name.split('.').all(is_label)).then_some(name),
        address => Some(address.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(pattern: &str, url: &str) -> bool {
        HostPattern::parse(pattern).unwrap().admits(&Origin::of(&Url::parse(url).unwrap()).unwrap())
    }

    #[test]
    fn case_trailing_dot_and_default_port_change_nothing() {
        assert!(admits("API.Example.", "https://api.EXAMPLE.:443/"));
        assert!(admits("bücher.example", "https://xn--bcher-kva.example/"));
        assert!(admits("127.0.0.1:8443", "https://0x7f.1:8443/"));
        assert!(admits("[::1]:8443", "https://[0::1]:8443/"));
    }

    #[test]
    fn a_pattern_admits_no_more_than_it_says() {
        assert!(admits("*.example", "https://a.b.example/"));
        assert!(!admits("*.api.example", "https://api.example/"));
        assert!(!admits("*.api.example", "https://evilapi.example/"));
        assert!(!admits("api.example", "https://api.example:8443/"));
        assert!(!admits("api.example", "http://api.example/"));
    }

    #[test]
    fn patterns_that_can_never_match_are_errors() {
        for text in
            ["", "*", "https://a.example", "a.example/v1", "a.*.example", "a..example", "a:0", "a b", "*.1.2.3.4"]
        {
            assert!(HostPattern::parse(text).is_err(), "{text}");
        }
    }
}
