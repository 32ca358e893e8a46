//! Prints an upstream's response: its body to standard output, and its status and notable headers to standard error.

use std::io::{self, Write};

use keyhatch::wire;
use ureq::Body;
use ureq::http::Response;

use crate::exit::{ExitError, ExitStatus};
use crate::json;
use crate::output::{copy_to_stdout, note};
use crate::select::{Select, select_error};

pub fn print(mut response: Response<Body>, select: Option<&Select>) -> Result<ExitStatus, ExitError> {
    let (failed, notes) = (is_error(&response), notes(&response));
    let source = response.body_mut().as_reader();
    // Skip `--select` for an error, whose body does not have the shape that the expression expects.
    let ended_line = match select.filter(|_| !failed) {
        Some(select) => print_selected(&json::read(source)?, select).map(|()| true),
        None => Ok(copy_to_stdout(source)?),
    };
    // Terminals and agents' shells merge both streams, so start the notes on a new line.
    if matches!(ended_line, Ok(false)) && !notes.is_empty() {
        writeln!(io::stderr()).ok();
    }
    notes.iter().for_each(|text| note(text));
    ended_line.map(|_| if failed { ExitStatus::UpstreamError } else { ExitStatus::Ok })
}

fn print_selected(body: &[u8], select: &Select) -> Result<(), ExitError> {
    if body.is_empty() {
        return Ok(());
    }
    select.print(&json::parse(body).map_err(|error| select_error(&error, &String::from_utf8_lossy(body)))?)
}

pub fn is_error(response: &Response<Body>) -> bool {
    !response.status().is_success() && !has_outcome(response, "ok") || has_outcome(response, "upstream_error")
}

pub fn is_mock(response: &Response<Body>) -> bool {
    has_outcome(response, "mock")
}

pub fn notes(response: &Response<Body>) -> Vec<String> {
    let (status, failed) = (response.status(), is_error(response));
    let headers = response.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let noted = headers.filter(|(name, value)| wire::is_notable_header(name, value, failed));
    let verdict = match failed {
        true if status.is_success() => Some("the service reported an error in its response".into()),
        true => Some(format!("the service returned {status}")),
        false => is_mock(response).then(|| "mock mode: this is an example, and nothing was sent".into()),
    };
    noted.map(|(name, value)| format!("{name}: {value}")).chain(verdict).collect()
}

fn has_outcome(response: &Response<Body>, outcome: &str) -> bool {
    response.headers().get(wire::OUTCOME_HEADER).is_some_and(|value| value == outcome)
}
