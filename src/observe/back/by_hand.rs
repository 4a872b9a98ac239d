//! Variables that pick an account, a provider or a toolchain. They hold no secret, so they are stored
//! and return after a reboot. Of the others that were set by hand, only the names are.

use crate::{
    env::{Environment, Secret},
    model::Settings,
    observe::Observed,
    secrecy::is_secret,
    store::{Record, Text},
};

const CHOICES: &str =
    "AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION CLOUDSDK_ACTIVE_CONFIG_NAME CLOUD_ML_REGION
    GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION KUBECONFIG GH_HOST GH_CONFIG_DIR
    OPENAI_BASE_URL OPENAI_API_BASE
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_EXTRA_CA_CERTS
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV JAVA_HOME RUSTUP_TOOLCHAIN";

/// How the names begin that a shell, a terminal or a tool sets by itself.
const INCIDENTAL: &str = "_ PWD OLDPWD SHLVL SHELL PS1 LINES COLUMNS TMUX TERM COLORTERM LOOP_ THE_LOOP_ SSH_ DISPLAY DIRENV_ npm_";

/// An address can carry a password before its host, or a key in its query.
fn may_hold_password(value: &Secret) -> bool {
    value.expose().to_string_lossy().contains(['@', '?', '#'])
}

/// Adds to a record what its running process was given by hand.
pub(super) fn store(settings: &Settings, record: &mut Record, observed: &Observed) {
    let Some((running, held)) =
        observed.running().and_then(|running| Some((running, running.root_environment()?)))
    else {
        return;
    };
    let (secrets, expected) = (observed.secrets(None), &observed.expected);
    let listed = settings.harnesses.all().iter().flat_map(|harness| &harness.remember);
    let names = CHOICES
        .split_whitespace()
        .chain(listed.chain(&settings.config.remember).map(String::as_str));
    for (name, value) in names.filter_map(|name| Some((name, held.get(name)?))) {
        if !(expected.covers(name)
            || is_secret(name, value)
            || may_hold_password(value)
            || secrets.are_in(value.expose()))
        {
            record.variables.insert(name.to_owned(), Text::new(value.expose()));
        }
    }
    // A pane's first process holds what tmux gave.
    let given = Some(running.job.leader)
        .filter(|leader| *leader != running.outermost())
        .and_then(|leader| leader.environment());
    let given: Environment = given.unwrap_or_default();
    let is_by_hand = |name: &&str| {
        !INCIDENTAL.split_whitespace().any(|start| name.starts_with(start))
            && !record.variables.contains_key(*name)
            && (!expected.covers(name) || expected.kept.contains_key(*name))
    };
    record.unstored = held.differing(&given).filter(is_by_hand).map(String::from).collect();
}
