//! The flags of `run` that allow hosts with no credential.

use crate::cli::context::parse_flag;
use crate::config::EgressSettings;
use crate::model::host::{HostPattern, is_loopback, literal_address};
use crate::model::host_list::HostOrList;
use crate::model::workspace::Allow;

#[derive(clap::Args)]
pub struct AllowArgs {
    /// Allow a host, with no credential. @npm, @pypi, @crates, @go and @apt allow downloads from that registry
    #[arg(long, value_name = "HOST", num_args = 1.., value_delimiter = ',', value_parser = parse_flag::<HostOrList>)]
    allow: Vec<HostOrList>,
    /// Allow a host whose name leads to a private address
    #[arg(long, value_name = "HOST", num_args = 1.., value_delimiter = ',', value_parser = parse_flag::<HostPattern>)]
    allow_private: Vec<HostPattern>,
}

impl AllowArgs {
    pub fn entries(&self) -> Vec<Allow> {
        let private = self.allow_private.iter().cloned().map(HostOrList::Host);
        self.allow.iter().cloned().chain(private).map(Allow::Host).collect()
    }

    /// Whoever types `localhost` or an address knows where it leads. Any other name leads where its DNS server says.
    pub fn open_private(&self, egress: &mut EgressSettings) {
        let is_fixed = |host: &&HostPattern| is_address_or_loopback(host.name());
        for host in self.allow.iter().flat_map(HostOrList::hosts).filter(is_fixed).chain(&self.allow_private) {
            // In this list, no port would mean every port.
            let ports = host.port().map_or(vec![443, 80], |port| vec![port]);
            egress.private_by_flag.extend(ports.into_iter().map(|port| host.with_port(port)));
        }
    }
}

/// Whether `--allow` opens this host even at a private address.
pub(super) fn is_address_or_loopback(host: &str) -> bool {
    is_loopback(host) || literal_address(host).is_some()
}
