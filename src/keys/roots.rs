//! The certificate authorities that a trial trusts.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use ureq::tls::{Certificate, PemItem, RootCerts, parse_pem};

use crate::env::Environment;

const VARIABLES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"];

/// Where Debian, Fedora, openSUSE and Alpine keep the system's.
const BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Several times the size of a system's bundle.
const MAX_FILE: u64 = 4 << 20;

/// The CA files that `env` names. A relative path is left out: it starts at the agent's folder.
pub fn files(env: &Environment) -> Vec<PathBuf> {
    let paths = VARIABLES.iter().filter_map(|name| Some(PathBuf::from(env.get(name)?.expose())));
    paths.filter(|path| path.is_absolute()).collect()
}

/// Those in `files` and the system's, or the built-in ones if that makes none.
pub fn load(files: &[PathBuf]) -> RootCerts {
    let system = BUNDLES.iter().map(Path::new).find(|path| path.is_file());
    let paths = files.iter().map(PathBuf::as_path).chain(system);
    let roots: Vec<_> = paths.filter_map(read).flatten().collect();
    if roots.is_empty() { RootCerts::WebPki } else { roots.into() }
}

fn read(path: &Path) -> Option<Vec<Certificate<'static>>> {
    // Opening a pipe would outlast the time limit.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut pem = Vec::new();
    file.take(MAX_FILE).read_to_end(&mut pem).ok()?;
    let certificates = parse_pem(&pem).map_while(Result::ok).filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    });
    Some(certificates.collect())
}
