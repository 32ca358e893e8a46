//! `keyhatch schema`: prints the JSON Schema of a file format.

use anyhow::Result;

use super::output;
use crate::config::{AgentProfile, Config, schema_of};
use crate::connector::Declaration;

#[derive(clap::Args)]
pub struct Args {
    format: FileFormat,
}

#[derive(Clone, clap::ValueEnum)]
enum FileFormat {
    Connector,
    Config,
    Agent,
}

pub fn run(args: &Args) -> Result<()> {
    Ok(output::json(&match args.format {
        FileFormat::Connector => schema_of::<Declaration>(),
        FileFormat::Config => schema_of::<Config>(),
        FileFormat::Agent => schema_of::<AgentProfile>(),
    })?)
}
