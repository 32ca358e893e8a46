//! Routes: patterns for requests that a grant allows although no tool describes them.

use std::fmt;

use super::notation::{Method, Notation, impl_text_serde};
use super::path::{glob_matches, segments};
use super::text::quote;

/// A method and a path pattern, such as `GET /repos/acme/**`.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// `None` matches any method.
    method: Option<http::Method>,
    segments: Vec<String>,
}

impl Route {
    /// `None` matches any method.
    pub fn method(&self) -> Option<&http::Method> {
        self.method.as_ref()
    }

    /// Whether it admits every request that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_open = |route: &Self| route.segments.last().is_some_and(|last| last == "**");
        let fixed = |route: &Self| route.segments.len() - usize::from(is_open(route));
        let lengths_agree =
            if is_open(self) { fixed(other) >= fixed(self) } else { !is_open(other) && fixed(other) == fixed(self) };
        let mut pairs = self.segments.iter().take(fixed(self)).zip(&other.segments);
        self.method.as_ref().is_none_or(|own| other.method.as_ref().is_some_and(|asked| method_covers(own, asked)))
            && lengths_agree
            && pairs.all(|(own, other)| glob_matches(own, other) && own.is_empty() == other.is_empty())
    }

    pub fn admits(&self, method: &http::Method, path: &str) -> bool {
        let given = segments(path);
        let (wanted, lengths_agree) = match self.segments.split_last() {
            Some((last, start)) if last == "**" => (start, given.len() >= start.len()),
            _ => (&self.segments[..], given.len() == self.segments.len()),
        };
        self.method.as_ref().is_none_or(|own| method_covers(own, method))
            && lengths_agree
            && wanted
                .iter()
                .zip(&given)
                .all(|(pattern, segment)| glob_matches(pattern, segment) && segment.is_empty() == pattern.is_empty())
    }
}

/// Whether permission for `granted` includes `asked`. GET includes HEAD, which reveals less.
pub fn method_covers(granted: &http::Method, asked: &http::Method) -> bool {
    granted == asked || (granted == http::Method::GET && asked == http::Method::HEAD)
}

pub fn is_get_or_head(method: &http::Method) -> bool {
    method_covers(&http::Method::GET, method)
}

impl Notation for Route {
    const FORMAT: &'static str = "route";
    const HINT: &'static str = "Write a method or `*`, and a path, such as `GET /repos/acme/**`. `*` stands for text \
        in one segment, and a last `**` for any segments.";

    fn parse(text: &str) -> Result<Self, String> {
        let wrong = || format!("{} is not a route", quote(text));
        let [method, path] = text.split_whitespace().collect::<Vec<_>>()[..] else { return Err(wrong()) };
        let before_last = path.strip_suffix("/**").unwrap_or(path);
        if !path.starts_with('/') || !path.is_ascii() || path.contains(['?', '#', '{']) || before_last.contains("**") {
            return Err(wrong());
        }
        let method = (method != "*").then(|| Method::parse(method)).transpose()?.map(|method| method.0);
        Ok(Self { method, segments: segments(path).into_iter().map(String::from).collect() })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /{}", self.method.as_ref().map_or("*", http::Method::as_str), self.segments.join("/"))
    }
}

impl_text_serde!(Route);

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(route: &str, request: &str) -> bool {
        let (method, path) = request.split_once(' ').unwrap();
        Route::parse(route).unwrap().admits(&method.parse().unwrap(), path)
    }

    #[test]
    fn a_route_admits_what_it_says_and_no_more() {
        for request in ["GET /repos/acme", "HEAD /repos/acme/web/x", "GET /repos/%61cme/"] {
            assert!(admits("get /repos/acme/**", request), "{request}");
        }
        for request in ["POST /repos/acme/web", "GET /repos/acme2/web", "GET /repos/acme%2Fweb", "GET /repos"] {
            assert!(!admits("GET /repos/acme/**", request), "{request}");
        }
        assert!(
            admits("* /a/*/c", "PUT /a/b/c") && !admits("* /a/*/c", "PUT /a//c") && !admits("* /a/*", "PUT /a/b/c")
        );
        for text in ["/a", "GET a", "FETCH /a", "GET /a/**/b", "GET /a?b=1", "GET /a/{b}"] {
            assert!(Route::parse(text).is_err(), "{text}");
        }
    }
}
