//! `doctor`: whether this machine, with these files and variables, can do the job.

mod machine;
mod state;
mod upstreams;

use std::fmt::Display;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{Context, output};
use crate::catalog::Snapshot;
use crate::config::{Diagnostic, StateDir};
use crate::credential::Validity;
use crate::egress::trusted_roots;
use crate::model::text::visible;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// The host, port or credential, where a check has several.
    subject: Option<String>,
    status: Status,
    detail: String,
    /// What to do about it.
    hint: Option<String>,
}

/// A check that has yet to come to its finding.
#[derive(Clone, Copy)]
struct Check<'a>(&'static str, Option<&'a str>);

pub fn run(context: &Context) -> Result<ExitCode> {
    let mut findings = vec![machine::namespaces(), machine::nh()];
    let unchecked: &[_] = match context.load_files() {
        Ok(files) => examine(context, &files, &mut findings),
        Err(faults) => {
            findings.extend(faults.0.iter().map(configuration_fault));
            &["tls", "roots", "store", "keys", "ca", "dns", "credential"]
        }
    };
    let skipped =
        |check: &&'static str| Check(check, None).found(Status::Skipped, "mend the failure above first", None);
    findings.extend(unchecked.iter().map(skipped));

    let ok = findings.iter().all(|finding| finding.status != Status::Failed);
    if context.json {
        output::json(&json!({"ok": ok, "checks": findings}))?;
    } else {
        findings.iter().try_for_each(print)?;
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the checks that a failure kept it from.
fn examine(context: &Context, files: &Snapshot, findings: &mut Vec<Finding>) -> &'static [&'static str] {
    let source = context.config_path().map_or("no file, so the defaults".into(), |path| path.display().to_string());
    findings.push(Check("config", None).ok(source));
    findings.extend(machine::ports(&files.config));
    let roots = Check("roots", None);
    match trusted_roots(&files.config.egress.extra_roots) {
        Ok(all) => findings.push(roots.ok(format!("{} certificates are trusted for upstreams", all.len()))),
        Err(error) => {
            findings.push(roots.failed(error, "Mend `egress.extra_roots`, or install `ca-certificates`."));
            return &["store", "keys", "ca", "dns", "credential"];
        }
    }
    let is_new = StateDir::locate(&files.config).is_ok_and(|state| !state.path().exists());
    let opened = context.admin(async |admin| {
        let (registry, generation) = (&admin.registry, admin.registry.current());
        findings.extend(generation.snapshot.dangling().map(configuration_fault));
        findings.extend([state::store(registry, is_new), state::keys(registry), state::ca(registry)]);
        findings.extend(upstreams::names(&generation).await);
        findings.extend(upstreams::credentials(admin, &generation.snapshot).await);
        Ok(())
    });
    let Err(error) = opened else { return &[] };
    findings.push(Check("store", None).failed(error, state::STORE_HINT));
    &["keys", "ca", "dns", "credential"]
}

fn configuration_fault(fault: &Diagnostic) -> Finding {
    let text = fault.to_string();
    Check("config", None).failed(text.lines().next().unwrap_or_default(), &fault.hint)
}

fn print(Finding { check, subject, status, detail, hint }: &Finding) -> std::io::Result<()> {
    let status = match status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "FAILED",
        Status::Skipped => "skipped",
    };
    let subject = subject.as_ref().map_or(String::new(), |subject| format!("{subject}: "));
    output::line(visible(&format!("{status:9}{check:12}{subject}{detail}")))?;
    hint.iter().try_for_each(|hint| output::line(format!("{:21}hint: {}", "", visible(hint))))
}

impl Check<'_> {
    fn ok(self, detail: impl Display) -> Finding {
        self.found(Status::Ok, detail, None)
    }

    fn warning(self, detail: impl Display, hint: &str) -> Finding {
        self.found(Status::Warning, detail, Some(hint))
    }

    fn failed(self, detail: impl Display, hint: &str) -> Finding {
        self.found(Status::Failed, detail, Some(hint))
    }

    fn found(self, status: Status, detail: impl Display, hint: Option<&str>) -> Finding {
        let (Self(check, subject), detail) = (self, format!("{detail:#}"));
        Finding { check, subject: subject.map(String::from), status, detail, hint: hint.map(String::from) }
    }

    fn of_validity(self, validity: Validity, hint: &str) -> Finding {
        let now = jiff::Timestamp::now();
        match validity.fault(now) {
            Some(fault) => self.failed(fault, &format!("Check this machine's clock. {hint}")),
            None if validity.ends_soon(now) => self.warning(format!("it expires at {}", validity.until), hint),
            None => self.ok(format!("valid until {}", validity.until)),
        }
    }
}
