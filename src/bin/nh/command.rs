//! The command line.

use std::ffi::OsString;
use std::time::Duration;

use keyhatch::wire::{ShimRequest, Verb};
use serde_json::value::RawValue;

use crate::{Exit, Stop, USAGE};

/// Arguments stay as they were typed, so that numbers keep their digits and the gateway sees a repeated key.
pub type Request = ShimRequest<Box<RawValue>>;

pub enum Command {
    Help,
    Version,
    Ask { request: Request, wait: Duration },
}

impl Command {
    pub fn parse(args: impl Iterator<Item = OsString>) -> Result<Self, Stop> {
        let mut args = args.map(|arg| arg.into_string().map_err(|_| wrong("an argument is not UTF-8".into())));
        let (mut words, mut wait) = (Vec::new(), Duration::ZERO);
        while let Some(arg) = args.next().transpose()? {
            match arg.split_once('=').unwrap_or((&arg, "")) {
                ("-h" | "--help", _) => return Ok(Self::Help),
                ("-V" | "--version", _) => return Ok(Self::Version),
                ("--wait", "") => wait = span(&args.next().transpose()?.unwrap_or_default())?,
                ("--wait", value) => wait = span(value)?,
                (flag, _) if flag.starts_with("--") => {
                    return Err(wrong(format!(
                        "there is no option {flag}\nhint: Arguments are one JSON object: '{{\"name\": \"value\"}}'."
                    )));
                }
                _ => words.push(arg),
            }
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (verb, args) = match words[..] {
            ["help", ..] => return Ok(Self::Help),
            ["list"] => (Verb::List, None),
            ["list", _] | ["docs", _] | ["docs", _, _] => (Verb::Docs, None),
            ["call", _, _] => (Verb::Call, None),
            ["call", _, _, args] => (Verb::Call, Some(read_args(args)?)),
            _ => return Err(wrong(format!("wrong usage\n\n{}", USAGE.trim_end()))),
        };
        let word = |index: usize| words.get(index).map(|word| word.to_string());
        Ok(Self::Ask { request: ShimRequest { verb, connector: word(1), tool: word(2), args }, wait })
    }
}

fn read_args(given: &str) -> Result<Box<RawValue>, Stop> {
    let text = match given.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path),
        None if given == "-" => std::io::read_to_string(std::io::stdin()),
        None => Ok(given.into()),
    };
    let text = text.map_err(|error| wrong(format!("cannot read the arguments from {given}: {error}")))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        wrong(format!(
            "the arguments are not JSON: {error}\nhint: Give one object in single quotes: '{{\"name\": \"value\"}}'."
        ))
    })
}

fn span(text: &str) -> Result<Duration, Stop> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| wrong("--wait takes a length of time, such as 30s or 10m".into()))
}

fn wrong(message: String) -> Stop {
    Stop(Exit::Usage, message)
}
