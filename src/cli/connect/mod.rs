//! `keyhatch connect`: signs in to a connector's account by OAuth, and stores the credential.

mod loopback;

use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::{Result, ensure};

use self::loopback::Loopback;
use super::context::{Context, author, find, find_connector};
use super::output;
use crate::admin::{Admin, CredentialBody, Precondition, callback_path};
use crate::config::outside_command;
use crate::connector::Connector;
use crate::model::text::{is_valid_id, quote, visible};

#[derive(clap::Args)]
pub struct Args {
    /// The connector to sign in to
    connector: String,
    /// Ask only for the scopes of these tools [default: all]
    #[arg(long, value_name = "TOOL", num_args = 1.., value_delimiter = ',')]
    tools: Vec<String>,
    /// The name of the credential [default: CONNECTOR_oauth]
    #[arg(long = "as", value_name = "REF")]
    reference: Option<String>,
    /// Only this actor's workspaces may use it
    #[arg(long)]
    actor: Option<String>,
    /// Enter a code on any device, for a machine with no browser
    #[arg(long)]
    device: bool,
    /// The port on 127.0.0.1 that the provider redirects to [default: any free one]
    #[arg(long, conflicts_with = "device")]
    port: Option<u16>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    context.apply_change(async |admin| connect(context, admin, args).await)
}

async fn connect(context: &Context, admin: &Admin, args: Args) -> Result<()> {
    let generation = admin.registry.current();
    let (snapshot, id) = (&generation.snapshot, &args.connector);
    let connector = find_connector(id, &snapshot.authority.connectors)?;
    ensure!(connector.auth.consent().is_some(), "`{id}` declares no OAuth sign-in; use `keyhatch credential add`");
    let reference = args.reference.unwrap_or_else(|| format!("{id}_oauth"));
    let replaced = snapshot.authority.accounts.get(&reference).cloned();
    // Checked now, so that nobody consents in vain.
    let is_taken = snapshot.config.credentials.contains_key(&reference)
        || replaced.as_ref().is_some_and(|old| old.connector.id != *id);
    ensure!(!is_taken && is_valid_id(&reference, ".:@"), "{} is taken or not a valid id; use --as", quote(&reference));
    let actor = args.actor.or_else(|| replaced.as_ref()?.actor.clone());
    let scopes = scopes_of(connector, &args.tools)?;

    let signed_in = if args.device {
        let flow = admin.begin_sign_in(connector, scopes, replaced, None).await?;
        let show = |page: &str, code: &str| eprintln!("Open {}\nand enter the code {}", visible(page), visible(code));
        flow.by_device_code(&generation.access, connector, show).await?
    } else {
        let loopback = Loopback::bind(args.port.unwrap_or_default()).await?;
        let flow = admin.begin_sign_in(connector, scopes, replaced, Some(&loopback.origin)).await;
        // A port that was picked at random is not one to register.
        let flow = flow.map_err(|mut error| {
            if args.port.is_none() {
                error.message = error.message.replace(&loopback.origin, "http://127.0.0.1");
            }
            error
        })?;
        open_browser(&flow.authorize_url()?);
        let query = loopback.wait_for_redirect(&callback_path(id), flow.state()).await?;
        flow.redeem(&generation.access, connector, |name| query.get(name).cloned()).await?
    };
    let body = CredentialBody { connector: id.clone(), actor, ..signed_in.into() };
    let view = admin.put_credential(&author(), reference, body, Precondition::default()).await?;
    match &view.verify {
        _ if context.json => output::json(&view)?,
        Some(verified) if verified.is_inconclusive() => {
            output::line(format!("{}: signed in; {verified}", view.reference))?
        }
        _ => output::line(format!("{}: signed in", view.reference))?,
    }
    Ok(())
}

fn scopes_of(connector: &Connector, tools: &[String]) -> Result<Vec<String>> {
    ensure!(tools.is_empty() || connector.mcp.is_none(), "an MCP server names its own scopes, so leave --tools out");
    for name in tools {
        find("tool", name, &connector.tools)?;
    }
    let chosen = connector.tools.values().filter(|tool| tools.is_empty() || tools.contains(&tool.name));
    Ok(chosen.flat_map(|tool| tool.scopes.iter().cloned()).collect())
}

/// The URL is printed in any case, so a browser that does not start is not an error.
fn open_browser(url: &str) {
    eprintln!("Open this page to sign in:\n{url}");
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = std::env::var("BROWSER").ok().or_else(|| std::io::stderr().is_terminal().then(|| opener.into()));
    if let Some(Ok(mut command)) = program.as_deref().map(outside_command) {
        command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
    }
}
