//! Resolves a host name to IP addresses, from the hosts file or else from DNS.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::lookup_ip::LookupIp;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::{Hosts, TokioResolver};

use crate::config::{EgressSettings, Pins};
use crate::model::host::literal_address;

const MAX_TTL: Duration = Duration::from_secs(3600);
const MAX_NEGATIVE_TTL: Duration = Duration::from_secs(5);

pub(super) struct Resolver {
    hosts: Hosts,
    /// An offline machine may have no name server. The error is deferred, so that hosts that need no DNS still work.
    dns: Result<TokioResolver>,
}

pub(super) struct ResolvedAddresses {
    pub addresses: Vec<IpAddr>,
    pub valid_until: Instant,
}

impl Resolver {
    pub fn new(settings: &EgressSettings, pins: &Pins) -> Result<Self> {
        let mut hosts = Hosts::default();
        match &settings.hosts_file {
            Some(path) => pins
                .open(path)
                .and_then(std::io::read_to_string)
                .and_then(|text| hosts.read_hosts_conf(text.trim_start_matches('\u{feff}').as_bytes()))
                .with_context(|| format!("cannot read {}", path.display()))?,
            None => hosts = Hosts::from_system().unwrap_or_default(),
        }
        Ok(Self { hosts, dns: dns_resolver(settings) })
    }

    /// The system's search domains apply only if `search`, so that otherwise only the allowed name is looked up.
    pub async fn resolve(&self, host: &str, search: bool) -> Result<ResolvedAddresses> {
        let fixed = |addresses| ResolvedAddresses { addresses, valid_until: Instant::now() + MAX_TTL };
        if let Some(address) = literal_address(host) {
            return Ok(fixed(vec![address]));
        }
        let mut name = Name::from_ascii(host)?;
        name.set_fqdn(!search);
        let listed = [RecordType::A, RecordType::AAAA]
            .map(|kind| self.hosts.lookup_static_host(&Query::query(name.clone(), kind)));
        let listed: Vec<IpAddr> = listed.into_iter().flatten().flat_map(LookupIp::from).collect();
        if !listed.is_empty() {
            return Ok(fixed(listed));
        }
        let dns = self.dns.as_ref().map_err(|error| anyhow::anyhow!("no name server: {error}"))?;
        let found = dns.lookup_ip(name).await?;
        Ok(ResolvedAddresses { addresses: found.iter().collect(), valid_until: found.valid_until() })
    }
}

fn dns_resolver(settings: &EgressSettings) -> Result<TokioResolver> {
    let servers = settings.nameservers.iter().map(|address| {
        let mut server = NameServerConfig::udp_and_tcp(address.0.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.0.port());
        server
    });
    let mut builder = match servers.collect::<Vec<_>>() {
        servers if servers.is_empty() => TokioResolver::builder_tokio()?,
        servers => TokioResolver::builder_with_config(
            ResolverConfig::from_name_servers(servers),
            TokioRuntimeProvider::default(),
        ),
    };
    let options = builder.options_mut();
    // IPv4 first: a network with no IPv6 route often drops packets silently.
    options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    options.use_hosts_file = ResolveHosts::Never;
    options.timeout = settings.timeouts.dns.0 / 2;
    options.positive_max_ttl = Some(MAX_TTL);
    options.negative_max_ttl = Some(MAX_NEGATIVE_TTL);
    Ok(builder.build()?)
}
