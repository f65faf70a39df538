//! Filters for network addresses, from `ansible.utils` and `community.general`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::Filter;
use super::numbers::generator;
use crate::template::Error;
use crate::template::call::Call;
use crate::value::Value;

/// The blocks that are not reachable from the internet, by IANA's registries of special addresses.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "ansible.utils.ipaddr(query='')",
        "The address, or a fact about it; false if it is none. Filters a list.",
        |call| each(call, &call.input, |_| true),
    ),
    Filter::new("ansible.utils.ipv4(query='')", "As `ipaddr`, for IPv4 only.", |call| {
        each(call, &call.input, |ip| ip.is_ipv4())
    }),
    Filter::new("ansible.utils.ipv6(query='')", "As `ipaddr`, for IPv6 only.", |call| {
        each(call, &call.input, |ip| ip.is_ipv6())
    }),
    Filter::new("ansible.utils.ipwrap()", "With brackets around an IPv6 address.", |call| {
        let wrap = |value: &Value| Address::read(value).map_or_else(|| value.clone(), |address| address.wrapped());
        Ok(call.input.as_list().map_or_else(|| wrap(&call.input), |list| list.iter().map(wrap).collect()))
    }),
    Filter::new("ansible.utils.ipmath(amount)", "The address `amount` further on.", |call| {
        let address = Address::read(&call.input).ok_or_else(|| call.refusal("needs an IP address"))?;
        let moved =
            offset(address.net.addr(), call.int("amount")?).ok_or_else(|| call.refusal("ran out of addresses"))?;
        Ok(text(moved))
    }),
    Filter::new("ansible.utils.nthhost(query)", "A network's address of this index; false if there is none.", |call| {
        let index = call.int("query")?;
        Ok(Address::read(&call.input).and_then(|address| address.nth(index)).map_or(false.into(), text))
    }),
    Filter::new(
        "ansible.utils.network_in_network(test)",
        "Whether the network holds the address or network `test`.",
        |call| {
            let both = Address::read(&call.input).zip(Address::read(call.arg("test")));
            Ok(both.is_some_and(|(outer, inner)| outer.net.contains(&inner.net)).into())
        },
    ),
    Filter::new("community.general.random_mac(seed=None)", "A MAC address that starts with the input.", random_mac),
];

struct Address {
    net: IpNet,
    has_prefix: bool,
}

fn text(shown: impl ToString) -> Value {
    shown.to_string().into()
}

fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

fn integer(number: u128) -> Value {
    i128::try_from(number).map_or_else(|_| text(number), Value::Int)
}

fn offset(ip: IpAddr, amount: i64) -> Option<IpAddr> {
    let moved = number(ip).checked_add_signed(amount.into())?;
    Some(if ip.is_ipv4() {
        Ipv4Addr::from_bits(moved.try_into().ok()?).into()
    } else {
        Ipv6Addr::from_bits(moved).into()
    })
}

impl Address {
    fn read(value: &Value) -> Option<Address> {
        let written = value.to_string();
        let (ip, prefix) = written.split_once('/').map_or((&*written, None), |(ip, prefix)| (ip, Some(prefix)));
        let ip: IpAddr = match ip.parse::<u128>() {
            Ok(bits) => {
                u32::try_from(bits).map_or(Ipv6Addr::from_bits(bits).into(), |bits| Ipv4Addr::from_bits(bits).into())
            }
            Err(_) => ip.parse().ok()?,
        };
        let net = match prefix.map(|prefix| prefix.parse().map_err(|_| prefix)) {
            None => ip.into(),
            Some(Ok(length)) => IpNet::new(ip, length).ok()?,
            Some(Err(mask)) => IpNet::with_netmask(ip, mask.parse().ok()?).ok()?,
        };
        Some(Address { net, has_prefix: prefix.is_some() })
    }

    fn shown(&self) -> Value {
        if self.has_prefix { text(self.net) } else { text(self.net.addr()) }
    }

    fn wrapped(&self) -> Value {
        match (self.net.addr(), self.has_prefix) {
            (IpAddr::V4(_), _) => self.shown(),
            (ip, true) => format!("[{ip}]/{}", self.net.prefix_len()).into(),
            (ip, false) => format!("[{ip}]").into(),
        }
    }

    fn nth(&self, index: i64) -> Option<IpAddr> {
        let found = if index < 0 { offset(self.net.broadcast(), index + 1) } else { offset(self.net.network(), index) };
        found.filter(|ip| self.net.contains(ip))
    }

    fn query(&self, query: &str) -> Option<Value> {
        let (net, ip) = (self.net, self.net.addr());
        let host_bits = net.max_prefix_len() - net.prefix_len();
        let is_host = host_bits <= 1 || ip != net.network();
        let is_private =
            || PRIVATE.split_whitespace().any(|block| block.parse().is_ok_and(|block: IpNet| block.contains(&ip)));
        let shown_if = |holds: bool| holds.then(|| self.shown()).into();
        let usable = |inset| self.nth(inset).filter(|_| host_bits > 0).map(text).into();
        Some(match query {
            "" => self.shown(),
            "bool" => true.into(),
            "address" | "ip" => is_host.then(|| text(ip)).into(),
            "host" => is_host.then(|| text(net)).into(),
            "host/prefix" | "address/prefix" => {
                if is_host {
                    text(net)
                } else {
                    false.into()
                }
            }
            "cidr" => text(net),
            "network" | "network_id" => text(net.network()),
            "subnet" | "network/prefix" => text(net.trunc()),
            "net" => (host_bits > 0 && ip == net.network()).then(|| text(net)).into(),
            "netmask" => text(net.netmask()),
            "hostmask" | "wildcard" => text(net.hostmask()),
            "prefix" => u32::from(net.prefix_len()).into(),
            "broadcast" => (host_bits > 1).then(|| text(net.broadcast())).into(),
            "first_usable" => usable(i64::from(host_bits > 1)),
            "last_usable" => usable(-1 - i64::from(host_bits > 1)),
            "size" => 1u128.checked_shl(host_bits.into()).map_or(Value::Float(u128::MAX as f64), integer),
            "version" => if ip.is_ipv4() { 4 } else { 6 }.into(),
            "int" if self.has_prefix => format!("{}/{}", number(ip), net.prefix_len()).into(),
            "int" => integer(number(ip)),
            "public" => shown_if(!is_private() && !ip.is_multicast()),
            "private" => shown_if(is_private()),
            "loopback" => shown_if(ip.is_loopback()),
            "multicast" => shown_if(ip.is_multicast()),
            "wrap" => self.wrapped(),
            other => match other.parse() {
                Ok(_) if host_bits == 0 => self.shown(),
                Ok(index) => self.nth(index).map_or(false.into(), |ip| format!("{ip}/{}", net.prefix_len()).into()),
                Err(_) => shown_if(Address::read(&other.into())?.net.contains(&net)),
            },
        })
    }
}

fn each(call: &Call<'_>, value: &Value, is_wanted: fn(IpAddr) -> bool) -> Result<Value, Error> {
    if let Some(list) = value.as_list() {
        let answers = list.iter().map(|item| each(call, item, is_wanted));
        return answers.filter(|answer| answer.as_ref().map_or(true, Value::is_truthy)).collect();
    }
    let query = call.arg("query").to_string();
    match Address::read(value).filter(|address| is_wanted(address.net.addr())) {
        Some(address) => {
            address.query(&query).ok_or_else(|| call.refusal(format_args!("does not know the query `{query}`")))
        }
        None => Ok(false.into()),
    }
}

fn random_mac(call: &Call<'_>) -> Result<Value, Error> {
    let prefix = call.input_str()?.to_lowercase();
    let mut bytes: Vec<String> = prefix.split(':').map(String::from).collect();
    if bytes.len() > 5 || bytes.iter().any(|byte| byte.len() != 2 || hex::decode(byte).is_err()) {
        return Err(call.refusal("needs one to five hex bytes, with colons between them"));
    }
    // Ten hex digits, the first not zero: a seed must give the address that it gives in Ansible.
    let digits = (1 << 36) + generator(call, call.optional("seed")).wide_below(15 << 36);
    bytes.extend((0..5).rev().map(|byte| format!("{:02x}", digits >> (8 * byte) & 0xff)));
    Ok(bytes[..6].join(":").into())
}
