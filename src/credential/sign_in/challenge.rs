//! Reads a server's `WWW-Authenticate` challenge (RFC 6750, RFC 9728), and remembers the scopes that one asks for.

use std::collections::HashMap;

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

use crate::credential::CredentialLoader;
use crate::credential::mint::{MAX_SCOPES, is_scope};
use crate::policy::Account;

/// The parameters of a `Bearer` challenge, by their names in lower case.
pub(super) struct Challenge(HashMap<String, String>);

impl Challenge {
    /// Takes unquoted URLs and missing commas, which servers send.
    pub fn of(headers: &HeaderMap) -> Self {
        const SEPARATORS: [char; 3] = [' ', '\t', ','];
        let mut params = HashMap::new();
        for mut rest in headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok()) {
            let mut is_bearer = false;
            while let Some((before, after)) = rest.split_once('=') {
                let mut words = before.rsplit(SEPARATORS).filter(|word| !word.is_empty());
                let name = words.next().unwrap_or_default().to_ascii_lowercase();
                is_bearer = words.next().map_or(is_bearer, |scheme| scheme.eq_ignore_ascii_case("bearer"));
                let (value, tail) = match after.trim_start().strip_prefix('"') {
                    Some(quoted) => split_quoted(quoted),
                    None => after.split_once(SEPARATORS).unwrap_or((after, "")),
                };
                if is_bearer {
                    params.entry(name).or_insert_with(|| value.replace('\\', ""));
                }
                rest = tail;
            }
        }
        Self(params)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn scopes(&self) -> Vec<String> {
        valid_scopes(self.get("scope").unwrap_or_default().split(' '))
    }
}

/// Splits at the closing quote.
fn split_quoted(text: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let is_end = |next: char| {
        let was_escaped = is_escaped;
        is_escaped = next == '\\' && !was_escaped;
        next == '"' && !was_escaped
    };
    text.split_once(is_end).unwrap_or((text, ""))
}

pub(super) fn valid_scopes<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    words.filter(|word| is_scope(word)).take(MAX_SCOPES).map(String::from).collect()
}

impl CredentialLoader {
    /// Call it with the headers of a 403. Only a person can widen a token, so the next sign-in asks for these scopes.
    pub async fn note_wanted_scopes(&self, account: &Account, headers: &HeaderMap) {
        let challenge = Challenge::of(headers);
        if account.source.sign_in().is_none() || challenge.get("error") != Some("insufficient_scope") {
            return;
        }
        let noting = self.keyring.update_health(account, move |health| {
            health.wanted_scopes.extend(challenge.scopes());
            health.wanted_scopes.sort();
            health.wanted_scopes.dedup();
            health.wanted_scopes.truncate(MAX_SCOPES);
        });
        noting.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bearer_challenge_gives_scopes() {
        for (line, scopes) in [
            (r#"Bearer realm="a, scope=\"no\"", scope="read write""#, "read write"),
            (r#"Basic scope="no", bearer SCOPE = "read", DPoP scope="no""#, "read"),
            ("Bearer resource_metadata=https://a.example/?b=c scope=read", "read"),
            (r#"Negotiate YWJj==, Bearer scope="read"#, "read"),
            (r#"Basic realm="Bearer", scope="no""#, ""),
            ("=", ""),
        ] {
            let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, line.parse().unwrap())]);
            assert_eq!(Challenge::of(&headers).scopes().join(" "), scopes, "{line}");
        }
    }
}
