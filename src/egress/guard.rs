//! The address guard, which prevents SSRF by deciding which IP addresses may be dialled.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::LazyLock;

use ipnet::IpNet;

/// An address that the guard has passed. Nothing else can be dialled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct VettedAddr(SocketAddr);

impl VettedAddr {
    pub fn get(self) -> SocketAddr {
        self.0
    }
}

pub(super) struct AddressGuard {
    pub own_ports: Vec<SocketAddr>,
}

impl AddressGuard {
    /// `private_allowed` is whether the host's name is in `allow_private`.
    pub fn vet(&self, address: SocketAddr, private_allowed: bool) -> Option<VettedAddr> {
        let open = match classify(address.ip()) {
            AddressClass::Public => true,
            AddressClass::Private => private_allowed,
            AddressClass::Forbidden => false,
        };
        (open && !self.is_own_port(address)).then_some(VettedAddr(address))
    }

    fn is_own_port(&self, address: SocketAddr) -> bool {
        // Binding succeeds only for this machine's addresses, and sends nothing.
        let is_local = || UdpSocket::bind((address.ip(), 0)).is_ok();
        let mut on_port = self.own_ports.iter().filter(|own| own.port() == address.port());
        on_port.any(|own| own.ip() == address.ip() || own.ip().is_unspecified() && is_local())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum AddressClass {
    Public,
    /// Allowed only for a host in `allow_private`.
    Private,
    Forbidden,
}

/// Based on IANA's special-purpose address registries. The longest matching prefix wins.
const RANGES: [(AddressClass, &[&str]); 3] = [
    (
        AddressClass::Public,
        &[
            "0.0.0.0/0",
            "2000::/3",
            // Reachable parts of the blocks for IETF protocols.
            "192.0.0.9/32",
            "192.0.0.10/32",
            "2001:1::1/128",
            "2001:1::2/128",
            "2001:1::3/128",
            "2001:3::/32",
            "2001:4:112::/48",
            "2001:20::/28",
            "2001:30::/28",
        ],
    ),
    (
        AddressClass::Private,
        &[
            "127.0.0.0/8",
            "::1/128",
            "10.0.0.0/8",
            "172.16.0.0/12",
            "192.168.0.0/16",
            "100.64.0.0/10",
            "fc00::/7",
            "fec0::/10",
            // The documentation and benchmarking ranges, which labs and VPNs use as private ones.
            "192.0.2.0/24",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "2001:db8::/32",
            "3fff::/20",
            "198.18.0.0/15",
            "2001:2::/48",
        ],
    ),
    (
        AddressClass::Forbidden,
        &[
            // All of IPv6 outside the ranges above: link-local, multicast, and the mapped, compatible, translated
            // and local NAT64 forms of IPv4 addresses.
            "::/0",
            "0.0.0.0/8",
            "169.254.0.0/16",
            "192.0.0.0/24",
            "192.88.99.0/24",
            "224.0.0.0/4",
            "240.0.0.0/4",
            // IETF protocols, Teredo among them, and 6to4.
            "2001::/23",
            "2002::/16",
            // Metadata services outside link-local: Azure, Alibaba, AWS, Google, Oracle, Scaleway, Linode.
            "168.63.129.16/32",
            "100.100.100.200/32",
            "fd00:ec2::/32",
            "fd20:ce::254/128",
            "fd00:c1::a9fe:a9fe/128",
            "fd00:42::42/128",
            "fd00:a9fe:a9fe::1/128",
        ],
    ),
];

static PARSED_RANGES: LazyLock<Vec<(IpNet, AddressClass)>> = LazyLock::new(|| {
    let ranges = RANGES.iter().flat_map(|(class, ranges)| ranges.iter().map(move |range| (range, *class)));
    ranges.filter_map(|(range, class)| Some((range.parse().ok()?, class))).collect()
});

fn classify(address: IpAddr) -> AddressClass {
    // An IPv6-only network reaches IPv4 hosts through NAT64, so classify the embedded IPv4 address.
    if let IpAddr::V6(v6) = address
        && let [0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0, inner @ ..] = v6.octets()
    {
        return if classify(Ipv4Addr::from(inner).into()) == AddressClass::Public {
            AddressClass::Public
        } else {
            AddressClass::Forbidden
        };
    }
    let longest =
        PARSED_RANGES.iter().filter(|(range, _)| range.contains(&address)).max_by_key(|(range, _)| range.prefix_len());
    longest.map_or(AddressClass::Forbidden, |(_, class)| *class)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only classifies the addresses; nothing is dialled.
    fn assert_passes(addresses: &str, by_default: bool, with_allow_private: bool) {
        let guard = AddressGuard { own_ports: vec![] };
        for address in addresses.split_whitespace() {
            let socket = SocketAddr::new(address.parse().unwrap(), 443);
            let passed = (guard.vet(socket, false).is_some(), guard.vet(socket, true).is_some());
            assert_eq!(passed, (by_default, with_allow_private), "{address}");
        }
    }

    #[test]
    fn every_range_parses() {
        assert_eq!(PARSED_RANGES.len(), RANGES.iter().map(|(_, ranges)| ranges.len()).sum::<usize>());
    }

    #[test]
    fn public_addresses_pass() {
        let addresses = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
            169.255.0.0 172.15.255.255 172.32.0.0 192.0.0.9 192.0.0.10 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255
            198.20.0.0 223.255.255.255 168.63.129.17 2600::1 2001:200::1 2001:1::1 2001:1::3 2001:3::1 2001:4:112::1
            2001:20::1 2001:30::1 2003::1 64:ff9b::b00:1";
        assert_passes(addresses, true, true);
    }

    #[test]
    fn private_addresses_pass_only_with_allow_private() {
        let addresses = "127.0.0.1 127.255.255.255 10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0
            192.168.255.255 100.64.0.0 100.127.255.255 192.0.2.1 198.51.100.1 203.0.113.1 198.18.0.0 198.19.255.255
            ::1 fc00::1 fdff::1 fec0::1 2001:db8::1 3fff::1 2001:2::1";
        assert_passes(addresses, false, true);
    }

    #[test]
    fn link_local_metadata_and_reserved_addresses_never_pass() {
        let addresses = "0.0.0.0 0.255.255.255 169.254.0.0 169.254.169.254 169.254.255.255 168.63.129.16 100.100.100.200
            192.0.0.8 192.0.0.192 192.88.99.1 224.0.0.1 239.255.255.255 240.0.0.0 255.255.255.255 :: fe80::1 febf::1 ff02::1
            fd00:ec2::254 fd00:ec2::23 fd20:ce::254 fd00:c1::a9fe:a9fe fd00:42::42 fd00:a9fe:a9fe::1 100::1 100:0:0:1::1
            5f00::1 2001:1::4 2001:1ff::1";
        assert_passes(addresses, false, false);
    }

    #[test]
    fn ipv4_inside_ipv6_gets_no_further() {
        let addresses = "::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::127.0.0.1
            64:ff9b::169.254.169.254 64:ff9b::10.0.0.1 64:ff9b:1::b00:1 2002:7f00:1:: 2002:a9fe:a9fe::1 2001:0:b00:1::80ff:fffe";
        assert_passes(addresses, false, false);
    }

    #[test]
    fn own_ports_never_pass() {
        let guard =
            AddressGuard { own_ports: vec!["127.0.0.1:3100".parse().unwrap(), "0.0.0.0:3001".parse().unwrap()] };
        let passes = |address: &str| guard.vet(address.parse().unwrap(), true).is_some();
        assert!(!passes("127.0.0.1:3100") && !passes("127.0.0.1:3001") && !passes("127.0.0.9:3001"));
        assert!(passes("127.0.0.1:3002") && passes("127.0.0.9:3100"));
    }
}
