//! Finds the files and environment variables on the host that hold secrets, so that they can be hidden from a guest.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::catalog::Generation;
use crate::config::{Config, StateDir, env_secret};
use crate::connector::FieldType;
use crate::egress::Scrubber;
use crate::model::credential::SecretRef;
use crate::policy::Workspace;

/// A shorter value would match unrelated variables by chance.
const MIN_SECRET_BYTES: usize = 6;

const HOME_SECRET_PATHS: &str = ".aws .azure .boto .cache/git/credential .cache/huggingface/token .cargo/credentials
    .cargo/credentials.toml .docker .gem/credentials .git-credential-cache .git-credentials .gnupg
    .gradle/gradle.properties .kube .local/share/keyrings .local/share/uv/credentials .m2/settings.xml .my.cnf .netrc
    .npmrc .oci .password-store .pgpass .pip .pypirc .s3cfg .ssh .terraform.d/credentials.tfrc.json .terraformrc
    .vault-token .yarnrc .yarnrc.yml";
const CONFIG_SECRET_PATHS: &str =
    "containers/auth.json doctl gcloud gh git/credentials glab-cli hub op pip pypoetry/auth.toml rclone uv/uv.toml";
const SYSTEM_SECRET_PATHS: &str =
    "/run/containerd /run/dbus /run/docker /run/docker.sock /run/podman /run/secrets /run/user
    /var/run/docker.sock /var/run/secrets";
/// Each of these variables names a file, folder or socket that must be hidden too.
const PATH_VARIABLES: &str = "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR
    CLOUDSDK_CONFIG DOCKER_CONFIG GH_CONFIG_DIR GNUPGHOME GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG NETRC
    NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE SSH_AUTH_SOCK XDG_RUNTIME_DIR";

const GATEWAY_SECRET_VARIABLES: &str =
    "KEYHATCH_ADMIN_TOKEN KEYHATCH_APPROVER_TOKEN KEYHATCH_MASTER_KEY KEYHATCH_NEW_MASTER_KEY
    KEYHATCH_SUGGEST_TOKEN NANGO_SECRET_KEY NH_TOKEN_SECRET VAULT_TOKEN";
/// These would point the guest's tools at another proxy or gateway, which the sandbox cannot reach.
const OTHER_PROXY_VARIABLES: &str =
    "ALL_PROXY FTP_PROXY NH_API_URL NH_CALL_TOKEN NH_MCP_URL NH_PROMPT NPM_CONFIG_CAFILE
    NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_PROXY PIP_PROXY";

/// Returns the paths that hold a secret or give a way out of the sandbox. `sources` are the configuration's files.
pub fn hidden_paths(config: &Config, sources: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut paths = sources;
    paths.extend(config.secret_references().filter_map(SecretRef::path).cloned());
    paths.extend(config.ca.iter().map(|ca| ca.key.clone()));
    paths.extend(
        [config, &Config::default()].map(StateDir::locate).into_iter().flatten().map(|state| state.path().into()),
    );
    let (home, words) = (env::home_dir(), str::split_whitespace);
    paths.extend(home.iter().flat_map(|home| words(HOME_SECRET_PATHS).map(|name| home.join(name))));
    let config_homes =
        home.map(|home| home.join(".config")).into_iter().chain(env::var_os("XDG_CONFIG_HOME").map(Into::into));
    paths.extend(config_homes.flat_map(|home| words(CONFIG_SECRET_PATHS).map(move |name| home.join(name))));
    paths.extend(words(SYSTEM_SECRET_PATHS).map(PathBuf::from));
    for list in words(PATH_VARIABLES).filter_map(env::var_os) {
        paths.extend(env::split_paths(&list));
    }
    // Hide every Unix socket that is bound to a path. Abstract ones stay in the host's network namespace.
    let sockets = String::from_utf8_lossy(&std::fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let named = sockets.lines().filter_map(|line| line.find(" /").map(|start| PathBuf::from(&line[start + 1..])));
    paths.extend(
        named.filter(|path| {
            path.metadata().is_ok_and(|file| std::os::unix::fs::FileTypeExt::is_socket(&file.file_type()))
        }),
    );
    paths
}

/// Returns this process's variables, except those that hold a secret which the gateway knows, in any encoding.
pub fn clean_environment(generation: &Generation, workspace: &Workspace) -> Result<Vec<(OsString, OsString)>> {
    let (config, authority) = (&generation.snapshot.config, &generation.snapshot.authority);
    let fields = authority.connectors.values().flat_map(|connector| connector.auth.fields());
    let declared = fields.filter(|field| field.kind == FieldType::Secret).flat_map(|field| field.env_vars());
    let mut names: HashSet<&str> =
        declared.map(String::as_str).chain(GATEWAY_SECRET_VARIABLES.split_whitespace()).collect();

    let mut secrets: Vec<_> = names.iter().filter_map(|name| env_secret(name)).collect();
    secrets.extend(config.hooks().filter_map(|hook| crate::config::read_secret(&hook.secret).ok()));
    let granted = workspace.grants.values().filter_map(|grant| grant.account());
    let in_files = authority.accounts.values().filter(|account| config.credentials.contains_key(&account.reference));
    secrets.extend(granted.chain(in_files).flat_map(|account| generation.access.keyring.local_secrets(account)));
    secrets.retain(|secret| secret.expose().len() >= MIN_SECRET_BYTES);
    let scrubber = Scrubber::new(&secrets)?;

    names.extend(
        config.secret_references().filter_map(SecretRef::variable).chain(OTHER_PROXY_VARIABLES.split_whitespace()),
    );
    let is_clean = |(name, value): &(OsString, OsString)| {
        let name = name.to_string_lossy();
        !names.contains(&*name)
            && !names.contains(&*name.to_uppercase())
            && !scrubber.has_secret(value.as_encoded_bytes())
            && !generation.access.keyring.has_loaded_secret(value.as_encoded_bytes())
    };
    Ok(env::vars_os().filter(is_clean).collect())
}
