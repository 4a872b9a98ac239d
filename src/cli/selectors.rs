//! The flags by which commands pick agents.

use std::path::PathBuf;

use super::context::App;
use crate::{
    argv::quote,
    failure::{Failure, Result},
    model::{Filter, Pick},
    store::resolve,
};

/// Each kind narrows the others, and a command's names too.
#[derive(clap::Args, Default)]
pub struct Selectors {
    /// Only agents of this kind, such as claude; may be repeated
    #[arg(long = "agent", value_name = "KIND")]
    kinds: Vec<String>,
    /// Only agents in this folder or below it
    #[arg(long = "in", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Only those whose keys or other variables are out of date
    #[arg(long, help_heading = "Selection", hide_short_help = true)]
    pub stale: bool,
    /// Only those whose program, login or settings have changed
    #[arg(long, help_heading = "Selection", hide_short_help = true)]
    pub outdated: bool,
}

impl Selectors {
    pub fn filter(&self) -> Option<Filter> {
        (self.stale || self.outdated)
            .then_some(Filter { stale: self.stale, outdated: self.outdated })
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.folder.is_none() && self.filter().is_none()
    }

    pub fn pick(&self, names: &[String], app: &App) -> Result<Pick> {
        let caller = &app.settings.caller;
        let real = |folder: &PathBuf| {
            resolve(folder, &caller.cwd, &caller.home).canonicalize().map_err(|error| {
                Failure::refusal(
                    format!("--in {}: {error}", folder.display()),
                    "name a folder that exists",
                )
            })
        };
        Ok(Pick {
            kinds: self.kinds.clone(),
            folder: self.folder.as_ref().map(real).transpose()?,
            behind: self.filter(),
            ..Pick::named(names.into())
        })
    }

    /// For a command that takes everyone only when told to.
    pub fn pick_some(&self, names: &[String], all: bool, app: &App) -> Result<Pick> {
        if !all && names.is_empty() && self.is_empty() {
            return Err(nothing_selected());
        }
        self.pick(names, app)
    }
}

pub fn nothing_selected() -> Failure {
    Failure::refusal(
        "no agent is selected",
        "name some, or pass --all, --agent KIND, --in DIR, --stale or --outdated",
    )
}

/// The words that pick the same agents again, each after a space.
pub fn words(pick: &Pick) -> String {
    let flagged = |flag: &'static str| move |value: &String| format!(" {flag} {}", quote(value));
    let names = pick.names.iter().map(|name| format!(" {}", quote(name)));
    (names.chain(pick.kinds.iter().map(flagged("--agent"))))
        .chain(pick.folder.iter().map(|folder| format!(" --in {}", quote(folder))))
        .chain(pick.work_items.iter().map(flagged("--work-item")))
        .chain(pick.except.iter().map(flagged("--except")))
        .collect()
}
