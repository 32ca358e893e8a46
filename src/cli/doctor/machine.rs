//! Checks that need no store.

use super::finding::{Check, Finding};
use crate::config::{Config, nh_path};
use crate::sandbox::{MountPolicy, PendingGuest};
use crate::server::{Certificate, PortKind};

/// Builds a real sandbox, and runs nothing in it.
pub(super) fn namespaces() -> Finding {
    let build = || {
        let folder = tempfile::tempdir()?;
        let pending = PendingGuest::start();
        pending.send_plan(MountPolicy::default(), &folder.path().canonicalize()?, vec![443]);
        pending.wait().map(drop)
    };
    let check = Check("namespaces", None);
    match build() {
        Ok(()) => check.ok("`keyhatch run` can isolate a command"),
        Err(why) => check.warning(why, &format!("Only `keyhatch run` needs them. {}", namespace_hint())),
    }
}

fn namespace_hint() -> &'static str {
    let is_set = |name: &str, value: &str| {
        std::fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|text| text.trim() == value)
    };
    if is_set("user/max_user_namespaces", "0") {
        "Set the sysctl `user.max_user_namespaces` above 0."
    } else if is_set("kernel/unprivileged_userns_clone", "0") {
        "Set the sysctl `kernel.unprivileged_userns_clone` to 1."
    } else if is_set("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "Give `keyhatch` an AppArmor profile that allows `userns`."
    } else {
        "In a container, off Linux or without Landlock, use `keyhatch serve` and put guests on a network of their own."
    }
}

pub(super) fn nh() -> Finding {
    let check = Check("nh", None);
    match nh_path() {
        Some(path) => check.ok(path.display()),
        None => check.warning(
            "not found, and `keyhatch run` and `GET /nh` need it",
            "Install `nh` beside `keyhatch`, or name it in KEYHATCH_NH.",
        ),
    }
}

pub(super) fn ports(config: &Config) -> [Finding; 2] {
    PortKind::BOTH.map(|port| {
        let (check, key) = (Check("tls", Some(port.name())), format!("`tls.{}`", port.name()));
        let is_admin_exposed = matches!(port, PortKind::Admin) && !config.listen.admin.0.ip().is_loopback();
        match Certificate::load(port, config) {
            Err(error) => check.failed(error, &format!("Give {key} a PEM certificate and its key.")),
            Ok(Some(Certificate { mismatch: Some(mismatch), .. })) => {
                check.failed(mismatch, "Set that URL to https:// and a name in the certificate.")
            }
            Ok(Some(certificate)) => {
                check.validity_finding(certificate.validity, &format!("Renew the files of {key}."))
            }
            Ok(None) if is_admin_exposed => check.warning(
                format!("plain HTTP on {}, which carries the admin token and credentials", config.listen.admin.0),
                "Set `tls.admin`, unless that network is private or a TLS proxy is in front.",
            ),
            Ok(None) => check.ok("off"),
        }
    })
}
