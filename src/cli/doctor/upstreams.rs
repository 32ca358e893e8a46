//! Checks that use the network, as calls would.

use futures_util::{StreamExt, stream};

use super::finding::{Check, CheckStatus, Finding};
use crate::admin::Admin;
use crate::catalog::{Generation, Snapshot};
use crate::credential::{Verified, local_source_error};
use crate::policy::Permit;
use crate::wire::Code;

const MAX_CONCURRENT_CHECKS: usize = 8;

/// Looks up only names that some workspace may reach, and dials none.
pub(super) async fn dns(generation: &Generation) -> Vec<Finding> {
    let hosts = Permit::for_host_lookups(&generation.snapshot.authority);
    if hosts.is_empty() {
        return vec![Check("dns", None).finding(CheckStatus::Skipped, "no workspace names a host to look up", None)];
    }
    let look_up = async |permit: Permit| {
        let name = permit.request().origin.authority();
        let check = Check("dns", Some(&name));
        let Err(refusal) = generation.access.egress.check_addresses(&permit).await else {
            return check.ok("may be dialled");
        };
        let hint = match refusal.code {
            Code::PrivateAddress => refusal.hint.trim_start_matches("Do not retry. "),
            Code::UpstreamTimeout => "No name server responded. Check `egress.nameservers`, or /etc/resolv.conf.",
            _ => "Check its spelling, and `egress.nameservers` or /etc/resolv.conf.",
        };
        check.failed(&refusal.message, hint)
    };
    stream::iter(hosts).map(look_up).buffered(MAX_CONCURRENT_CHECKS).collect().await
}

pub(super) async fn credentials(admin: &Admin, snapshot: &Snapshot) -> Vec<Finding> {
    let verify = async |reference: &String| {
        let check = Check("credential", Some(reference));
        if let Some(why) = snapshot.unusable_credentials.get(reference) {
            return check.failed(why, "Store it again with `keyhatch credential add`, or remove it.");
        }
        if let Some(problem) =
            snapshot.authority.accounts.get(reference).and_then(|account| local_source_error(account))
        {
            return check.failed(problem, "Supply it, or run this with the gateway's variables.");
        }
        match admin.verify_credential(reference.clone()).await.map_err(anyhow::Error::from) {
            Ok(view) => verify_finding(check, view.verify.unwrap_or(Verified::Undeclared), view.source),
            Err(error) => check.failed(error, super::state::STORE_HINT),
        }
    };
    let references = snapshot.authority.accounts.keys().chain(snapshot.unusable_credentials.keys());
    stream::iter(references).map(verify).buffered(MAX_CONCURRENT_CHECKS).collect().await
}

fn verify_finding(check: Check<'_>, verified: Verified, source: &str) -> Finding {
    let renewal = match source {
        "stored" => "Store a new secret with `keyhatch credential add`.",
        "nango" => "Connect the account again, in the console or at Nango.",
        "resolver" => "Have `credential_resolver` give a secret that works.",
        _ => "Put a secret that works where its `fields` point.",
    };
    match verified {
        Verified::Ok => check.ok("its provider accepts it"),
        Verified::Undeclared => check.ok(verified),
        Verified::Refused(_) => check.failed(verified, renewal),
        Verified::Throttled(_) => check.warning(verified, "Try again later."),
        Verified::CouldNotCheck(_) => check.failed(
            verified,
            "Check that this machine can reach that host: see `egress.parent_proxy` and `egress.extra_roots`.",
        ),
    }
}
