//! Keeps the keys in a repository's settings, such as a token in a remote's URL, from the guest.

use std::collections::BTreeSet;
use std::path::Path;

use super::autorun::is_inert;
use super::host_git::{Git, Setting, format_settings, split_key};
use super::paths::read_regular;
use super::variables::{is_secret_value, looks_secret};

/// A URL's user name that is this long is taken for a token.
const MIN_TOKEN_BYTES: usize = 20;

/// The settings as the guest gets them. Adds the key of each that had a secret to `withheld`.
pub(super) fn for_guest(settings: &[Setting], withheld: &mut BTreeSet<String>) -> Vec<Setting> {
    let mut kept = Vec::new();
    for (written_key, written) in settings {
        let (key, value) = (without_login(written_key), without_login(written));
        let (section, _, name) = split_key(&key);
        let is_secret = matches!(name, "extraheader" | "smtppass") || looks_secret(name, &value);
        if is_secret || key != *written_key || value != *written {
            withheld.insert(key.clone());
        }
        let is_remote = matches!((section, name), ("remote" | "submodule", "url" | "pushurl"));
        kept.extend((!is_secret).then(|| (key, if is_remote { with_lower_case_host(value) } else { value })));
    }
    kept
}

/// The guest's copy of `file`, which has `settings`.
pub(super) fn copy_for_guest(file: &Path, settings: &[Setting], withheld: &mut BTreeSet<String>) -> Vec<u8> {
    let (text, kept) = (read_regular(file).unwrap_or_default(), for_guest(settings, withheld));
    // A comment may hold one too.
    let is_clean = kept == settings && !is_secret_value(&String::from_utf8_lossy(&text));
    if is_clean { text } else { format_settings(&kept).into_bytes() }
}

pub(super) fn has_secret(git: &Git, file: &Path) -> bool {
    let Some(text) = read_regular(file).filter(|_| !is_inert(file)) else { return false };
    let mut withheld = BTreeSet::new();
    for_guest(&git.read_settings(file).unwrap_or_default(), &mut withheld);
    !withheld.is_empty() || is_secret_value(&String::from_utf8_lossy(&text))
}

/// Removes a password or a token from the URL in `text`, if there is one.
fn without_login(text: &str) -> String {
    let remove = || {
        let (start, address) = text.split_once("://")?;
        let (login, _) = address.split('/').next()?.rsplit_once('@')?;
        let rest = address.get(login.len() + 1..)?;
        (login.contains(':') || login.len() >= MIN_TOKEN_BYTES).then(|| format!("{start}://{rest}"))
    };
    remove().unwrap_or_else(|| text.into())
}

/// The `insteadOf` rules that turn an SSH remote into an HTTPS one match only that spelling.
fn with_lower_case_host(mut url: String) -> String {
    let start = url.find("://").map_or(0, |index| index + "://".len());
    let end = url[start..].find([':', '/']).map_or(url.len(), |index| start + index);
    // Any other remote is a folder.
    if start > 0 || url[end..].starts_with(':') {
        let host = url[start..end].rfind('@').map_or(start, |index| start + index);
        url[host..end].make_ascii_lowercase();
    }
    url
}
