use anyhow::Result;

use super::{Context, find, output};
use crate::model::host;
use crate::model::text::visible;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in and configured connectors
    List,
    /// Show one connector and its tools
    Show { id: String },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let connectors = context.load()?.authority.connectors;
    match command {
        Command::List if context.json => {
            output::json(&connectors.values().map(|connector| connector.outline()).collect::<Vec<_>>())?
        }
        Command::List => output::table(
            ["ID", "NAME", "TOOLS", "DESCRIPTION"],
            connectors
                .values()
                .map(|c| [c.id.clone(), c.name.clone(), c.tools.len().to_string(), c.description.clone()]),
        )?,
        Command::Show { id } if context.json => output::json(&find("connector", &id, &connectors)?.outline())?,
        Command::Show { id } => {
            let connector = find("connector", &id, &connectors)?;
            let hosts = if connector.is_open() { "named by each grant".into() } else { host::list(&connector.hosts) };
            let fields: Vec<&str> = connector.auth.fields().iter().map(|field| field.key.as_str()).collect();
            output::line(visible(&format!("{id} ({}): {}", connector.name, connector.description)))?;
            output::line(format!(
                "hosts: {hosts}\ncredential fields: {}\n",
                if fields.is_empty() { "none".into() } else { fields.join(", ") }
            ))?;
            let rows = connector.tools.values().map(|tool| {
                let request = format!("{} {}", tool.method, tool.url.as_deref().unwrap_or("(the `url` argument)"));
                [tool.name.clone(), tool.kind.as_str().into(), request]
            });
            output::table(["TOOL", "KIND", "REQUEST"], rows)?;
        }
    }
    Ok(())
}
