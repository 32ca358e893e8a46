//! `nh`: the guest's way to call granted tools. Its only credential is the call token.

mod client;
mod command;
mod exit;
mod json;
mod link_header;
mod output;
mod pagination;
mod response;
mod select;

use std::process::ExitCode;

use keyhatch::wire::Verb;
use ureq::Body;
use ureq::http::Response;

use self::client::{GatewayClient, read_json};
use self::command::{CallOptions, Command, USAGE};
use self::exit::{ExitError, ExitStatus};
use self::output::{note, print};

fn main() -> ExitCode {
    let exit = run().unwrap_or_else(|ExitError(exit, message)| {
        note(&message);
        exit
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<ExitStatus, ExitError> {
    let (request, CallOptions { wait, select, max_pages }) = match Command::parse(std::env::args_os().skip(1))? {
        Command::Help => return print(USAGE.as_bytes()),
        Command::Version => return print(concat!("nh ", env!("CARGO_PKG_VERSION"), "\n").as_bytes()),
        Command::Send { request, options } => (request, options),
    };
    let gateway = GatewayClient::from_env()?;
    match (request.verb, max_pages) {
        (Verb::Call, Some(limit)) => pagination::print_all(&gateway, request, limit, select.as_ref()),
        (Verb::Call, None) => response::print(gateway.send(&request, wait)?, select.as_ref()),
        _ => print_text(gateway.send(&request, wait)?),
    }
}

fn print_text(mut response: Response<Body>) -> Result<ExitStatus, ExitError> {
    #[derive(serde::Deserialize)]
    struct TextResponse {
        text: String,
    }
    print(read_json::<TextResponse>(&mut response)?.text.as_bytes())
}
