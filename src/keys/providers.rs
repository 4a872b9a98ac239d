//! The keys that `loop` knows, and where each provider takes them.

use super::{Doubt, agreed, setting};
use crate::env::Environment;

#[derive(PartialEq, Eq, Hash)]
pub struct Provider {
    pub name: &'static str,
    pub keys: &'static [Key],
    /// The base URL when no variable gives one.
    default_base: &'static str,
    base_variables: &'static [&'static str],
    /// A variable that gives a host as `gh` reads it, in place of a base URL.
    host_variable: Option<&'static str>,
    /// Variables that, when on, send an agent's requests some other way.
    switches: &'static [&'static str],
    /// What to GET, below the base URL. It is not billed.
    path: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// Text by which a 400 says that the key is bad.
    pub bad_key: Option<&'static str>,
    /// Text by which a 401 says that the key may be good, but not for this request.
    pub wrong_request: Option<&'static str>,
}

/// A variable, and how its value is sent.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    pub name: &'static str,
    pub header: &'static str,
    pub prefix: &'static str,
}

const fn bearer(name: &'static str) -> Key {
    Key { name, header: "authorization", prefix: "Bearer " }
}

pub static PROVIDERS: [Provider; 4] = [
    Provider {
        name: "Anthropic",
        keys: &[
            Key { name: "ANTHROPIC_API_KEY", header: "x-api-key", prefix: "" },
            bearer("ANTHROPIC_AUTH_TOKEN"),
        ],
        default_base: "https://api.anthropic.com",
        base_variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
        host_variable: None,
        switches: &[
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_USE_MANTLE",
            "CLAUDE_CODE_USE_ANTHROPIC_AWS",
            "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
            "ANTHROPIC_UNIX_SOCKET",
            // A gateway may route by them, or answer 401 without them.
            "ANTHROPIC_CUSTOM_HEADERS",
        ],
        path: "/v1/models",
        headers: &[("anthropic-version", "2023-06-01")],
        bad_key: None,
        wrong_request: Some("OAuth authentication is currently not supported"),
    },
    Provider {
        name: "OpenAI",
        keys: &[bearer("OPENAI_API_KEY")],
        default_base: "https://api.openai.com/v1",
        base_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        host_variable: None,
        switches: &["OPENAI_API_TYPE", "AZURE_OPENAI_ENDPOINT"],
        path: "/models",
        headers: &[],
        bad_key: None,
        // A restricted key can use models without being allowed to list them.
        wrong_request: Some("Missing scopes"),
    },
    Provider {
        name: "Gemini",
        // GOOGLE_API_KEY is left out: it may as well be for Vertex AI, or for Maps.
        keys: &[Key { name: "GEMINI_API_KEY", header: "x-goog-api-key", prefix: "" }],
        default_base: "https://generativelanguage.googleapis.com",
        base_variables: &["GOOGLE_GEMINI_BASE_URL"],
        host_variable: None,
        // Clients differ on whether the last two include the API's version.
        switches: &["GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_API_BASE", "GEMINI_BASE_URL"],
        path: "/v1beta/models",
        headers: &[],
        bad_key: Some("API_KEY_INVALID"),
        wrong_request: None,
    },
    Provider {
        name: "GitHub",
        keys: &[bearer("GH_TOKEN"), bearer("GITHUB_TOKEN")],
        default_base: "https://api.github.com",
        base_variables: &["GITHUB_API_URL"],
        host_variable: Some("GH_HOST"),
        switches: &[],
        // Unlike /user, it takes an app's token too.
        path: "/rate_limit",
        headers: &[("accept", "application/vnd.github+json")],
        bad_key: None,
        wrong_request: None,
    },
];

/// What a switch is set to when it changes nothing. The last two are for `OPENAI_API_TYPE`.
const OFF: [&str; 6] = ["0", "false", "no", "off", "openai", "open_ai"];

impl Provider {
    /// The URL at which an agent on `env` would have its key tried.
    pub fn url(&self, env: &Environment) -> Result<String, Doubt> {
        let mut switches = self.switches.iter().filter_map(|name| setting(env, name));
        if switches.any(|value| !OFF.contains(&value.to_ascii_lowercase().as_str())) {
            return Err("the environment selects another cloud, route or set of headers");
        }
        let host = self.host_variable.and_then(|name| setting(env, name));
        let of_host = host.as_deref().map(github_base).transpose()?;
        let bases = self.base_variables.iter().filter_map(|name| setting(env, name)).chain(of_host);
        let bases = bases.map(|base| base.trim_end_matches('/').to_owned());
        let base = agreed(bases, "two base URLs disagree")?;
        Ok(format!("{}{}", base.as_deref().unwrap_or(self.default_base), self.path))
    }
}

/// `gh` sends these tokens to github.com and to subdomains of ghe.com, and to no other host.
fn github_base(host: &str) -> Result<String, Doubt> {
    let host = host.to_ascii_lowercase();
    let is_tenant = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if host == "github.com" || host.strip_suffix(".ghe.com").is_some_and(is_tenant) {
        Ok(format!("https://api.{host}"))
    } else {
        Err("GH_HOST names a server whose token is GH_ENTERPRISE_TOKEN")
    }
}
