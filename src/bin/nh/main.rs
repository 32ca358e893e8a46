//! `nh`: the guest's way to call granted tools. It holds no power but its call token.

mod answer;
mod command;
mod gateway;
mod json;
mod link;
mod pages;
mod select;

use std::io::{self, Read, Write};
use std::process::ExitCode;

use keyhatch::wire::Verb;
use ureq::Body;
use ureq::http::Response;

use self::command::{Command, Options};
use self::gateway::{Gateway, read_json};

const USAGE: &str = "\
nh calls tools on the user's accounts. Credentials are added outside this sandbox.

  nh list [WORD…]                the tools that you may call, or those that match
  nh docs CONNECTOR [TOOL]       parameters and an example
  nh call CONNECTOR TOOL [ARGS]  ARGS is 'JSON', @FILE, or - for standard input
      --select 'JQ'              print only this of a JSON answer, such as '.[] | {id, title}'
      --all                      every page of a list as one answer; each page is a call
      --max-pages 100            where --all stops
      --wait 10m                 keep waiting for a person's approval

The answer goes to standard output, all else to standard error.
Exit status: 0 ok, 1 the service reported an error, 2 wrong usage or arguments,
3 refused, 4 awaiting approval, 5 the gateway or the service could not be reached,
6 --all stopped before the last page.
";

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Ok = 0,
    UpstreamError = 1,
    Usage = 2,
    Refused = 3,
    AwaitingApproval = 4,
    Unreachable = 5,
    Incomplete = 6,
}

/// How `nh` ends when it has something to say on standard error.
struct Stop(Exit, String);

fn main() -> ExitCode {
    let exit = run().unwrap_or_else(|Stop(exit, message)| {
        note(&message);
        exit
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<Exit, Stop> {
    let (request, Options { wait, select, most_pages }) = match Command::parse(std::env::args_os().skip(1))? {
        Command::Help => return print(USAGE.as_bytes()),
        Command::Version => return print(concat!("nh ", env!("CARGO_PKG_VERSION"), "\n").as_bytes()),
        Command::Ask { request, options } => (request, options),
    };
    let gateway = Gateway::from_env()?;
    match (request.verb, most_pages) {
        (Verb::Call, Some(most)) => pages::print_all(&gateway, request, most, select.as_ref()),
        (Verb::Call, None) => answer::print(gateway.ask(&request, wait)?, select.as_ref()),
        _ => print_page(gateway.ask(&request, wait)?),
    }
}

fn print_page(mut response: Response<Body>) -> Result<Exit, Stop> {
    #[derive(serde::Deserialize)]
    struct Page {
        text: String,
    }
    print(read_json::<Page>(&mut response)?.text.as_bytes())
}

fn print(text: &[u8]) -> Result<Exit, Stop> {
    copy_out(text).map(|_| Exit::Ok)
}

/// Flushes each piece, so that a stream of events arrives as it is sent. Tells whether the last line was ended.
fn copy_out(mut source: impl Read) -> Result<bool, Stop> {
    let (mut stdout, mut buffer, mut ended_line) = (io::stdout().lock(), vec![0; 64 * 1024], true);
    loop {
        let length = source.read(&mut buffer).map_err(|_| {
            Stop(
                Exit::Unreachable,
                "upstream_failed: the answer was cut short, so what was printed is incomplete".into(),
            )
        })?;
        match stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush()) {
            Ok(()) if length > 0 => ended_line = buffer[length - 1] == b'\n',
            Ok(()) => return Ok(ended_line),
            Err(error) => return unwritten(&error).map(|()| ended_line),
        }
    }
}

/// A reader that has had enough, such as `head`, is no fault.
fn unwritten(error: &io::Error) -> Result<(), Stop> {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Stop(Exit::Unreachable, format!("cannot write the answer: {error}"))),
    }
}

fn note(message: &str) {
    writeln!(io::stderr(), "nh: {message}").ok();
}
