//! `keyhatch connector`: lists, shows, stores and imports connectors.

mod accept;
mod add;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::context::{Context, find_connector};
use super::output;
use crate::admin::Precondition;
use crate::config::Document;
use crate::connector::openapi;
use crate::model::host;
use crate::model::text::visible;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in, configured and stored connectors
    List,
    /// Show one connector and its tools
    Show { id: String },
    /// Store a connector, or replace a stored one. A change to its hosts or auth disconnects its credentials
    Add(add::Args),
    /// Remove a stored connector, and disconnect its credentials
    Remove { id: String },
    /// Show the tools that an MCP server has added or changed, and accept them
    Accept(accept::Args),
    /// Print a connector made from a Swagger 2.0 or OpenAPI 3 description
    ImportOpenapi(ImportArgs),
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The description, in JSON or YAML
    file: PathBuf,
    /// The connector's id
    #[arg(long)]
    id: String,
    /// Take the operations with this tag, in which `*` stands for any text. May be repeated [default: every operation]
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Take the operations with this id or tool name, in which `*` stands for any text. May be repeated
    #[arg(long = "operation", value_name = "ID")]
    operations: Vec<String>,
    /// Send every call here, in place of the description's servers
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::List => list(context),
        Command::Show { id } => show(context, &id),
        Command::Add(args) => add::run(context, args),
        Command::Remove { id } => context.apply_change(async |admin| {
            Ok(admin.delete_connector(&super::context::author(), id, Precondition::default()).await?)
        }),
        Command::Accept(args) => accept::run(context, args),
        Command::ImportOpenapi(args) => import(context, args),
    }
}

fn list(context: &Context) -> Result<()> {
    let connectors = context.load()?.authority.connectors;
    if context.json {
        return Ok(output::json(&connectors.values().map(|connector| connector.to_json()).collect::<Vec<_>>())?);
    }
    let rows =
        connectors.values().map(|c| [c.id.clone(), c.name.clone(), c.tools.len().to_string(), c.description.clone()]);
    Ok(output::table(["ID", "NAME", "TOOLS", "DESCRIPTION"], rows)?)
}

fn show(context: &Context, id: &str) -> Result<()> {
    let connectors = context.load()?.authority.connectors;
    let connector = find_connector(id, &connectors)?;
    if context.json {
        return Ok(output::json(&connector.to_json())?);
    }
    let hosts =
        if connector.takes_hosts_from_grant() { "named by each grant".into() } else { host::list(&connector.hosts) };
    let fields: Vec<&str> = connector.auth.fields().iter().map(|field| field.key.as_str()).collect();
    output::line(visible(&format!("{id} ({}): {}", connector.name, connector.description)))?;
    output::line(format!(
        "hosts: {hosts}\ncredential fields: {}\n",
        if fields.is_empty() { "none".into() } else { fields.join(", ") }
    ))?;
    if connector.needs_discovery() {
        return Ok(output::line(format!("No tools are known yet. `keyhatch connector accept {id}` asks the server."))?);
    }
    let rows = connector.tools.values().map(|tool| {
        let request = format!("{} {}", tool.method, tool.url.as_deref().unwrap_or("(the `url` argument)"));
        [tool.name.clone(), tool.kind.as_str().into(), request]
    });
    Ok(output::table(["TOOL", "KIND", "REQUEST"], rows)?)
}

fn import(context: &Context, ImportArgs { file, id, tags, operations, server }: ImportArgs) -> Result<()> {
    ensure!(
        !file.to_string_lossy().contains("://"),
        "nothing is fetched. Download the description, and name the file."
    );
    let options = openapi::ImportOptions { id, tags, operations, server };
    let import = openapi::import(&Document::read_data(&file)?, &options).map_err(anyhow::Error::msg)?;
    import.notes.iter().for_each(|note| eprintln!("{note}"));
    let declaration = import.declaration.context("no operation could be imported")?;
    let yaml = openapi::to_yaml(&declaration)?;
    let hosts: Vec<&str> =
        declaration["hosts"].as_array().into_iter().flatten().filter_map(|host| host.as_str()).collect();
    eprintln!(
        "imported {} of {} operations; the credential will go to {}",
        import.imported,
        import.selected,
        hosts.join(", ")
    );
    Ok(if context.json { output::json(&declaration) } else { output::line(yaml.trim_end()) }?)
}
