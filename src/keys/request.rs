//! Sending one key, and judging the response.

use std::{
    io::{ErrorKind, Read},
    path::PathBuf,
    time::Duration,
};

use ureq::{
    Agent, Body, Error, Proxy,
    http::{HeaderValue, Response, Uri},
    tls::TlsConfig,
};

use super::{
    Answer, Doubt,
    providers::{Key, Provider},
    proxy, roots, url,
};
use crate::env::{Environment, Secret};

/// As much of an error's body as is searched for its cause.
const MAX_BODY: u64 = 64 << 10;

/// It has no `Debug`: a URL or a proxy may be as secret as the key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    provider: &'static Provider,
    pub url: Uri,
    credential: (&'static str, HeaderValue),
    pub proxy: Option<Proxy>,
    ca_files: Vec<PathBuf>,
}

impl Request {
    pub fn new(
        provider: &'static Provider,
        key: &Key,
        value: &Secret,
        env: &Environment,
    ) -> Result<Self, Doubt> {
        if value.is_unresolved() {
            return Err("it is an unresolved reference");
        }
        let text = value.expose().to_str().filter(|text| text.is_ascii());
        let header = text
            .and_then(|text| HeaderValue::try_from(format!("{}{text}", key.prefix)).ok())
            .ok_or("it holds a character that no header can")?;
        // A password in the URL would compete with the key for the Authorization header.
        let url = url::parse(&provider.url(env)?)
            .filter(|url| url.authority().is_some_and(|part| !part.as_str().contains('@')))
            .ok_or("the base URL is not a plain http or https URL")?;
        Ok(Self {
            provider,
            credential: (key.header, header),
            proxy: proxy::for_url(&url, env)?,
            ca_files: roots::files(env),
            url,
        })
    }

    pub fn send(&self, patience: Duration) -> Answer {
        let config = Agent::config_builder()
            // Even `None` must be said: the default is this process's own proxy.
            .proxy(self.proxy.clone())
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(patience))
            .user_agent(concat!("loop/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(roots::load(&self.ca_files)).build());
        let (header, value) = &self.credential;
        let mut request = config.build().new_agent().get(&self.url).header(*header, value);
        for &(header, value) in self.provider.headers {
            request = request.header(header, value);
        }
        match request.call() {
            Ok(response) => self.judge(response),
            Err(error) => Answer::Unproven(cause(&error).into()),
        }
    }

    fn judge(&self, response: Response<Body>) -> Answer {
        let status = response.status().as_u16();
        let says = |text: Option<&str>| {
            text.is_some_and(|text| {
                let mut body = Vec::new();
                // What came before a failure still counts.
                let _ = response.into_body().into_reader().take(MAX_BODY).read_to_end(&mut body);
                String::from_utf8_lossy(&body).contains(text)
            })
        };
        let unproven = |why: &str| Answer::Unproven(format!("the answer was HTTP {status}{why}"));
        match status {
            200..300 => Answer::Accepted,
            300..400 => unproven(", a redirect, which is not followed"),
            400 => match says(self.provider.bad_key) {
                true => Answer::Rejected { status },
                false => unproven(""),
            },
            401 => match says(self.provider.wrong_request) {
                true => unproven(", but only because such a key may not list models"),
                false => Answer::Rejected { status },
            },
            _ => unproven(""),
        }
    }
}

/// An error's own text may hold the URL, or what a server said.
fn cause(error: &Error) -> &'static str {
    const TLS: &str = "TLS failed, perhaps on a certificate that is not trusted";
    match error {
        Error::Timeout(_) => "no answer came in time",
        Error::ConnectProxyFailed(_) => "the proxy did not let the request through",
        Error::Protocol(_) | Error::LargeResponseHeader(..) => "the answer could not be read",
        Error::Tls(_) | Error::Rustls(_) => TLS,
        Error::Io(error) if error.kind() == ErrorKind::InvalidData => TLS,
        _ => "the connection failed",
    }
}
