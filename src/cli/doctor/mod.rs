//! `keyhatch doctor`: checks that Keyhatch can run on this machine, with this configuration and environment.

mod finding;
mod machine;
mod state;
mod upstreams;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use self::finding::{Check, CheckStatus, Finding};
use super::context::Context;
use super::output;
use crate::catalog::Snapshot;
use crate::config::{Diagnostic, Diagnostics, StateDir};
use crate::egress::trusted_roots;
use crate::model::text::visible;

pub fn run(context: &Context) -> Result<ExitCode> {
    let mut findings = vec![machine::namespaces(), machine::nh()];
    let unchecked: &[_] = match context.load_files() {
        Ok(files) => run_config_checks(context, &files, &mut findings),
        Err(error) => {
            findings.extend(error.downcast::<Diagnostics>()?.0.iter().map(config_finding));
            &["tls", "roots", "store", "keys", "ca", "dns", "credential"]
        }
    };
    let skipped =
        |check: &&'static str| Check(check, None).finding(CheckStatus::Skipped, "fix the failure above first", None);
    findings.extend(unchecked.iter().map(skipped));

    let ok = findings.iter().all(|finding| finding.status != CheckStatus::Failed);
    if context.json {
        output::json(&json!({"ok": ok, "checks": findings}))?;
    } else {
        findings.iter().try_for_each(print)?;
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs the checks that need the configuration. Returns the names of those that were skipped because of a failure.
fn run_config_checks(context: &Context, files: &Snapshot, findings: &mut Vec<Finding>) -> &'static [&'static str] {
    let source =
        context.locate_config().path().map_or("no file, so the defaults".into(), |path| path.display().to_string());
    findings.push(Check("config", None).ok(source));
    findings.extend(machine::ports(&files.config));
    let roots = Check("roots", None);
    match trusted_roots(&files.config) {
        Ok(all) => findings.push(roots.ok(format!("{} certificates are trusted for upstreams", all.len()))),
        Err(error) => {
            findings.push(roots.failed(error, "Fix `egress.extra_roots`, or install `ca-certificates`."));
            return &["store", "keys", "ca", "dns", "credential"];
        }
    }
    let is_new = StateDir::locate(&files.config).is_ok_and(|state| !state.path().exists());
    let opened = context.with_admin(async |admin| {
        let (registry, generation) = (&admin.registry, admin.registry.current());
        findings.extend(generation.snapshot.dangling_references().map(config_finding));
        findings.extend([state::store(registry, is_new), state::keys(registry), state::ca(registry)]);
        findings.extend(upstreams::dns(&generation).await);
        findings.extend(upstreams::credentials(admin, &generation.snapshot).await);
        Ok(())
    });
    let Err(error) = opened else { return &[] };
    findings.push(Check("store", None).failed(error, state::STORE_HINT));
    &["keys", "ca", "dns", "credential"]
}

fn config_finding(error: &Diagnostic) -> Finding {
    let text = error.to_string();
    Check("config", None).failed(text.lines().next().unwrap_or_default(), &error.hint)
}

fn print(Finding { check, subject, status, detail, hint }: &Finding) -> std::io::Result<()> {
    let status = match status {
        CheckStatus::Ok => "ok",
        CheckStatus::Warning => "warning",
        CheckStatus::Failed => "FAILED",
        CheckStatus::Skipped => "skipped",
    };
    let subject = subject.as_ref().map_or(String::new(), |subject| format!("{subject}: "));
    output::line(visible(&format!("{status:9}{check:12}{subject}{detail}")))?;
    hint.iter().try_for_each(|hint| output::line(format!("{:21}hint: {}", "", visible(hint))))
}
