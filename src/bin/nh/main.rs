//! `nh`: the guest's way to call granted tools. Its only credential is the call token.

mod answer;
mod command;
mod exit;
mod gateway;
mod json;
mod link;
mod output;
mod pages;
mod select;

use std::process::ExitCode;

use keyhatch::wire::Verb;
use ureq::Body;
use ureq::http::Response;

use self::command::{Command, Options, USAGE};
use self::exit::{Exit, Stop};
use self::gateway::{Gateway, read_json};
use self::output::{note, print};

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
        (Verb::Call, Some(limit)) => pages::print_all(&gateway, request, limit, select.as_ref()),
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
