//! Matching sessions with panes, and finding the agents that have no session.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use tokio::time::Instant;

use super::{
    Life, Located, Running, Scene,
    locate::{Job, agent_in, was_started_as},
    naming::Namer,
    sessions,
    survey::Survey,
};
use crate::{
    argv::CommandLine,
    control::Facts,
    failure::{Failure, Result},
    harness::{Agent, COMMAND, Harness, is_built_in},
    model::{Membership, Session, Settings, Skip},
    process::{Process, Table},
    store::{ClearedCommand, KnownValue, Origin, Record, Rule, Secrets, State, is_session_name},
    the_loop::shown_rule,
    tmux::Pane,
};

/// Everyone of one look: sessions, and then found agents.
pub struct Roster {
    pub members: Vec<Located>,
    pub setting: Setting,
}

/// What a look found besides its agents.
pub struct Setting {
    pub scene: Rc<Scene>,
    /// `None` where no server is running.
    pub facts: Option<Facts>,
    /// When the reading of the scene's table began.
    pub taken: Instant,
    /// One for each record of ours that could not be read, and for each of the-loop's.
    pub damaged: Vec<String>,
    pub unregistered: Vec<String>,
    /// The panes of agents that were managed under records which this run has not found.
    pub unrecorded: Vec<Rc<Pane>>,
    /// The rule of the the-loop deployment, as far as anything shows it.
    pub rule: Option<Rule>,
    /// The error says why they cannot be read.
    pub stored_values: Result<Vec<KnownValue>, String>,
}

impl Roster {
    pub fn of(survey: Survey, state: &State, settings: &Settings) -> Self {
        let Survey { facts, panes, sessions, table, taken } = survey;
        let conversations = sessions.all.iter().filter_map(|it| it.record.conversation.clone());
        let mut crowds = HashMap::new();
        for Session { record, .. } in &sessions.all {
            *crowds
                .entry((record.harness.clone(), record.cwd.as_path().to_owned()))
                .or_default() += 1;
        }
        let scene = Rc::new(Scene {
            crowds: crowds.into(),
            server: facts.as_ref().and_then(|facts| Some(table.get(facts.pid)?.process)),
            conversations: Rc::new(conversations.collect()),
            table: table.into(),
            panes: panes.into(),
        });
        let (mut tagged, mut untagged) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for pane in scene.panes.iter() {
            if pane.tag.is_empty() {
                pane.sessions
                    .iter()
                    .for_each(|name| untagged.entry(&**name).or_default().push(pane));
            } else {
                tagged.entry(&*pane.tag).or_default().push(pane);
            }
        }
        let names: HashSet<_> = sessions.all.iter().map(|it| it.name().to_owned()).collect();
        let mut claimed = HashSet::new();
        let locate = |session: Session| {
            // A pane is tagged only after its record is stored.
            let by_process = || {
                let is_around = |pane: &&Rc<Pane>| {
                    !names.contains(&pane.tag) && holds_recorded(&scene, pane, &session)
                };
                session.record.process.filter(|process| scene.table.has(*process))?;
                Some(vec![scene.panes.iter().find(is_around)?])
            };
            let candidates = (tagged.remove(session.name()))
                .or_else(|| untagged.remove(&*session.tmux_target()))
                .or_else(by_process);
            let found = seek(&scene, settings, &session, &candidates.unwrap_or_default());
            let (life, pane) = match found {
                Ok((Some(pane), _)) if !claimed.insert(pane.id) => {
                    (Life::Disputed(Skip::AmbiguousPane), None)
                }
                Ok((pane, running)) => (
                    Life::of(&session.record, running, scene.server, || {
                        state.has_quit(&session.record)
                    }),
                    pane,
                ),
                Err(skip) => (Life::Disputed(skip), None),
            };
            Located::new(session, life, pane, &scene)
        };
        let mut members: Vec<_> = sessions.all.into_iter().map(locate).collect();
        // A pane keeps its tag when the-loop closes its session.
        let is_missed = |pane: &&Rc<Pane>| {
            tagged.contains_key(&*pane.tag)
                && !claimed.contains(&pane.id)
                && (is_session_name(&pane.tag) || settings.deployment.is_none())
                && agent_in(&scene.table, pane, settings.harnesses.all(), None).is_some()
        };
        let unrecorded = scene.panes.iter().filter(is_missed).cloned().collect();
        let configured =
            settings.config.the_loop_rule.or_else(|| settings.deployment.as_ref()?.rule);
        // After an upgrade there are panes of both kinds, and the later rule holds.
        let rule = configured.or_else(|| members.iter().filter_map(rule_of_pane).max());
        let found = found_agents(settings, &scene, &members);
        let strangers: Vec<_> =
            found.into_iter().filter_map(|found| reunite(&mut members, found)).collect();
        members.extend(strangers);
        let (damaged, unregistered) = (sessions.damaged, sessions.unregistered);
        Self {
            members,
            setting: Setting {
                scene: Rc::clone(&scene),
                facts,
                taken,
                damaged,
                unregistered,
                unrecorded,
                rule,
                stored_values: state.known_values(),
            },
        }
    }
}

/// An agent that is back on the conversation of a lost session, as tmux-resurrect types one, is that session.
fn reunite(sessions: &mut [Located], found: Located) -> Option<Located> {
    let conversation = LazyCell::new(|| found.conversation().and_then(Result::ok));
    let is_it = |it: &&mut Located| {
        it.is_lost() && conversation.is_some() && it.session.record.conversation == *conversation
    };
    let Some(lost) = sessions.iter_mut().find(is_it) else { return Some(found.clone()) };
    (lost.life, lost.pane) = (found.life.clone(), found.pane.clone());
    None
}

fn holds_recorded(Scene { table, .. }: &Scene, pane: &Pane, session: &Session) -> bool {
    let is_below =
        |process: Process| table.lineage(process.pid).any(|stat| Some(stat.pid()) == pane.pid);
    session.record.process.is_some_and(|process| table.has(process) && is_below(process))
}

type Whereabouts = (Option<Rc<Pane>>, Option<Rc<Running>>);

/// A session's pane is the one tagged with its name; failing that, the one pane of its tmux session
/// that runs it.
fn seek(
    scene: &Scene,
    settings: &Settings,
    session: &Session,
    candidates: &[&Rc<Pane>],
) -> Result<Whereabouts, Skip> {
    let (table, record) = (&scene.table, &session.record);
    let flaw = session.registration.as_ref().and_then(|registration| registration.flaw);
    if let Some((process, own)) = record.process.zip(record.server)
        && Some(own) != scene.server
        && table.has(own)
        && table.has(process)
    {
        return Err(Skip::OtherServer(own.pid));
    } else if let Some(flaw) = flaw.filter(|_| !candidates.is_empty()) {
        return Err(Skip::InvalidRecord(flaw));
    }
    let is_ours = |pane: &Pane| {
        let runs_harness = |harness: &Rc<Harness>| {
            was_started_as(pane, harness)
                || agent_in(table, pane, session.harness.as_slice(), None).is_some()
        };
        let was_its_own = record.process.is_some_and(|process| Some(process.pid) == pane.pid);
        pane.tag == session.name()
            || holds_recorded(scene, pane, session)
            || (record.origin != Origin::Adopted
                && (was_its_own || session.harness.iter().any(runs_harness)))
    };
    let pane = match candidates.iter().filter(|pane| is_ours(pane)).collect::<Vec<_>>()[..] {
        [] => return Ok((None, None)),
        [pane] => Rc::clone(pane),
        _ => return Err(Skip::AmbiguousPane),
    };
    Ok(match Running::find(table, &pane, session) {
        Some(running) if is_stranger(scene, session, &running, &pane) => (None, None),
        running => {
            let running =
                running.map(|it| it.with_inner(table, &pane, session, settings.harnesses.all()));
            (Some(pane), running)
        }
    })
}

/// A record belongs to an agent, and not to a pane. It may hold another client's keys.
fn is_stranger(scene: &Scene, session: &Session, running: &Running, pane: &Pane) -> bool {
    let (record, agent) = (&session.record, running.agent(&scene.table, &pane.title));
    let is_elsewhere = |harness: &Rc<Harness>| {
        let conversation = || running.conversation(session, harness, &agent, &HashSet::new()).ok();
        let folder = record.cwd.as_path();
        ![Some(running.cwd.clone()), running.outermost().cwd(), harness.start_folder(&agent)]
            .contains(&Some(folder.canonicalize().unwrap_or(folder.into())))
            && (record.conversation.is_none() || conversation() != record.conversation)
    };
    session.registration.is_none()
        && !running.is_placeholder
        && record.process != Some(running.job.root.process)
        && !(running.was_launched_as(session.name()) && running.job.shell.is_none())
        && session.harness.as_ref().is_some_and(is_elsewhere)
}

/// What a pane of the-loop's shows, or showed before `loop` restarted it.
fn rule_of_pane(located: &Located) -> Option<Rule> {
    located.session.registration.as_ref()?;
    let is_untouched = located.running().is_some_and(|running| {
        !running.was_launched_as(located.name()) && running.job.shell.is_none()
    });
    let pane = located.pane().filter(|pane| is_untouched && !pane.start_command.is_empty());
    pane.map(|pane| shown_rule(&pane.start_command)).or(located.session.record.the_loop_rule)
}

/// Known agents in panes that no session runs in, or is to come back to.
fn found_agents(settings: &Settings, scene: &Rc<Scene>, sessions: &[Located]) -> Vec<Located> {
    let (mut owned, mut disputed) = (HashSet::new(), HashSet::new());
    for located in sessions {
        if located.life.dispute() == Some(&Skip::AmbiguousPane) {
            disputed.insert(located.tmux_target());
        } else if located.is_live() || located.is_asleep() || located.session.registration.is_some()
        {
            owned.extend(located.pane().map(|pane| pane.id));
        }
    }
    let has_free_agent = |pane: &&Rc<Pane>| {
        !owned.contains(&pane.id)
            && !disputed.contains(pane.session())
            && (agent_in(&scene.table, pane, settings.harnesses.all(), None).is_some()
                || renamed_agent_in(settings, &scene.table, pane).is_some())
    };
    let panes: Vec<_> = scene.panes.iter().filter(has_free_agent).cloned().collect();
    let mut namer = Namer::new(sessions.iter(), &panes);
    let found = panes
        .iter()
        .filter_map(|pane| as_session(settings, scene, sessions, pane, None, &mut namer).ok());
    found.map(|found| Located { membership: Membership::Found, ..found }).collect()
}

/// The kind of a pane's job that runs under a name which is not its own, as its pid file proves.
fn renamed_agent_in(settings: &Settings, table: &Table, pane: &Pane) -> Option<String> {
    let processes = [Job::foreground(table, pane)?.root.process];
    let agent = Agent {
        processes: &processes,
        ..Agent::next(&settings.caller.cwd, &settings.caller.env, table)
    };
    let mut harnesses =
        settings.harnesses.all().iter().filter(|harness| is_built_in(&harness.name));
    Some(
        harnesses
            .find(|harness| harness.pid_file(&agent).is_some_and(|file| file.is_proof))?
            .name
            .clone(),
    )
}

/// The session that a pane would become, beside the `known` ones.
pub(super) fn as_session(
    settings: &Settings,
    scene: &Rc<Scene>,
    known: &[Located],
    pane: &Rc<Pane>,
    harness: Option<&String>,
    namer: &mut Namer,
) -> Result<Located> {
    let old =
        known.iter().find(|old| !old.is_found() && old.pane().is_some_and(|own| own.id == pane.id));
    if let Some(old) = old.filter(|old| old.session.registration.is_some()) {
        return Err(Failure::refusal(
            format!("{} is the-loop's session {}", pane.id, old.name()),
            "it is managed already; change its source in the-loop's config",
        ));
    }
    // Naming a running session again changes its source, and nothing else unless asked.
    let same = old.filter(|old| old.running().is_some() && harness.is_none());
    let harness_name = harness.or(same.map(|old| &old.session.record.harness));
    let chosen = harness_name.map(|name| settings.harness_named(name)).transpose()?;
    let candidates = chosen.as_ref().map_or(settings.harnesses.all(), Option::as_slice);
    let sighting =
        agent_in(&scene.table, pane, candidates, old.and_then(|old| old.session.record.process));
    let renamed = || renamed_agent_in(settings, &scene.table, pane).filter(|_| chosen.is_none());
    let recognised =
        sighting.as_ref().map(|(sighting, _)| sighting.harness.name.clone()).or_else(renamed);
    let job = || {
        same.and_then(|old| Some(old.running()?.job.clone()))
            .or_else(|| Job::foreground(&scene.table, pane))
    };
    let idle = || {
        Failure::refusal(
            format!("nothing runs in {}, or only a shell", pane.id),
            "start the program there, then adopt it",
        )
    };
    let running = match sighting {
        Some((sighting, job)) => Running::of_agent(&scene.table, pane, sighting, job),
        None => Running::of_job(pane, job().ok_or_else(idle)?),
    };
    let harness_name = recognised.as_ref().or(harness_name).map_or(COMMAND, |name| name);
    let (new, secrets) = (
        Record::new("", Origin::Adopted, harness_name, &running.cwd),
        Secrets::held(running.env.as_ref()),
    );
    let mut record = match old.filter(|old| old.running().is_some() || old.folder() == running.cwd)
    {
        Some(old) if same.is_some() => old.session.record.clone(),
        Some(old) => new.inheriting(&old.session.record),
        None => Record { name: namer.name(&running, pane, &secrets), ..new },
    };
    record.harness_chosen |= harness.is_some();
    if running.line.is_none() && record.command.is_none() {
        // It is checked again, against the source's values, before it is stored.
        record.command =
            ClearedCommand::new(&CommandLine::of_unknown(&running.main.process.argv()), &secrets);
    }
    let session = sessions::of_record(settings, record);
    let running = running.with_inner(&scene.table, pane, &session, settings.harnesses.all());
    let life = Life::of(&session.record, Some(running), scene.server, || false);
    Ok(Located {
        membership: Membership::Joining,
        ..Located::new(session, life, Some(Rc::clone(pane)), scene)
    })
}
