//! Chooses which of the user's environment variables a guest gets.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use crate::catalog::Generation;
use crate::config::{env_secret, read_secret};
use crate::egress::Scrubber;
use crate::model::credential::SecretRef;
use crate::model::text::quote;
use crate::policy::Workspace;
use crate::secret::Secret;

/// A shorter value would match unrelated variables by chance.
const MIN_SECRET_BYTES: usize = 6;
/// The least that follows the prefix of a token.
const MIN_TOKEN_BYTES: usize = 16;

const GATEWAY_SECRET_VARIABLES: &str =
    "KEYHATCH_ADMIN_TOKEN KEYHATCH_APPROVER_TOKEN KEYHATCH_MASTER_KEY KEYHATCH_NEW_MASTER_KEY
    KEYHATCH_SUGGEST_TOKEN NANGO_SECRET_KEY NH_TOKEN_SECRET VAULT_TOKEN";
/// These would point the guest's tools at another proxy or gateway, which the sandbox cannot reach.
const OTHER_PROXY_VARIABLES: &str =
    "ALL_PROXY FTP_PROXY NH_API_URL NH_CALL_TOKEN NH_MCP_URL NH_PROMPT NPM_CONFIG_CAFILE
    NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_PROXY PIP_PROXY";

/// Whole words of a name, as in `STRIPE_KEY`.
const SECRET_WORDS: &str = "AUTH COOKIE CREDS DSN JWT KEY KEYS PASS PAT PW PWD WEBHOOK";
/// These may also end a longer word, as in `PGPASSWORD`.
const SECRET_SUFFIXES: &str = "ACCESSKEY APIKEY AUTHKEY CREDENTIAL CREDENTIALS PASSPHRASE PASSWD PASSWORD PRIVATEKEY
    SECRET SECRETKEY SECRETS SSHPASS TOKEN";
/// The unlocked sessions of password managers.
const SECRET_NAME_PREFIXES: [&str; 2] = ["BW_SESSION", "OP_SESSION_"];
const TOKEN_PREFIXES: &str = "AGE-SECRET-KEY- AIza AKIA ASIA SG. dckr_pat_ dop_v1_ eyJ gho_ ghp_ ghr_ ghs_ ghu_
    github_pat_ glpat- hf_ hvs. lin_api_ npm_ pypi- rk_live_ rk_test_ shpat_ sk- sk_live_ sk_test_ whsec_ xapp- xoxb-
    xoxp- ya29.";
/// Parts of keys, headers and connection strings, in lower case.
const SECRET_MARKERS: [&str; 11] = [
    "private key-----",
    "private key block-----",
    "authorization:",
    "accountkey=",
    "api_key=",
    "apikey=",
    "password=",
    ";pwd=",
    "secret=",
    "token=",
    "hooks.slack.com/services/",
];

#[derive(Default)]
pub struct Environment {
    pub variables: IndexMap<OsString, OsString>,
    /// The names of those that were left out and that `--env` would pass.
    pub withheld: Vec<String>,
}

/// Sorts this process's variables. Those in `passed` may look like secrets, but may not hold one of the gateway's.
pub fn clean_environment(generation: &Generation, workspace: &Workspace, passed: &[String]) -> Result<Environment> {
    let (config, authority) = (&generation.snapshot.config, &generation.snapshot.authority);
    let mut own_names: HashSet<&str> = GATEWAY_SECRET_VARIABLES.split_whitespace().collect();
    let mut own: Vec<_> = own_names.iter().filter_map(|name| env_secret(name)).collect();
    own.extend(config.own_secrets().filter_map(|secret| read_secret(secret, &config.pins).ok()));
    let granted = workspace.grants.values().filter_map(|grant| grant.account());
    let in_files = authority.accounts.values().filter(|account| config.credentials.contains_key(&account.reference));
    own.extend(granted.chain(in_files).flat_map(|account| generation.access.keyring.local_secrets(account)));
    own_names.extend(config.secret_references().filter_map(SecretRef::variable));

    // The usual variables of every connector, whether or not it is granted.
    let usual_names: HashSet<&str> = authority.connectors.secret_variables().collect();
    let (own, usual) = (finder(own)?, finder(usual_names.iter().filter_map(|name| env_secret(name)).collect())?);
    let proxies: HashSet<&str> = OTHER_PROXY_VARIABLES.split_whitespace().collect();

    let mut environment = Environment::default();
    for (key, value) in env::vars_os() {
        let (name, bytes) = (key.to_string_lossy().into_owned(), value.as_encoded_bytes());
        let is_in = |names: &HashSet<&str>| names.contains(&*name) || names.contains(&*name.to_uppercase());
        if is_in(&own_names) || own.has_secret(bytes) || generation.access.keyring.has_loaded_secret(bytes) {
            ensure!(
                !passed.contains(&name),
                "{} cannot be passed: it holds a key that the gateway uses, and keeps out of the sandbox",
                quote(&name)
            );
        } else if passed.contains(&name) {
            environment.variables.insert(key, value);
        } else if is_in(&proxies) {
            continue;
        } else if is_in(&usual_names) || usual.has_secret(bytes) || looks_secret(&name, &value.to_string_lossy()) {
            environment.withheld.push(name);
        } else {
            environment.variables.insert(key, value);
        }
    }
    environment.withheld.sort();
    Ok(environment)
}

/// Adds the guest's `own` variables to the user's. git's numbered settings are joined, with the user's first.
pub fn add_variables(variables: &mut IndexMap<OsString, OsString>, own: IndexMap<String, String>) {
    let mut own: IndexMap<OsString, OsString> =
        own.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let settings = [take_git_settings(variables), take_git_settings(&mut own)].concat();
    variables.extend(own);
    for (index, (key, value)) in settings.into_iter().enumerate() {
        variables.insert("GIT_CONFIG_COUNT".into(), (index + 1).to_string().into());
        variables.insert(format!("GIT_CONFIG_KEY_{index}").into(), key);
        variables.insert(format!("GIT_CONFIG_VALUE_{index}").into(), value);
    }
}

/// Leaves out a setting of which a part was withheld, since git fails if one that it counts is missing.
fn take_git_settings(variables: &mut IndexMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
    let mut take = |name: String| variables.shift_remove(&OsString::from(name));
    let count = take("GIT_CONFIG_COUNT".into()).and_then(|count| count.to_str()?.trim().parse::<u16>().ok());
    let setting = |index| take(format!("GIT_CONFIG_KEY_{index}")).zip(take(format!("GIT_CONFIG_VALUE_{index}")));
    (0..count.unwrap_or(0)).filter_map(setting).collect()
}

fn finder(mut secrets: Vec<Secret>) -> Result<Scrubber> {
    secrets.retain(|secret| secret.expose().len() >= MIN_SECRET_BYTES);
    Ok(Scrubber::new(&secrets)?)
}

pub(super) fn looks_secret(name: &str, value: &str) -> bool {
    let is_switch = ["", "0", "1", "true", "false", "yes", "no", "on", "off"].contains(&&*value.to_lowercase());
    let is_path = value.starts_with('/') && Path::new(value).exists();
    !is_switch && !is_path && (is_secret_name(&name.to_uppercase()) || is_secret_value(value))
}

fn is_secret_name(name: &str) -> bool {
    let is_secret = |word: &str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        SECRET_WORDS.split_whitespace().any(|secret| word == secret)
            || SECRET_SUFFIXES.split_whitespace().any(|suffix| word.ends_with(suffix))
    };
    let is_harmless = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
    SECRET_NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (!is_harmless && name.split(|c: char| !c.is_ascii_alphanumeric()).any(is_secret))
}

pub(super) fn is_secret_value(value: &str) -> bool {
    let is_token = |word: &str| {
        let mut rests = TOKEN_PREFIXES.split_whitespace().filter_map(|prefix| word.strip_prefix(prefix));
        rests.any(|rest| rest.len() >= MIN_TOKEN_BYTES && rest.contains(|c: char| matches!(c, '0'..='9' | 'A'..='Z')))
    };
    let lower = value.to_lowercase();
    SECRET_MARKERS.iter().any(|marker| lower.contains(marker))
        || value.split("://").skip(1).any(starts_with_password)
        // A slash does not end a word, so a folder's name is never taken for a token.
        || value.split(|c: char| !c.is_ascii_alphanumeric() && !"_-./".contains(c)).any(is_token)
        || value.split("://").skip(1).any(is_token)
}

/// `address` is what follows a URL's scheme. A URL parser would miss a password that is not escaped.
fn starts_with_password(address: &str) -> bool {
    let login = address.split_whitespace().next().and_then(|address| address.rsplit_once('@'));
    login.and_then(|(login, _)| login.split_once(':')).is_some_and(|(user, password)| {
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        !user.contains('/') && !password.is_empty() && !is_port
    })
}
