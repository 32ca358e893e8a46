//! Finds the files and sockets on the host that hold secrets, so that they can be hidden from a guest.

use std::env;
use std::path::PathBuf;

use crate::config::{Config, ConfigFile, StateDir};
use crate::model::credential::SecretRef;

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

/// What the configuration in use loads, and what the user's own does, which a later command may use.
#[derive(Default)]
pub struct ConfigPaths {
    hidden: Vec<PathBuf>,
    /// These are no secret, and the guest's own programs may need them.
    readable: Vec<PathBuf>,
}

impl ConfigPaths {
    /// `config` was loaded from `file`.
    pub fn find(file: &ConfigFile, config: &Config) -> Self {
        let (mut paths, own) = (Self::default(), ConfigFile::own());
        paths.add(file, config);
        if own != *file {
            paths.add(&own, &Config::read(&own).map(|(config, ..)| config).unwrap_or_default());
        }
        paths
    }

    fn add(&mut self, file: &ConfigFile, config: &Config) {
        self.hidden.extend(file.path().map(PathBuf::from));
        for path in &config.connectors {
            self.hidden.extend([path.clone()].into_iter().chain(config.pins.connector_files(path).unwrap_or_default()));
        }
        let certificate = config.ca.as_ref().map(|ca| &ca.cert);
        let keys = config.key_paths().filter(|path| Some(*path) != certificate);
        // One file may hold both the certificate and its key.
        self.hidden.extend(keys.chain(config.ca.iter().map(|ca| &ca.key)).cloned());
        let egress = config.egress.extra_roots.iter().chain(&config.egress.hosts_file);
        self.readable.extend(egress.chain(certificate).cloned());
        // A program may be given a script to run.
        let words = config.secret_references().filter_map(SecretRef::command).flatten().map(PathBuf::from);
        self.readable.extend(words.filter(|path| path.is_absolute() && path.is_file()));
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().chain(&self.readable)
    }
}

/// Returns the paths that hold a secret or give a way out of the sandbox.
pub fn hidden_paths(config: &ConfigPaths) -> Vec<PathBuf> {
    let mut paths = config.hidden.clone();
    paths.extend(StateDir::locate(&Config::default()).into_iter().map(|state| state.path().into()));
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
