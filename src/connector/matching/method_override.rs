//! Detects a `_method` field in a POST's body, which web frameworks treat as overriding the request's method.

use std::fmt;

use http::Method;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::connector::BodyNeed;
use crate::connector::reserved::is_method_field;
use crate::model::request::Request;

impl Request {
    /// A body that could hold a `_method` field must be scanned, even if no tool needs its content.
    pub(super) fn method_scan_need(&self) -> BodyNeed {
        match self.header("content-type").to_ascii_lowercase() {
            _ if self.method != Method::POST => BodyNeed::Nothing,
            kind if kind.contains("form-data") => BodyNeed::Scan,
            kind if kind.is_empty() || kind.contains("urlencoded") || kind.contains("json") => BodyNeed::Scan,
            _ => BodyNeed::Nothing,
        }
    }

    pub fn refuse_method_field(&self) -> Result<(), &'static str> {
        if self.body_overrides_method() { Err("a `_method` field would change the method") } else { Ok(()) }
    }

    fn body_overrides_method(&self) -> bool {
        let holds = |needle: &str| memchr::memmem::find(&self.body, needle.as_bytes()).is_some();
        match self.header("content-type").to_ascii_lowercase() {
            _ if self.method_scan_need() == BodyNeed::Nothing => false,
            kind if kind.contains("form-data") => holds("name=\"_method\"") || holds("name=_method"),
            kind if kind.contains("json") => has_method_key(&self.body).unwrap_or_else(|| holds("\"_method\"")),
            _ => url::form_urlencoded::parse(&self.body).any(|(name, _)| is_method_field(&name)),
        }
    }
}

/// `start` may be truncated, or repeat keys. Returns `None` at a syntax error, past which a lenient parser might read.
fn has_method_key(start: &[u8]) -> Option<bool> {
    struct MethodKeyVisitor<'a>(&'a mut bool);

    impl<'de> Visitor<'de> for MethodKeyVisitor<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
            while let Some(key) = access.next_key::<String>()? {
                *self.0 |= key == "_method";
                access.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut is_found = false;
    let read = serde_json::Deserializer::from_slice(start).deserialize_map(MethodKeyVisitor(&mut is_found));
    (is_found || !read.is_err_and(|error| error.is_syntax())).then_some(is_found)
}
