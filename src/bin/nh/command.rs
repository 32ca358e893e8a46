//! Parses the command line of `nh`.

use std::ffi::OsString;
use std::time::Duration;

use keyhatch::wire::{ShimRequest, Verb};
use serde_json::value::RawValue;

use crate::exit::{ExitError, ExitStatus};
use crate::select::Select;

pub const USAGE: &str = "\
nh calls tools on the user's accounts. Credentials are added outside this sandbox.

  nh list [WORD…]                the tools that you may call, or those that match
  nh docs CONNECTOR [TOOL]       parameters and an example
  nh call CONNECTOR TOOL [ARGS]  ARGS is 'JSON', @FILE, or - for standard input
      --select 'JQ'              print only this of a JSON response, such as '.[] | {id, title}'
      --all                      every page of a list as one response; each page is a call
      --max-pages 100            where --all stops
      --wait 10m                 keep waiting for a person's approval

The response goes to standard output, all else to standard error.
Exit status: 0 ok, 1 the service reported an error, 2 wrong usage or arguments,
3 refused, 4 awaiting approval, 5 the gateway or the service could not be reached,
6 --all stopped before the last page.
";

const DEFAULT_MAX_PAGES: usize = 100;

/// Arguments stay as they were typed, so that numbers keep their digits and the gateway sees a repeated key.
pub type GatewayRequest = ShimRequest<Box<RawValue>>;

pub enum Command {
    Help,
    Version,
    Send { request: GatewayRequest, options: CallOptions },
}

#[derive(Default)]
pub struct CallOptions {
    pub wait: Duration,
    pub select: Option<Select>,
    /// Set by `--all` or `--max-pages`. If it is `None`, only one page is fetched.
    pub max_pages: Option<usize>,
}

impl Command {
    pub fn parse(args: impl Iterator<Item = OsString>) -> Result<Self, ExitError> {
        let mut args = args.map(|arg| arg.into_string().map_err(|_| usage_error("an argument is not UTF-8".into())));
        let (mut words, mut options) = (Vec::new(), CallOptions::default());
        while let Some(arg) = args.next().transpose()? {
            let (name, attached) = arg.split_once('=').map_or((&*arg, None), |(name, value)| (name, Some(value)));
            let mut value = || match attached {
                Some(value) => Ok(value.to_string()),
                None => args.next().unwrap_or_else(|| Err(usage_error(format!("{name} needs a value")))),
            };
            match (name, attached) {
                ("-h" | "--help", _) => return Ok(Self::Help),
                ("-V" | "--version", _) => return Ok(Self::Version),
                ("--wait", _) => options.wait = parse_wait(&value()?)?,
                ("--select", _) => options.select = Some(Select::compile(&value()?)?),
                ("--all", None) => options.max_pages = options.max_pages.or(Some(DEFAULT_MAX_PAGES)),
                ("--all", Some(_)) => return Err(usage_error("--all takes no value; see --max-pages".into())),
                ("--max-pages", _) => {
                    let limit = value()?.parse().ok().filter(|limit| *limit > 0);
                    options.max_pages =
                        Some(limit.ok_or_else(|| usage_error("--max-pages takes a number from 1".into()))?);
                }
                (flag, _) if flag.starts_with('-') && flag != "-" => {
                    return Err(usage_error(format!(
                        "there is no option {flag}\nhint: Arguments are one JSON object: '{{\"name\": \"value\"}}'."
                    )));
                }
                _ => words.push(arg),
            }
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (verb, args) = match words[..] {
            ["help", ..] => return Ok(Self::Help),
            ["list", ..] => (Verb::List, None),
            ["docs", _] | ["docs", _, _] => (Verb::Docs, None),
            ["call", _, _] => (Verb::Call, None),
            ["call", _, _, args] => (Verb::Call, Some(read_args(args)?)),
            _ => return Err(usage_error(format!("wrong usage\n\n{}", USAGE.trim_end()))),
        };
        if verb != Verb::Call && (options.select.is_some() || options.max_pages.is_some()) {
            return Err(usage_error("--select and --all are for `nh call`".into()));
        }
        let search = (verb == Verb::List && words.len() > 1).then(|| words[1..].join(" "));
        let word = |index: usize| words.get(index).filter(|_| verb != Verb::List).map(|word| word.to_string());
        Ok(Self::Send { request: ShimRequest { verb, connector: word(1), tool: word(2), args, search }, options })
    }
}

fn read_args(given: &str) -> Result<Box<RawValue>, ExitError> {
    let text = match given.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path),
        None if given == "-" => std::io::read_to_string(std::io::stdin()),
        None => Ok(given.into()),
    };
    let text = text.map_err(|error| usage_error(format!("cannot read the arguments from {given}: {error}")))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        usage_error(format!(
            "the arguments are not JSON: {error}\nhint: Give one object in single quotes: '{{\"name\": \"value\"}}'."
        ))
    })
}

fn parse_wait(text: &str) -> Result<Duration, ExitError> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| usage_error("--wait takes a length of time, such as 30s or 10m".into()))
}

fn usage_error(message: String) -> ExitError {
    ExitError(ExitStatus::Usage, message)
}
