//! `audit`: whatever of this user's still holds a retired value. It changes nothing.

mod files;
mod processes;

use std::{collections::HashSet, path::PathBuf};

use serde::Serialize;

use crate::{
    control::PaneId,
    env::Secret,
    failure::{Failure, Result},
    harness::Agent,
    model::{Purpose, Reading, Request, Settings},
    observe::{Retired, look, look_at_records},
    secrecy::{
        Needle, {self},
    },
    site::Site,
    store::KnownValue,
};

/// In the order of urgency.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum Hideout {
    Agent,
    Process,
    Shell,
    Tmux,
    #[default]
    File,
}

/// One holder. The JSON keys are a promise to users.
#[derive(Debug, Default, Serialize)]
pub struct Trove {
    pub kind: Hideout,
    /// The variable that holds it, or else the name under which it was declared.
    pub name: Option<String>,
    pub pid: Option<i32>,
    pub pane: Option<PaneId>,
    pub path: Option<String>,
    pub cure: String,
    /// A process's name, one of tmux's environments, or the folder under which a file was found.
    #[serde(skip)]
    pub place: String,
}

#[derive(Default)]
pub struct Audit {
    pub holders: Vec<Trove>,
    pub unread: Vec<String>,
    /// How many values were looked for.
    pub sought: usize,
    /// Whether a source still gives the one that was asked for.
    pub is_still_given: bool,
}

struct Hunt<'a> {
    settings: &'a Settings,
    retired: Retired,
    /// The files and folders to go through.
    places: Vec<PathBuf>,
    audit: Audit,
}

/// The value that the operator gives has no name.
fn name_of(value: &KnownValue) -> Option<String> {
    Some(value.name.clone()).filter(|name| !name.is_empty())
}

/// `progress` hears how many bytes of files have been read.
pub async fn audit(
    site: &Site,
    settings: &Settings,
    extra: Option<Secret>,
    progress: &dyn Fn(u64),
) -> Result<Audit> {
    let mut known = Vec::new();
    if let Some(value) = extra {
        let short = || {
            Failure::refusal(
                "the value has under 12 bytes, so it would turn up by chance",
                "give the whole key on standard input",
            )
        };
        known.push(KnownValue {
            name: String::new(),
            needle: Needle::of(&value).ok_or_else(short)?,
            source: None,
        });
        secrecy::learn(&[("KEY", value.expose())].into_iter().collect());
    }
    let request =
        Request { purpose: Purpose::Show, reading: Reading::Everyone, ..Request::default() };
    let fleet = match look(site, settings, &request).await {
        Ok(fleet) => fleet,
        // Asking it for its environments will tell of that.
        Err(_) => look_at_records(site, settings, &request).await?,
    };
    let mut unread = Vec::from_iter(
        fleet
            .sources()
            .failures()
            .map(|failure| failure.cause.clone())
            .chain(fleet.stored_values.clone().err()),
    );
    let is_still_given = fleet
        .retired
        .known
        .iter()
        .any(|it| it.source.is_some() && known.iter().any(|asked| asked.needle == it.needle));
    known.extend(fleet.retired.known.clone());
    for state in site.state.siblings() {
        known.extend(
            state
                .known_values()
                .map_err(|why| unread.push(why))
                .into_iter()
                .flatten()
                .filter(|it| it.source.is_none()),
        );
    }
    let mut needles = HashSet::new();
    known.retain(|value| needles.insert(value.needle.clone()) && value.source.is_none());
    if known.extract_if(.., |value| !value.needle.can_be_found()).count() > 0 {
        unread.push("some values were retired on another machine, or before the home folder was restored; give each with --value -".into());
    }

    let audit = Audit { unread, sought: known.len(), is_still_given, ..Audit::default() };
    let mut hunt =
        Hunt { settings, retired: Retired { known, is_changed: false }, places: Vec::new(), audit };
    if hunt.audit.sought > 0 {
        hunt.through_processes(site).await;
        for record in fleet.everyone().map(|it| &it.session.record) {
            let env = settings.recorded_environment(record);
            hunt.add_places_of(
                &record.harness,
                &Agent::next(record.cwd.as_path(), &env, &fleet.scene.table),
            );
        }
        for harness in settings.harnesses.all() {
            hunt.add_places_of(
                &harness.name,
                &Agent::next(&settings.caller.cwd, &settings.caller.env, &fleet.scene.table),
            );
        }
        let sources = fleet.sources().iter().filter(|(source, _)| !source.is_on_demand());
        hunt.places.extend(sources.flat_map(|(source, _)| source.files()).cloned());
        hunt.through_files(progress);
    }
    hunt.audit.holders.sort_by_key(|holder| (holder.kind, holder.pid));
    Ok(hunt.audit)
}

impl Hunt<'_> {
    fn add_places_of(&mut self, kind: &str, agent: &Agent) {
        self.places.extend(
            self.settings.harnesses.get(kind).iter().flat_map(|harness| harness.places(agent)),
        );
        self.places.extend([".env", ".envrc"].map(|name| agent.cwd.join(name)));
    }
}
