//! The flag of `run` that lets the user's browser reach a server in the sandbox.

use anyhow::{Result, ensure};

use crate::cli::context::parse_flag;
use crate::config::Config;
use crate::model::published_port::PublishedPort;
use crate::policy::Workspace;
use crate::sandbox::{Guest, Publication};
use crate::server::EmbeddedGateway;

#[derive(clap::Args)]
pub struct PublishArgs {
    /// Let your browser reach the command's web server at this port. 8080:3000 reaches its port 3000 at 8080
    #[arg(long, value_name = "PORT", num_args = 1.., value_delimiter = ',', conflicts_with = "no_isolation")]
    #[arg(value_parser = parse_flag::<PublishedPort>)]
    publish: Vec<PublishedPort>,
}

impl PublishArgs {
    /// A flag replaces what the workspace keeps for the same port of the sandbox.
    pub fn bind(
        self,
        mut kept: Vec<PublishedPort>,
        workspace: &Workspace,
        config: &Config,
    ) -> Result<Vec<Publication>> {
        kept.retain(|kept| self.publish.iter().all(|named| named.inside != kept.inside));
        let mut ports = Vec::<PublishedPort>::new();
        for port @ PublishedPort { outside, inside } in self.publish.into_iter().chain(kept) {
            if ports.contains(&port) {
                continue;
            }
            ensure!(
                outside == 0 || ports.iter().all(|known| known.outside != outside),
                "cannot publish port {outside} twice\nhint: --publish 0:{inside} picks a free one."
            );
            // At the console's address, a page of the guest's could ask the user for the admin token.
            ensure!(
                outside == 0 || config.listen.addresses().iter().all(|own| own.port() != outside),
                "cannot publish port {outside}: `listen` gives it to Keyhatch\nhint: --publish 0:{inside} picks a free one."
            );
            ensure!(
                !workspace.ports().any(|taken| taken == inside),
                "cannot publish port {inside}: in the sandbox, it leads to the hosts that the command may reach"
            );
            ports.push(port);
        }
        Publication::bind_all(&ports)
    }
}

/// A sentence for `NH_PROMPT`.
pub(super) fn prompt(publications: &[Publication]) -> Option<String> {
    publications.first()?;
    let each = Vec::from_iter(publications.iter().map(Publication::describe)).join(" and ");
    Some(format!(
        "In the user's browser, your {each} once you serve it. Give them that URL; you yourself use localhost."
    ))
}

pub(super) fn serve(publications: Vec<Publication>, guest: &Guest, embedded: &EmbeddedGateway) -> Result<()> {
    let Some(open_socket) = &guest.open_socket else { return Ok(()) };
    for publication in publications {
        let line = publication.describe();
        embedded.block_on(async { publication.serve(open_socket.clone()) })?;
        eprintln!("keyhatch: {line}");
    }
    Ok(())
}
