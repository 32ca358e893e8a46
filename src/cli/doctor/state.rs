//! Checks of the store, the state folder, the keys and the CA.

use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::finding::{Check, Finding};
use crate::catalog::Registry;
use crate::credential::Validity;
use crate::gateway::Fingerprints;

pub(super) const STORE_HINT: &str = "Run this as the gateway's user, with the gateway's variables, and see that \
    the server in `database`, if any, is up. If the database is damaged or its master key is lost, restore both from a \
    backup. If a newer Keyhatch wrote it, upgrade.";

pub(super) fn store(registry: &Registry, is_new: bool) -> Finding {
    let (check, folder) = (Check("store", None), registry.state.path());
    if let Err(error) = registry.db.blocking(|store| store.transact(|_| anyhow::Ok(()))) {
        return check.failed(error, "Free some disk space, or end the process that holds the database's write lock.");
    }
    let folder_is_shared = folder.metadata().is_ok_and(|found| found.permissions().mode() & 0o007 != 0);
    let folder = folder.display();
    if folder_is_shared {
        return check.warning(format!("every user can access {folder}"), &format!("Run `chmod 700 {folder}`."));
    }
    check.ok(if registry.db.is_shared {
        "PostgreSQL is reachable, and its data opens with the master key".into()
    } else if is_new {
        format!("{folder} was not there, and has been made")
    } else {
        format!("opens with the master key; the state folder is {folder}")
    })
}

pub(super) fn keys(registry: &Registry) -> Finding {
    let check = Check("keys", None);
    let fit_replicas = |keys| {
        // A CA that cannot be read has a finding of its own.
        registry.db.blocking(|store| {
            registry.ca(store).map_or(Ok(()), |ca| Fingerprints::of(&keys, &ca).check_against_others(store))
        })
    };
    match registry.state.token_keys().and_then(fit_replicas).and_then(|()| crate::admin::check_keys(&registry.state)) {
        Ok(()) => check.ok("the signing key and the admin token can be used"),
        Err(error) => check.failed(error, "`openssl rand -base64 32` makes a key or a token."),
    }
}

pub(super) fn ca(registry: &Registry) -> Finding {
    let check = Check("ca", None);
    let loaded = registry.db.blocking(|store| registry.ca(store));
    if let Some(defect) = loaded.as_ref().ok().and_then(|ca| ca.defect()) {
        let hint = "Issue it again with the same key and subject. For `openssl req -x509`, add \
            `-addext keyUsage=critical,keyCertSign,cRLSign`.";
        return check.failed(defect, hint);
    }
    let validity = loaded.and_then(|ca| {
        Validity::from_der(&CertificateDer::from_pem_slice(ca.pem.as_bytes())?).context("its dates cannot be read")
    });
    match validity {
        Ok(validity) => check.validity_finding(validity, "Name a new CA in `ca`, restart, and have guests trust it."),
        Err(error) => check.failed(error, "Fix the files that `ca` names, or remove it to use a generated CA."),
    }
}
