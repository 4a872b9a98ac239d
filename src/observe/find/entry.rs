//! Marking the agents that a request picks, and making sessions of those that it lets in.

use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    Life, Located,
    naming::Namer,
    roster::{Roster, as_session},
    sessions,
};
use crate::{
    argv::CommandLine,
    failure::{Failure, Result},
    harness::{COMMAND, DEFAULT},
    model::{Admission, Membership, NewCommand, Picked, Purpose, Request, Session, Settings, Skip},
    secrecy::without_value,
    store::{Keeper, Origin, Record, Text, check_session_name},
};

impl Roster {
    pub fn admit(&mut self, settings: &Settings, request: &Request) -> Result<()> {
        let names = &request.pick.names;
        match &request.admission {
            Admission::Nobody => self.pick(settings, request),
            Admission::Picked => {
                self.pick(settings, request)?;
                // One whose record is merely elsewhere may have a source of its own, and is left.
                let elsewhere: HashSet<_> =
                    self.setting.unrecorded.iter().map(|pane| pane.id).collect();
                let is_free = |found: &Located| {
                    found.pane().is_some_and(|pane| !elsewhere.contains(&pane.id))
                };
                let joining = self
                    .members
                    .extract_if(.., |it| it.is_found() && it.picked != Picked::No && is_free(it))
                    .collect();
                self.join(joining);
                Ok(())
            }
            Admission::Adopt(adoption) => {
                let mut joining = if names.is_empty() {
                    self.pick(settings, request)?;
                    self.members.extract_if(.., |it| it.is_found()).collect()
                } else {
                    self.in_panes(settings, names, adoption.harness.as_ref())?
                };
                adoption.name.iter().try_for_each(|name| self.rename(&mut joining, name))?;
                for Located { session, .. } in &mut joining {
                    session
                        .record
                        .kept
                        .extend(adoption.keep.iter().map(|name| (name.clone(), Keeper::Hand)));
                }
                self.join(joining);
                Ok(())
            }
            Admission::Start(command) => {
                names.iter().try_for_each(|name| self.admit_to_start(settings, name, command))
            }
        }
    }

    /// The agent with this name, ref or pane id. A pane stands for the one that runs in it.
    fn position(&self, name: &str) -> Option<usize> {
        let matches = self.members.iter().enumerate().filter(|(_, it)| it.answers_to(name));
        Some(matches.min_by_key(|(_, it)| (it.name() != name, it.running().is_none()))?.0)
    }

    /// An unknown name is a refusal that suggests the nearest.
    fn named(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let typed = format!("{:.200}", without_value(name));
            let names = self.members.iter().map(Located::name);
            let cure = match names.min_by_key(|known| strsim::damerau_levenshtein(known, &typed)) {
                Some(nearest) => {
                    format!("the nearest is {nearest}, and `loop status` lists them all")
                }
                None => "no agent was found, and none is managed".into(),
            };
            Failure::refusal(format!("no agent is called {typed}"), cure)
        })
    }

    fn pick(&mut self, settings: &Settings, Request { pick, purpose, .. }: &Request) -> Result<()> {
        let positions = |names: &[String]| {
            names.iter().map(|name| self.named(name)).collect::<Result<HashSet<_>>>()
        };
        // A mistyped `--except` would restart the very agent that it was meant to protect.
        let (mut named, except) = (positions(&pick.names)?, positions(&pick.except)?);
        named.extend(pick.work_items.iter().filter_map(|item| self.position(item)));
        pick.kinds.iter().try_for_each(|kind| settings.harness_named(kind).map(drop))?;
        for (at, member) in self.members.iter_mut().enumerate() {
            let is_within = |folder: &PathBuf| {
                let own = member.folder();
                own.canonicalize().as_deref().unwrap_or(own).starts_with(folder)
            };
            let is_left_out = (pick.is_by_name() && !named.contains(&at))
                || (!pick.kinds.is_empty() && !pick.kinds.contains(&member.session.record.harness))
                || !pick.folder.iter().all(is_within)
                || (pick.limited && !member.work().is_limited)
                || (pick.hidden && member.pane().is_some_and(|pane| pane.is_shown))
                || pick.idle.is_some_and(|idle| member.idle_time() < Some(idle))
                || pick.only.as_ref().is_some_and(|only| !only.contains(member.name()))
                || (matches!(purpose, Purpose::Start(_))
                    && !pick.is_by_name()
                    && !member.is_lost());
            member.picked = match () {
                () if is_left_out => Picked::No,
                () if except.contains(&at) => Picked::Excepted,
                () if pick.is_by_name() => Picked::ByName,
                () => Picked::AmongOthers,
            };
        }
        Ok(())
    }

    /// Each takes the place of whoever had its name.
    fn join(&mut self, joining: Vec<Located>) {
        let names: HashSet<_> = joining
            .iter()
            .flat_map(|new| [Some(new.name()), new.former_name.as_deref()])
            .flatten()
            .collect();
        self.members.retain(|old| !names.contains(old.name()));
        let at = self.members.iter().position(Located::is_found).unwrap_or(self.members.len());
        self.members.splice(
            at..at,
            joining.into_iter().map(|new| Located { membership: Membership::Joining, ..new }),
        );
    }

    fn in_panes(
        &mut self,
        settings: &Settings,
        names: &[String],
        harness: Option<&String>,
    ) -> Result<Vec<Located>> {
        let scene = &self.setting.scene;
        let pane = |name: &String| {
            let in_session: Vec<_> =
                scene.panes.iter().filter(|pane| pane.sessions.contains(name)).collect();
            let found = (scene.pane(name))
                .or_else(|| self.members[self.position(name)?].pane())
                .or((in_session.len() == 1).then(|| in_session[0]));
            found.cloned().ok_or_else(|| {
                Failure::refusal(
                    format!("{name:.100} does not name one pane"),
                    "give a pane id such as %3; `tmux list-panes -a` lists them",
                )
            })
        };
        let (mut panes, mut ids) =
            (names.iter().map(pane).collect::<Result<Vec<_>>>()?, HashSet::new());
        panes.retain(|pane| ids.insert(pane.id));
        // No other found agent is concerned, and none may hold a name back.
        self.members.retain(|member| !member.is_found());
        let mut namer = Namer::new(self.members.iter(), &panes);
        let session = |pane| {
            let new = as_session(settings, scene, &self.members, pane, harness, &mut namer)?;
            Ok(Located { picked: Picked::ByName, ..new })
        };
        panes.iter().map(session).collect()
    }

    fn rename(&self, joining: &mut [Located], name: &String) -> Result<()> {
        check_session_name(name)?;
        match joining {
            [one] if one.name() == name => {}
            [_] if self.members.iter().any(|other| other.name() == name) => {
                let cure = format!("choose another name, or run `loop forget {name}`");
                return Err(Failure::refusal(format!("an agent is already called {name}"), cure));
            }
            [one] => {
                one.former_name =
                    Some(std::mem::replace(&mut one.session.record.name, name.clone()))
            }
            [] => {}
            _ => {
                return Err(Failure::refusal(
                    "--name can name only one pane",
                    "adopt them one at a time",
                ));
            }
        }
        Ok(())
    }

    fn admit_to_start(
        &mut self,
        settings: &Settings,
        name: &str,
        command: &NewCommand,
    ) -> Result<()> {
        self.members.retain(|member| !member.is_found());
        let old = self.position(name).map(|at| self.members.remove(at));
        let is_there = |old: &&Located| {
            old.running().is_some() || old.life.dispute() == Some(&Skip::AmbiguousPane)
        };
        if let Some(old) = old.as_ref().filter(|old| old.is_asleep()) {
            return Err(Failure::refusal(
                format!("{} is asleep", old.name()),
                format!("run `loop wake {}`", old.session.quoted_name()),
            ));
        } else if let Some(old) = old.as_ref().filter(is_there) {
            let cure =
                format!("run `loop restart {}`, or choose another name", old.session.quoted_name());
            return Err(Failure::refusal(format!("{} is already running", old.name()), cure));
        }
        let cwd = command.cwd.as_ref().map(|cwd| settings.caller.cwd.join(cwd));
        let cwd = cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
        command.harness.iter().try_for_each(|name| settings.harness_named(name).map(drop))?;
        let new = match old {
            Some(mut old) if command.words.is_empty() => {
                old.session.record.cwd = cwd.map_or(old.session.record.cwd, Text::new);
                old
            }
            old => {
                let folder = cwd.as_ref().unwrap_or(&settings.caller.cwd);
                let session = first_session(
                    settings,
                    name,
                    folder,
                    command,
                    old.as_ref().map(|old| &old.session.record),
                )?;
                Located::new(
                    session,
                    Life::Stopped,
                    old.and_then(|old| old.pane),
                    &self.setting.scene,
                )
            }
        };
        self.members.push(Located { picked: Picked::ByName, ..new });
        Ok(())
    }
}

/// A session whose command runs for the first time, in place of `old`.
fn first_session(
    settings: &Settings,
    name: &str,
    cwd: &Path,
    NewCommand { harness, words, .. }: &NewCommand,
    old: Option<&Record>,
) -> Result<Session> {
    check_session_name(name)?;
    let chosen = harness.as_deref().map(|name| settings.harness_named(name)).transpose()?;
    let bare = chosen.iter().flatten().flat_map(|harness| harness.programs.first());
    let words = if words.is_empty() { bare.map(OsString::from).collect() } else { words.clone() };
    if words.is_empty() {
        let cure =
            format!("to start a new one, give its command: `loop start {name} -- {DEFAULT}`");
        return Err(Failure::refusal(format!("no agent is called {name}"), cure));
    }
    let mut candidates = chosen.as_ref().map_or(settings.harnesses.all(), Option::as_slice).iter();
    let (recognised, line) = candidates
        .find_map(|harness| Some((&*harness.name, harness.recognise_typed(&words)?)))
        .unzip();
    let record = Record {
        harness_chosen: harness.is_some(),
        conversation: old.and_then(|old| old.conversation.clone()),
        ..Record::new(
            name,
            Origin::Started,
            harness.as_deref().or(recognised).unwrap_or(COMMAND),
            cwd,
        )
    };
    let record = old.into_iter().fold(record, Record::inheriting).unborn();
    let first_command = Some(line.unwrap_or_else(|| CommandLine::of_unknown(&words)));
    Ok(Session { first_command, ..sessions::of_record(settings, record) })
}
