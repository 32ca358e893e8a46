//! `keyhatch connector add`: stores a connector from a file, or one for a remote MCP server.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use crate::admin::{ConnectorBody, Precondition};
use crate::catalog::check_files;
use crate::cli::context::{Context, author};
use crate::cli::output;
use crate::config::{Diagnostics, Document};
use crate::model::host::Origin;
use crate::model::text::visible;

#[derive(clap::Args)]
pub struct Args {
    /// A connector file; or with --mcp, the new connector's id
    #[arg(value_name = "FILE|ID")]
    source: String,
    /// The endpoint of a remote MCP server
    #[arg(long, value_name = "URL")]
    mcp: Option<String>,
    /// Store it even if that disconnects credentials, which cannot be undone
    #[arg(long)]
    replace: bool,
}

pub fn run(context: &Context, Args { source, mcp, replace }: Args) -> Result<()> {
    ensure!(!source.contains("://"), "for a remote MCP server, use `keyhatch connector add ID --mcp URL`");
    let body = match mcp {
        Some(url) => for_mcp_server(&source, &url)?,
        None => read(Path::new(&source))?,
    };
    let id = body.0["id"].as_str().unwrap_or_default().to_string();
    let view = context.apply_change(async |admin| {
        let lost = admin.credentials_at_stake(&id, &body).join(", ");
        ensure!(
            replace || lost.is_empty(),
            "this changes the hosts or auth of `{id}`; to disconnect {lost}, add --replace"
        );
        Ok(admin.put_connector(&author(), id, body, Precondition::default()).await?)
    })?;
    if context.json {
        return Ok(output::json(&view)?);
    }
    let hosts = view.connector.iter().filter_map(|connector| connector["hosts"].as_array()).flatten();
    let hosts = Vec::from_iter(hosts.filter_map(|host| host.as_str())).join(", ");
    let hosts = if hosts.is_empty() { "the hosts that they name" } else { &hosts };
    output::line(format!("{}: stored; its credentials go to {hosts}", view.id))?;
    if let Some(references) = view.disconnected.filter(|references| !references.is_empty()) {
        output::line(visible(&format!("Its hosts or auth changed. Connect these again: {}", references.join(", "))))?;
    }
    Ok(())
}

/// Checks the file first, so that errors have their lines.
fn read(path: &Path) -> Result<ConnectorBody> {
    let (document, mut errors) = (Document::read(path)?, Diagnostics::default());
    check_files(&[path.into()], &mut errors.0);
    ensure!(errors.0.is_empty(), errors);
    Ok(document.into_typed()?)
}

/// An open server works at once. For any other, signing in discovers its OAuth endpoints.
fn for_mcp_server(id: &str, url: &str) -> Result<ConnectorBody> {
    let parsed = url.parse().context("--mcp takes a whole URL, such as https://mcp.example/mcp")?;
    let origin = Origin::of(&parsed).map_err(anyhow::Error::msg)?;
    Ok(ConnectorBody(json!({
        "schema": 1,
        "id": id,
        "description": format!("The MCP server at {}.", origin.authority()),
        "kind": "mcp",
        "server_url": url.trim(),
        "hosts": [origin.pattern()],
        "auth": {"type": "none", "consent": {}},
    })))
}
