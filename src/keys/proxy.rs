//! The proxy that an environment gives for a URL.

use std::net::IpAddr;

use ureq::{Proxy, http::Uri};

use super::{Doubt, agreed, setting, url};
use crate::env::Environment;

const DISAGREE: Doubt = "the upper and lower case proxy variables disagree";

pub fn for_url(target: &Uri, env: &Environment) -> Result<Option<Proxy>, Doubt> {
    let cases = |name: &str| {
        [setting(env, name), setting(env, &name.to_ascii_lowercase())].into_iter().flatten()
    };
    let is_set = |name: &&str| cases(name).next().is_some();
    let own = if url::is_tls(target) { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(name) = [own, "ALL_PROXY", "HTTP_PROXY"].into_iter().find(is_set) else {
        return Ok(None);
    };
    if agreed(cases("NO_PROXY").map(|list| exempts(&list, target)), DISAGREE)? == Some(true) {
        return Ok(None);
    } else if name == "HTTP_PROXY" && name != own {
        return Err("only HTTP_PROXY is set, which some agents use for HTTPS and some do not");
    }
    let proxies = cases(name).map(|proxy| {
        let scheme = if proxy.contains("://") { "" } else { "http://" };
        format!("{scheme}{}", proxy.trim_end_matches('/'))
    });
    agreed(proxies, DISAGREE)?
        .filter(|proxy| url::parse(proxy).is_some())
        .and_then(|proxy| Proxy::new(&proxy).ok())
        .map(Some)
        .ok_or("the proxy is not a plain http or https URL")
}

/// Whether a `NO_PROXY` list has `*`, the host, a domain above it, or a network that holds it.
fn exempts(list: &str, target: &Uri) -> bool {
    let host = target.host().unwrap_or_default().to_ascii_lowercase();
    let host = host.trim_matches(['[', ']']);
    let port =
        format!(":{}", target.port_u16().unwrap_or(if url::is_tls(target) { 443 } else { 80 }));
    let address = host.parse::<IpAddr>();
    list.to_ascii_lowercase().split([',', ' ']).any(|entry| {
        let name = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let domain = name.trim_start_matches("*.").trim_start_matches('.');
        match address {
            _ if entry == "*" => true,
            Ok(address) => holds(name, address) == Some(true),
            Err(_) if domain.is_empty() => false,
            Err(_) => {
                host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
        }
    })
}

/// Whether `network`, an address with an optional `/bits`, holds `address`.
fn holds(network: &str, address: IpAddr) -> Option<bool> {
    let (first, bits) = network.split_once('/').unwrap_or((network, "128"));
    let (shared, width) = match (first.parse().ok()?, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(shared >= bits.parse::<u32>().ok()?.min(width))
}
