//! `nh`: the guest's way to call granted tools. It holds no power but its call token.

mod command;
mod gateway;

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use keyhatch::wire::{self, Code, ErrorBody, Verb};
use ureq::Body;
use ureq::http::Response;

use self::command::Command;
use self::gateway::Gateway;

const USAGE: &str = "\
nh calls tools on the user's accounts. Credentials are added outside this sandbox.

  nh list                        the tools that you may call
  nh docs CONNECTOR [TOOL]       parameters and an example
  nh call CONNECTOR TOOL [ARGS]  ARGS is 'JSON', @FILE, or - for standard input
      --wait 10m                 keep waiting for a person's approval

The answer goes to standard output, all else to standard error.
Exit status: 0 ok, 1 the service reported an error, 2 wrong usage or arguments,
3 refused, 4 awaiting approval, 5 the gateway or the service could not be reached.
";

/// Headers that tell a caller how to go on.
const NOTED_HEADERS: [&str; 5] = ["link", "location", "retry-after", "x-next-page", "x-total-count"];
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Ok = 0,
    UpstreamError = 1,
    Usage = 2,
    Refused = 3,
    AwaitingApproval = 4,
    Unreachable = 5,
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
    let (request, wait) = match Command::parse(std::env::args_os().skip(1))? {
        Command::Help => return print(USAGE.as_bytes()),
        Command::Version => return print(concat!("nh ", env!("CARGO_PKG_VERSION"), "\n").as_bytes()),
        Command::Ask { request, wait } => (request, wait),
    };
    let gateway = Gateway::from_env()?;
    let started = Instant::now();
    loop {
        let mut response = gateway.ask(&request)?;
        if !response.headers().contains_key(wire::ERROR_HEADER) {
            return if request.verb == Verb::Call { print_answer(response) } else { print_page(response) };
        }
        let ErrorBody { error } = read_json(&mut response)?;
        let exit = match response.status().as_u16() {
            _ if error.code == Code::ApprovalPending.as_str() => Exit::AwaitingApproval,
            400 | 413 | 422 => Exit::Usage,
            500.. => Exit::Unreachable,
            _ => Exit::Refused,
        };
        if error.approval_id.is_none() || exit != Exit::AwaitingApproval || started.elapsed() >= wait {
            return Err(Stop(
                exit,
                format!("{}: {}\nhint: {}", error.code, error.message.replace('\n', "\n  "), error.hint),
            ));
        }
        std::thread::sleep(RETRY_PAUSE);
    }
}

fn print_page(mut response: Response<Body>) -> Result<Exit, Stop> {
    #[derive(serde::Deserialize)]
    struct Page {
        text: String,
    }
    print(read_json::<Page>(&mut response)?.text.as_bytes())
}

fn print_answer(mut response: Response<Body>) -> Result<Exit, Stop> {
    if !response.headers().contains_key(wire::CALL_ID_HEADER) {
        return Err(not_the_gateway(&response));
    }
    let ended_line = copy_out(response.body_mut().as_reader())?;
    let mut notes = Vec::new();
    let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
    let outcome = header(wire::OUTCOME_HEADER);
    let failed = !response.status().is_success() || outcome == Some("upstream_error");
    for (name, value) in response.headers() {
        let is_noted =
            NOTED_HEADERS.contains(&name.as_str()) || name.as_str().contains("ratelimit") && (failed || value == "0");
        if let Some(value) = value.to_str().ok().filter(|_| is_noted) {
            notes.push(format!("{name}: {value}"));
        }
    }
    notes.extend(match outcome {
        Some("upstream_error") => Some("the service reported an error in its answer".into()),
        Some("mock") => Some("mock mode: this is an example, and nothing was sent".into()),
        _ => failed.then(|| format!("the service answered {}", response.status())),
    });
    // Terminals and agents' shells show both streams as one.
    if !ended_line && !notes.is_empty() {
        writeln!(io::stderr()).ok();
    }
    notes.iter().for_each(|text| note(text));
    Ok(if failed { Exit::UpstreamError } else { Exit::Ok })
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
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                return Err(Stop(Exit::Unreachable, format!("cannot write the answer: {error}")));
            }
            _ => return Ok(ended_line),
        }
    }
}

fn read_json<T: serde::de::DeserializeOwned>(response: &mut Response<Body>) -> Result<T, Stop> {
    let parsed = response.body_mut().read_to_vec().ok().and_then(|body| serde_json::from_slice(&body).ok());
    parsed.ok_or_else(|| not_the_gateway(response))
}

fn not_the_gateway(response: &Response<Body>) -> Stop {
    Stop(Exit::Unreachable, format!("something other than the gateway answered at NH_API_URL ({})", response.status()))
}

fn note(message: &str) {
    writeln!(io::stderr(), "nh: {message}").ok();
}
