//! `keyhatch connector accept`: shows the tools that an MCP server has added or changed, and accepts them.

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};

use crate::admin::{Accept, Discover, Listing};
use crate::cli::context::{Context, author};
use crate::cli::output;
use crate::connector::mcp::Offer;
use crate::model::text::visible;

#[derive(clap::Args)]
pub struct Args {
    /// The connector's id
    id: String,
    /// Only what the server shows to this credential [default: to each]
    #[arg(long, value_name = "REF")]
    credential: Option<String>,
    /// Accept just the tool that was shown with this digest. May be repeated
    #[arg(long = "digest", value_name = "DIGEST", conflicts_with = "yes")]
    digests: Vec<String>,
    /// Accept all that is shown, without asking
    #[arg(long)]
    yes: bool,
}

pub fn run(context: &Context, Args { id, credential, mut digests, yes }: Args) -> Result<()> {
    let review = context.with_admin(async |admin| Ok(admin.discover_tools(&id, Discover { credential }).await?))?;
    ensure!(
        !review.listings.is_empty(),
        "`{id}` has no credential to ask with: use `keyhatch credential add`, or `keyhatch run --with {id} -- nh list`"
    );
    if context.json { output::json(&review) } else { review.listings.iter().try_for_each(|one| show(&id, one)) }?;
    if digests.is_empty() {
        digests.extend(review.listings.iter().flat_map(|listing| &listing.withheld).map(|tool| tool.digest.clone()));
        if !digests.is_empty() && !yes && !confirm()? {
            bail!("nothing was accepted. Accept one tool with --digest DIGEST, or all with --yes.");
        }
    }
    if !digests.is_empty() {
        let count = digests.len();
        context.apply_change(async |admin| Ok(admin.accept_tools(&author(), id, Accept { digests }).await?))?;
        eprintln!("Accepted {count}.");
    }
    ensure!(review.listings.iter().all(|listing| listing.error.is_none()), "the server's tools could not be listed");
    Ok(())
}

fn show(
    id: &str,
    Listing { credential, asked, error, tools, withheld, left_out, unknown }: &Listing,
) -> std::io::Result<()> {
    let whose = credential.as_ref().map(|reference| format!(" with {reference}")).unwrap_or_default();
    let mut lines = vec![format!("{id}{whose}: {} in force, {} withheld", tools.len(), withheld.len())];
    lines.extend(error.iter().map(|error| format!("cannot be listed now: {error}")));
    lines.extend((!asked).then(|| "not asked now, as the credential is unavailable: this is the last listing".into()));
    lines.extend(unknown.iter().map(|(name, hint)| format!("named by you, and not offered: {name}. {hint}")));
    lines.extend(left_out.iter().map(|(name, why)| format!("left out: {name}: {why}")));
    for tool in withheld {
        let state = if tool.accepted.is_some() { "changed" } else { "new" };
        lines.extend([String::new(), format!("{state}: {} (digest {})", tool.tool, tool.digest)]);
        let before = tool.accepted.as_ref().map(definition_lines);
        for (index, now) in definition_lines(&tool.offered).into_iter().enumerate() {
            match before.as_ref().map(|before| &before[index]) {
                Some(was) if *was == now => {}
                was => lines.extend(was.map(|was| format!("  - {was}")).into_iter().chain([format!("  + {now}")])),
            }
        }
    }
    lines.iter().try_for_each(|line| output::line(visible(line)))
}

fn definition_lines(Offer { description, input, read_only, destructive }: &Offer) -> [String; 3] {
    [
        format!("description: {description}"),
        format!("input: {input}"),
        format!("hints: read_only {read_only}, destructive {destructive}"),
    ]
}

fn confirm() -> Result<bool> {
    let mut reply = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("\nAccept all of these? [y/N] ");
        std::io::stdin().read_line(&mut reply)?;
    }
    Ok(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()))
}
