//! URLs that every client would read alike.

use ureq::http::Uri;

/// Reads an `http` or `https` URL with a plain host, a valid port, and no query or fragment.
pub fn parse(text: &str) -> Option<Uri> {
    let url: Uri = text.parse().ok()?;
    let host = url.host().filter(|host| !host.is_empty())?;
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._[:]".contains(c));
    // `Uri` takes a port that is out of range for none, which would mean the default one.
    let has_valid_port = url.port_u16().is_some() || url.authority()?.as_str().ends_with(host);
    let is_web = matches!(url.scheme_str()?, "http" | "https");
    (is_web && is_plain && has_valid_port && !text.contains(['?', '#', '\\'])).then_some(url)
}

pub fn is_tls(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}
