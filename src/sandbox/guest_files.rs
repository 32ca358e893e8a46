//! The files that a guest is given: `nh`, and the certificates to trust.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::config::{DEFAULT_PATH, nh_path};
use crate::egress::{Egress, pem_bundle};
use crate::model::text::shell_quote;

pub(super) const CA_BUNDLE: &str = "ca-bundle.pem";

/// The folder is removed when this is dropped.
pub struct GuestFiles {
    folder: tempfile::TempDir,
    pub nh: PathBuf,
}

impl GuestFiles {
    pub fn new() -> Result<Self> {
        let nh =
            nh_path().context("there is no `nh` beside `keyhatch`; install it there, or name it in KEYHATCH_NH")?;
        let folder = tempfile::Builder::new().prefix("keyhatch-").tempdir_in(std::env::temp_dir().canonicalize()?)?;
        std::fs::create_dir(folder.path().join("bin"))?;
        std::os::unix::fs::symlink(&nh, folder.path().join("bin/nh"))?;
        Ok(Self { folder, nh })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the CA bundle and returns its path. A tunnelled host presents its own certificate, so the bundle holds
    /// the gateway's trusted roots as well as its CA.
    pub fn write_ca_bundle(&self, egress: &Egress, ca_pem: &str) -> Result<String> {
        let mut roots = egress.roots.clone();
        roots.extend(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
        let bundle = self.folder().join(CA_BUNDLE);
        // Write it in place: the sandbox has mounted this very file.
        std::fs::write(&bundle, pem_bundle(&roots))?;
        std::fs::write(self.folder().join("ca-bundle.jks"), java_key_store(&roots))?;
        std::fs::write(self.folder().join("apt.conf"), format!("Acquire::https::CaInfo \"{}\";\n", bundle.display()))?;
        Ok(bundle.to_str().context("the temporary folder's path is not UTF-8")?.into())
    }

    /// With no sandbox, `/etc/profile` cannot be covered, and may replace `PATH`. `bash -lc` reads `BASH_ENV` after it.
    pub fn keep_nh_in_login_shells(&self, env: &mut IndexMap<OsString, OsString>) -> Result<()> {
        let (file, bin) = (self.folder().join("bash_env"), shell_quote(&self.folder().join("bin").to_string_lossy()));
        let mut script = format!("case :$PATH: in *:{bin}:*) ;; *) PATH={bin}:$PATH ;; esac\n");
        if let Some(users) = env.insert("BASH_ENV".into(), file.clone().into()) {
            // bash expands this variable's value as if it were in double quotes.
            let users = users.to_string_lossy().replace('"', "\\\"");
            script += &format!("[ ! -r \"{users}\" ] || . \"{users}\"\n");
        }
        Ok(std::fs::write(file, script)?)
    }

    /// Prepends the folder of `nh` to `PATH`, and the trust store to `JAVA_TOOL_OPTIONS`. Tells apt of the bundle.
    pub fn extend_env(&self, env: &mut IndexMap<OsString, OsString>) {
        let trust = format!("-Djavax.net.ssl.trustStore={}", self.folder().join("ca-bundle.jks").display());
        env.entry("APT_CONFIG".into()).or_insert(self.folder().join("apt.conf").into());
        env.entry("PATH".into()).or_insert(DEFAULT_PATH.into());
        for (name, own, separator) in
            [("PATH", self.folder().join("bin").into(), ":"), ("JAVA_TOOL_OPTIONS", trust.into(), " ")]
        {
            let parts: Vec<OsString> = [own].into_iter().chain(env.swap_remove(OsStr::new(name))).collect();
            env.insert(name.into(), parts.join(OsStr::new(separator)));
        }
    }
}

/// Builds a JKS file of trusted entries, since Java cannot read PEM. Given no password, Java does not check the digest.
fn java_key_store(roots: &[CertificateDer<'_>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_ENTRY: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, roots.len() as u32].map(u32::to_be_bytes).concat();
    for (index, root) in roots.iter().enumerate() {
        let (alias, date, length) = (text(&index.to_string()), [0; 8], (root.len() as u32).to_be_bytes());
        store.extend([&TRUSTED_ENTRY.to_be_bytes()[..], &alias, &date, &text("X.509"), &length, root].concat());
    }
    store.extend([0; 20]);
    store
}
