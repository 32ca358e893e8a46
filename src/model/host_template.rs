//! Hosts in which one label, or the whole name, is a credential's field: `{site}.example.com` or `{host}`.
//!
//! Until the field has a value, the host keeps its braces. No parser of a guest's or an upstream's input accepts
//! those, so such a host matches no request.

use std::fmt;

use super::host::{HostPattern, Origin, canonical_host};
use super::notation::{Notation, impl_text_serde};
use super::text::{is_valid_id, quote};

/// A valid label that takes the field's place while the rest of the host is parsed.
const STAND_IN: &str = "keyhatch-field";

/// A [`HostPattern`] that may hold a field.
#[derive(Clone, Debug)]
pub struct HostTemplate(pub HostPattern);

/// A label or a name, in canonical form. Only a whole name has a port.
#[derive(Clone, Debug, PartialEq)]
pub struct HostValue {
    pub name: String,
    pub port: Option<u16>,
}

impl Notation for HostTemplate {
    const FORMAT: &'static str = "host-template";
    const HINT: &'static str =
        "Write `host`, `host:port`, `\"*.suffix\"`, `\"{field}.suffix\"` or `\"{field}\"`, with no scheme or path.";

    fn parse(text: &str) -> Result<Self, String> {
        let Some(key) = field_in(text) else { return HostPattern::parse(text).map(Self) };
        let placeholder = format!("{{{key}}}");
        let pattern = HostPattern::parse(&text.replacen(&placeholder, STAND_IN, 1)).ok().filter(|pattern| {
            is_valid_id(key, "")
                && pattern.name.matches(STAND_IN).count() == 1
                && pattern.name.split('.').any(|label| label == STAND_IN)
        });
        let pattern =
            pattern.ok_or_else(|| format!("{} is not a host with one field as a whole label", quote(text)))?;
        Ok(Self(HostPattern { name: pattern.name.replace(STAND_IN, &placeholder), ..pattern }))
    }
}

impl HostTemplate {
    pub fn patterns(templates: &[Self]) -> Vec<HostPattern> {
        templates.iter().map(|template| template.0.clone()).collect()
    }

    /// Parses a URL's scheme and authority, such as `https://{site}.example.com`.
    pub fn parse_origin(text: &str) -> Option<Origin> {
        let Self(pattern) = Self::parse(text.strip_prefix("https://")?).ok()?;
        (!pattern.subdomains).then(|| Origin {
            tls: true,
            host: pattern.name.into(),
            port: pattern.port.unwrap_or(443),
        })
    }
}

impl fmt::Display for HostTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl_text_serde!(HostTemplate);

impl HostPattern {
    /// The key of the field that it holds, if that has no value yet.
    pub fn field(&self) -> Option<&str> {
        field_in(&self.name)
    }

    /// Whether its field stands for a whole name, rather than for one label.
    pub fn ends_with_field(&self) -> bool {
        self.name.ends_with('}')
    }

    pub fn fill(&self, value: &HostValue) -> Self {
        let Some(key) = self.field() else { return self.clone() };
        let name = self.name.replace(&format!("{{{key}}}"), &value.name);
        Self { name, subdomains: self.subdomains, port: value.port.or(self.port) }
    }
}

impl Origin {
    pub fn field(&self) -> Option<&str> {
        field_in(&self.host)
    }

    pub fn fill(&self, value: &HostValue) -> Self {
        let HostPattern { name, port, .. } = self.pattern().fill(value);
        Self { tls: self.tls, host: name.into(), port: port.unwrap_or(443) }
    }
}

impl HostValue {
    /// Reads the value of the field in `template`. People paste their site's address, so that is taken too.
    pub fn parse(text: &str, template: &HostPattern) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let text = text.strip_prefix("https://").unwrap_or(&text);
        let text = text.strip_suffix('/').unwrap_or(text);
        if template.ends_with_field() {
            let HostPattern { name, port, .. } = Origin::of_authority(true, text)?.pattern();
            return Some(Self { name, port });
        }
        let (before, after) = template.name.split_once(&format!("{{{}}}", template.field()?))?;
        let authority = text.split(['/', '?', '#']).next()?;
        let label = authority.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap_or(text);
        let host = format!("{before}{label}{after}");
        let is_label = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && label.trim_matches('-') == label
            && canonical_host(&host).is_some_and(|canonical| canonical == host);
        is_label.then(|| Self { name: label.into(), port: None })
    }

    /// Fills the field in the host of a declared URL. The path is left alone: an argument may have the same name.
    pub fn fill_url(&self, url: &str) -> String {
        let url = url.trim();
        let end = url.match_indices(['/', '?']).nth(2).map_or(url.len(), |(index, _)| index);
        match HostTemplate::parse_origin(&url[..end]).filter(|origin| origin.field().is_some()) {
            Some(origin) => format!("{}{}", origin.fill(self), &url[end..]),
            None => url.into(),
        }
    }
}

impl fmt::Display for HostValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

fn field_in(text: &str) -> Option<&str> {
    Some(text.split_once('{')?.1.split_once('}')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, value: &str) -> Option<String> {
        let HostTemplate(pattern) = HostTemplate::parse(template).unwrap();
        Some(pattern.fill(&HostValue::parse(value, &pattern)?).to_string())
    }

    #[test]
    fn a_label_cannot_leave_its_place() {
        for value in ["Acme", " acme\n", "acme.wiki.example", "https://ACME.wiki.example/", "acme.wiki.example/a?b"] {
            assert_eq!(filled("{site}.wiki.example", value).as_deref(), Some("acme.wiki.example"), "{value}");
        }
        assert_eq!(filled("api.{region}.example:8443", "123").as_deref(), Some("api.123.example:8443"));
        let long = "a".repeat(64);
        for value in ["", ".", "a.b", "a/b", "*", "a:1", "a@b", "a#", "a?", "a\\", "a%2eb", "a。b", "-a", "a_b", &long]
        {
            assert_eq!(filled("{site}.wiki.example", value), None, "{value}");
        }
    }

    #[test]
    fn a_whole_name_is_one_host() {
        assert_eq!(filled("{host}", "https://Git.Example.:443/").as_deref(), Some("git.example"));
        assert_eq!(filled("files.{host}", "git.example:8443").as_deref(), Some("files.git.example:8443"));
        for value in ["", "*.example", "a.example/x", "http://a.example", "u@a.example", "a.example#", "{host}", "a b"]
        {
            assert_eq!(filled("{host}", value), None, "{value}");
        }
    }

    #[test]
    fn only_a_template_holds_a_field_and_only_as_one_whole_label() {
        for text in ["x{a}.example", "{a}.{b}.example", "{a}.{a}.example", "{}.example", "{a.example", "a.example:{p}"]
        {
            assert!(HostTemplate::parse(text).is_err(), "{text}");
        }
        assert!(Origin::of_authority(true, "{a}.example").is_none() && canonical_host("%7Ba%7D.example").is_none());
    }

    #[test]
    fn only_the_host_of_a_url_is_filled() {
        let value = HostValue { name: "git.example".into(), port: Some(8443) };
        assert_eq!(value.fill_url("https://{host}/hosts/{host}"), "https://git.example:8443/hosts/{host}");
        assert_eq!(value.fill_url("https://api.example/{host}"), "https://api.example/{host}");
    }
}
