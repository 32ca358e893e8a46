//! A query string or a form body, kept in its encoded form.

use std::borrow::Cow;

use percent_encoding::{PercentEncode, utf8_percent_encode};
use url::form_urlencoded;

use crate::model::path::ALL_BUT_UNRESERVED;

pub fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED)
}

/// Encoded `name=value` pairs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueryString(String);

impl QueryString {
    pub fn encoded(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        form_urlencoded::parse(self.0.as_bytes()).map(|(name, _)| name)
    }

    pub fn push(&mut self, name: &str, value: &str) {
        self.begin_pair(name);
        self.0.extend(encode(value));
    }

    /// Drops every pair called `name`, without re-encoding the others.
    pub fn remove(&mut self, name: &str) {
        self.retain(|key, _| key != name);
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        let is_kept = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(key, value)| keep(&key, &value));
        if !self.0.is_empty() && !self.0.split('&').all(|pair| is_kept(&pair)) {
            self.0 = self.0.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
        }
    }

    /// Appends one pair whose value is `items`, joined by `delimiter`, which is already encoded.
    pub fn push_list(&mut self, name: &str, items: &[Cow<'_, str>], delimiter: &str) {
        for (index, item) in items.iter().enumerate() {
            if index == 0 {
                self.begin_pair(name)
            } else {
                self.0.push_str(delimiter)
            }
            self.0.extend(encode(item));
        }
    }

    fn begin_pair(&mut self, name: &str) {
        if !self.0.is_empty() {
            self.0.push('&');
        }
        self.0.extend(encode(name));
        self.0.push('=');
    }
}
