//! Covers the files under `/etc` that would undo the guest's variables: the system's roots, and the login profile.

use std::path::Path;

use anyhow::{Context, Result};
use rustix::mount::mount_bind;

use super::guest_files::CA_BUNDLE;

/// Where distributions keep their roots. Programs built on GnuTLS, such as apt and wget, read no variable.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Many versions of it replace `PATH`, and a login shell would lose `nh` and the user's toolchains.
const PROFILE: &str = "/etc/profile";
const SAVE_PATH: &[u8] = b"keyhatch_path=$PATH\n";
const RESTORE_PATH: &[u8] = br#"
[ "$PATH" = "$keyhatch_path" ] || PATH=${keyhatch_path:+$keyhatch_path:}$PATH
unset keyhatch_path
"#;

/// `folder` holds the guest's files. Call it in the sandbox's own mount namespace.
pub(super) fn cover(folder: &Path) -> Result<()> {
    let bind = |own: &Path, system: &str| mount_bind(own, system).with_context(|| format!("cannot replace {system}"));
    // The gateway fills this file once it has started, and before the command does.
    let bundle = folder.join(CA_BUNDLE);
    std::fs::File::options().create(true).append(true).open(&bundle)?;
    for system in SYSTEM_BUNDLES.into_iter().filter(|system| Path::new(system).is_file()) {
        bind(&bundle, system)?;
    }
    if let Ok(original) = std::fs::read(PROFILE) {
        let own = folder.join("profile");
        std::fs::write(&own, [SAVE_PATH, &original, RESTORE_PATH].concat())?;
        bind(&own, PROFILE)?;
    }
    Ok(())
}
