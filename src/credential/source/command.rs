//! Takes a credential's field from the output of a program, such as a password manager.

use std::process::Stdio;
use std::time::Duration;

use indexmap::IndexMap;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::zeroize::Zeroizing;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::config::{MAX_SECRET_BYTES, outside_command};
use crate::credential::CredentialError;
use crate::credential::values::FieldValues;
use crate::model::credential::SecretRef;
use crate::model::notation::Span;
use crate::model::text::quote;
use crate::secret::Secret;

/// A daemon that the program starts may keep its output open, so reading ends this long after it exits.
const READ_AFTER_EXIT: Duration = Duration::from_millis(250);
/// The one field that has several lines. Of any other output the first line counts, as `pass` puts notes after it.
const MULTI_LINE_FIELD: &str = "private_key";

/// Runs those of `fields` that are commands, and adds their values to `values`.
pub(super) async fn fetch(
    fields: &IndexMap<String, SecretRef>,
    timeout: Span,
    mut values: FieldValues,
) -> Result<FieldValues, CredentialError> {
    for (key, reference) in fields {
        let Some([program, args @ ..]) = reference.command() else { continue };
        // Errors name only the program: its arguments and what it prints may hold a secret.
        let output = tokio::time::timeout(timeout.0, run(program, args)).await.map_err(|_| {
            let hint = "it cannot ask on the terminal, so unlock it first";
            CredentialError::unreachable(format!("{} did not end within {timeout}; {hint}", quote(program)))
        })??;
        let text = output.expose();
        let value = if key == MULTI_LINE_FIELD { text } else { text.lines().next().unwrap_or_default() };
        values.insert(key.clone(), Secret::trimmed(value));
    }
    Ok(values)
}

/// Why a program of `fields` cannot be run, if so. Runs nothing.
pub(super) fn check(fields: &IndexMap<String, SecretRef>) -> Result<(), CredentialError> {
    let mut programs = fields.values().filter_map(|reference| reference.command()?.first());
    programs.try_for_each(|program| prepare(program).map(drop))
}

fn prepare(program: &str) -> Result<Command, CredentialError> {
    outside_command(program).map(Command::from).map_err(|error| CredentialError::refused(error.to_string()))
}

async fn run(program: &str, args: &[String]) -> Result<Secret, CredentialError> {
    let refused = |why: String| CredentialError::refused(format!("{} {why}", quote(program)));
    let failed = |error: std::io::Error| refused(format!("cannot be run: {error}"));
    let mut command = prepare(program)?;
    // A group of its own can be killed as one, and cannot read the terminal that a guest is using.
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let mut group = ProcessGroup(command.spawn().map_err(failed)?);
    let mut pipe = group.0.stdout.take().ok_or_else(|| refused("has no output".into()))?.take(MAX_SECRET_BYTES + 1);
    // Reserve it all, so that growing leaves no copy behind.
    let mut output = Zeroizing::new(Vec::<u8>::with_capacity(MAX_SECRET_BYTES as usize + 2));
    let reading = async {
        while pipe.read_buf(&mut *output).await? > 0 {}
        Ok::<_, std::io::Error>(())
    };
    let exited = async {
        group.0.wait().await.ok();
        tokio::time::sleep(READ_AFTER_EXIT).await;
    };
    tokio::select! {
        biased;
        read = reading => read.map_err(failed)?,
        () = exited => {}
    }
    if output.len() as u64 > MAX_SECRET_BYTES {
        return Err(refused(format!("printed more than {MAX_SECRET_BYTES} bytes")));
    }
    let status = group.0.wait().await.map_err(failed)?;
    if !status.success() {
        return Err(refused(format!("failed ({status}); run it yourself to see why")));
    }
    let text = std::str::from_utf8(&output).map_err(|_| refused("printed something other than UTF-8".into()))?;
    Some(Secret::trimmed(text))
        .filter(|text| !text.expose().is_empty())
        .ok_or_else(|| refused("printed nothing".into()))
}

/// Kills the program and its children when dropped, unless it has ended by itself.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // There is no id once it has been waited for, so this cannot hit a process that has reused it.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}
