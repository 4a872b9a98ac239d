//! The one place where a session's source is chosen.

use std::{collections::BTreeSet, path::Path, rc::Rc};

use crate::{
    env::Source,
    failure::{Failure, Result},
    model::{Admission, FlagUse, Membership, Picked, Purpose, Request, Session, Settings},
    observe::find::{Located, roster::Roster},
    store::{Record, Rule},
    the_loop::{Deployment, Handover},
};

/// How far a source that a flag gives reaches for one session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For this run, under its project's source.
    Run,
    /// For this run, in place of its project's too.
    RunAlone,
    /// For good, in place of the default.
    Default,
    /// For good, as its own.
    Own,
}

#[derive(Debug, PartialEq, Eq)]
struct Chosen {
    /// What its record is to name, and whether that stands in for the default.
    recorded: (Option<Source>, bool),
    /// What it has when no flag is given, without its project's.
    own: Option<Source>,
    run: Option<Source>,
}

/// A source that was chosen for a session beats its project's, which lies over the `default`.
fn source_for(
    record: &Record,
    default: Option<&Source>,
    project: Option<&Source>,
    flag: Option<(&Source, Reach)>,
) -> Chosen {
    let (recorded, is_shared) = match flag {
        Some((flag, Reach::Default)) => (Some(flag), true),
        Some((flag, Reach::Own)) => (Some(flag), false),
        _ => (record.source.as_ref(), record.source_is_shared),
    };
    let (own, project) =
        (recorded.or(default), project.filter(|_| recorded.is_none() || is_shared));
    let under_project = |base: Option<&Source>| match (base, project) {
        (Some(base), Some(project)) if base != project => {
            Some(Source::Layers(vec![base.clone(), project.clone()]))
        }
        (base, project) => base.or(project).cloned(),
    };
    let run = match flag {
        Some((flag, Reach::RunAlone)) => Some(flag.clone()),
        Some((flag, _)) => under_project(Some(flag)),
        None => record.unfinished_source().cloned().or_else(|| under_project(own)),
    };
    Chosen { recorded: (recorded.cloned(), is_shared), own: own.cloned(), run }
}

/// As much of a session as says how far a flag reaches.
#[derive(Debug, Clone, Copy)]
struct Candidate<'a> {
    picked: Picked,
    has_record: bool,
    is_registered: bool,
    follows_default: bool,
    own: Option<&'a Source>,
}

fn reach(request: &Request, flag: &Source, it: Candidate) -> Option<Reach> {
    let (is_named, adopts) =
        (it.picked == Picked::ByName, matches!(request.admission, Admission::Picked));
    let reach = match &request.flag {
        FlagUse::Ignored | FlagUse::Switch => return None,
        _ if it.picked == Picked::No => return None,
        FlagUse::Lent if it.picked == Picked::Excepted && it.has_record => return None,
        FlagUse::Lent if is_named => Reach::RunAlone,

        FlagUse::Given if is_named || request.pick.is_narrowed() => Reach::Own,
        _ if !it.has_record => Reach::Default,
        FlagUse::Lent => Reach::Run,
        FlagUse::Given if !it.follows_default || it.own == Some(flag) => return None,
        FlagUse::Given => Reach::Default,
        FlagUse::Over(_) if adopts && it.own.is_none() => Reach::Default,
        FlagUse::Over(replaced) if it.own.is_none() || it.own == replaced.as_ref() => Reach::Run,
        FlagUse::Over(_) => return None,
    };
    // the-loop's config says where its sessions' values come from.
    Some(if it.is_registered && matches!(reach, Reach::Default | Reach::Own) {
        Reach::Run
    } else {
        reach
    })
}

/// The deployment whose env file a session gets, where nothing of `loop`'s own names a source.
fn deployment_of(settings: &Settings, session: &Session) -> Option<Rc<Deployment>> {
    let (record, caller) = (&session.record, &settings.caller);
    match (&record.deployment, &settings.own_deployment) {
        _ if session.registration.is_some() => settings.deployment.clone(),
        _ if record.source.is_some() || settings.config.source.is_some() => None,
        (Some(path), own) if own.as_ref().is_none_or(|own| own.given_path != *path) => {
            Deployment::load(path, &caller.cwd, &caller.home).ok().map(Rc::new)
        }
        (_, own) => own.clone(),
    }
}

/// Gives a session its sources. `rule` is that of the deployment whose sessions are managed.
pub fn assign(
    settings: &Settings,
    session: &mut Session,
    folder: &Path,
    rule: Option<Rule>,
    flag: Option<(&Source, Reach)>,
) {
    let is_recorded = matches!(flag, Some((_, Reach::Default | Reach::Own)));
    let deployment = deployment_of(settings, session).filter(|_| !is_recorded);
    let default = deployment.as_ref().map_or(&settings.config.source, |theirs| &theirs.source);
    let chosen =
        source_for(&session.record, default.as_ref(), settings.config.project_of(folder), flag);
    (session.record.source, session.record.source_is_shared) = chosen.recorded;
    (session.own_source, session.source) = (chosen.own, chosen.run);
    if !matches!(flag, Some((_, Reach::RunAlone)))
        && (session.switch.is_some() || session.record.switch.is_some())
    {
        // With no layer left it declares nothing, so what only the switch gave counts as deleted.
        let is_below = |layer: &&Source| {
            ![&session.switch, &session.record.switch].contains(&&Some((*layer).clone()))
        };
        let below = session
            .source
            .iter()
            .flat_map(Source::layers)
            .filter(|it| is_below(it) || session.own_source.as_ref() == Some(it));
        session.source = Some(Source::Layers(below.chain(&session.switch).cloned().collect()));
    }
    session.handover = deployment.map(|deployment| {
        let is_managed = settings.deployment.iter().any(|it| it.path == deployment.path);
        let rule =
            settings.config.the_loop_rule.or(deployment.rule).or(rule.filter(|_| is_managed));
        Handover { rule: rule.or(session.record.the_loop_rule), deployment }
    });
}

/// The source that was given for every agent, if there is just one and no other default.
pub fn shared_source<'a>(
    settings: &Settings,
    sessions: impl Iterator<Item = &'a Session>,
) -> Option<Source> {
    let shared = sessions.map(|session| &session.record).filter(|record| record.source_is_shared);
    let mut shared: BTreeSet<_> = shared.filter_map(|record| record.source.as_ref()).collect();
    shared.pop_first().filter(|_| shared.is_empty() && settings.default_source().is_none()).cloned()
}

/// The one source that a flag would stand in for. It must not hand one project's values to another.
pub fn common_source<'a>(
    mut sessions: impl Iterator<Item = &'a Session>,
) -> Result<Option<Source>> {
    let Some(first) = sessions.next() else { return Ok(None) };
    let Some(other) = sessions.find(|other| other.own_source != first.own_source) else {
        return Ok(first.own_source.clone());
    };
    let (first, other) = (first.name(), other.name());
    Err(Failure::refusal(
        format!("{first} and {other} have different sources, so one flag cannot override both"),
        "drop --env-file or --env-command, or name agents that share a source",
    ))
}

impl Roster {
    pub fn choose_sources(&mut self, settings: &Settings, request: &Request) -> Result<()> {
        let rule = self.setting.rule;
        let assign = |member: &mut Located, flag: Option<(&Source, Reach)>| {
            // A plain command may have changed folder by itself.
            let moved =
                Some(member.folder()).filter(|it| member.session.harness.is_some() && it.is_dir());
            let folder = moved.unwrap_or(member.session.record.cwd.as_path()).to_owned();
            assign(settings, &mut member.session, &folder, rule, flag);
        };
        let shared = shared_source(settings, self.members.iter().map(|it| &it.session))
            .or_else(|| request.fallback.clone());
        let has_record = |it: &Located| {
            it.membership == Membership::Managed && it.session.first_command.is_none()
        };
        for member in &mut self.members {
            if request.flag == FlagUse::Switch && member.is_picked() {
                member.session.switch.clone_from(&settings.given_source);
            }
            let is_bare = !has_record(member) && member.session.record.source.is_none();
            assign(
                member,
                shared.as_ref().filter(|_| is_bare).map(|shared| (shared, Reach::Default)),
            );
        }
        let Some(flag) = &settings.given_source else { return Ok(()) };
        let reach = |it: &Located| {
            let Session { record, registration, own_source, .. } = &it.session;
            // One that takes another's place keeps the source that was chosen for that.
            let has_record = has_record(it) || !record.follows_default();
            let (is_registered, follows_default) =
                (registration.is_some(), record.follows_default());
            reach(
                request,
                flag,
                Candidate {
                    picked: it.picked,
                    has_record,
                    is_registered,
                    follows_default,
                    own: own_source.as_ref(),
                },
            )
        };
        let is_overridden = |it: &&Located| match (&request.flag, reach(it)) {
            (FlagUse::Lent, Some(Reach::Run | Reach::RunAlone)) => {
                !it.is_found() && (it.is_live() || matches!(request.purpose, Purpose::Start(_)))
            }
            (FlagUse::Given, Some(Reach::Run | Reach::Default)) => {
                has_record(it) && it.session.own_source.is_some()
            }
            _ => false,
        };
        common_source(self.members.iter().filter(is_overridden).map(|it| &it.session))?;
        for member in &mut self.members {
            let Some(reach) = reach(member) else { continue };
            assign(member, Some((flag, reach)));
            let is_recorded = matches!(reach, Reach::Default | Reach::Own);
            if is_recorded && has_record(member) && !matches!(request.purpose, Purpose::Start(_)) {
                member.membership = Membership::Amended;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Origin;

    /// Layers are joined by `+`, and nothing is `-`.
    fn source(names: &str) -> Option<Source> {
        let mut files: Vec<_> =
            names.split('+').map(|name| Source::Files(vec![name.into()])).collect();
        if files.len() > 1 {
            Some(Source::Layers(files))
        } else {
            files.pop().filter(|_| names != "-")
        }
    }

    #[test]
    fn a_source_is_chosen_from_the_record_the_project_the_default_and_the_flag() {
        // The record's, whether that is shared, the project's, the flag's reach; for the run, and to record.
        for (stored, is_shared, project, reach, run, recorded) in [
            ("-", false, "-", None, "config", "-"),
            ("-", false, "shop", None, "config+shop", "-"),
            ("all", true, "shop", None, "all+shop", "all"),
            ("own", false, "shop", None, "own", "own"),
            ("-", false, "shop", Some(Reach::Run), "flag+shop", "-"),
            ("own", false, "shop", Some(Reach::Run), "flag", "own"),
            ("-", false, "shop", Some(Reach::RunAlone), "flag", "-"),
            ("all", true, "shop", Some(Reach::Default), "flag+shop", "flag"),
            ("all", true, "shop", Some(Reach::Own), "flag", "flag"),
        ] {
            let record = Record {
                source: source(stored),
                source_is_shared: is_shared,
                ..Record::new("api", Origin::Adopted, "", "")
            };
            let chosen = source_for(
                &record,
                source("config").as_ref(),
                source(project).as_ref(),
                source("flag").as_ref().zip(reach),
            );
            assert_eq!(
                (chosen.run, chosen.recorded.0),
                (source(run), source(recorded)),
                "{stored} {project} {reach:?}"
            );
        }
    }

    #[test]
    fn a_flag_reaches_only_those_that_it_was_given_for() {
        use Reach::*;
        let (flag, config, own) = (source("flag").unwrap(), source("config"), source("own"));
        let plain = Candidate {
            picked: Picked::AmongOthers,
            has_record: true,
            is_registered: false,
            follows_default: true,
            own: config.as_ref(),
        };
        let (named, apart) = (
            Candidate { picked: Picked::ByName, ..plain },
            Candidate { follows_default: false, own: own.as_ref(), ..plain },
        );
        // Lent, given, and over the config's source.
        for (candidate, reaches) in [
            (plain, [Some(Run), Some(Default), Some(Run)]),
            (named, [Some(RunAlone), Some(Own), Some(Run)]),
            (apart, [Some(Run), None, None]),
            (Candidate { picked: Picked::No, ..plain }, [None; 3]),
            (Candidate { is_registered: true, ..plain }, [Some(Run); 3]),
            (Candidate { has_record: false, ..plain }, [Some(Default); 3]),
            (Candidate { has_record: false, ..named }, [Some(RunAlone), Some(Own), Some(Default)]),
        ] {
            let request = |flag| Request { flag, ..Request::default() };
            let uses = [FlagUse::Lent, FlagUse::Given, FlagUse::Over(config.clone())];
            assert_eq!(
                uses.map(|it| reach(&request(it), &flag, candidate)),
                reaches,
                "{candidate:?}"
            );
        }
    }
}
