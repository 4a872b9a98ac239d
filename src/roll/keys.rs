//! Having each new key tried, by the program that will use it, before anything is stopped.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsString,
    path::PathBuf,
};

use futures_util::{StreamExt, stream};

use super::tools::Context;
use crate::{
    argv::{CommandLine, Flags},
    env::{Environment, RESERVED, Secret},
    harness::{Agent, Answer, GITHUB_TOKENS, Harness, Trial, Trier},
    model::Cause,
    plan::Step,
    process::Table,
    secrecy::names_a_secret,
};

/// A trial is a whole agent, with its memory.
const AT_ONCE: usize = 8;

thread_local! {
    /// A watcher comes to the agents of one set-up one by one, as they turn idle.
    static PASSED: RefCell<HashMap<SetUp, Answer>> = RefCell::default();
}

/// All that decides where some new keys go. Agents that agree in it share one trial.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SetUp {
    tool: String,
    trier: Trier,
    keys: Environment,
    variables: Environment,
    files: Vec<PathBuf>,
}

struct Planned {
    trial: Trial,
    cwd: PathBuf,
    env: Environment,
}

/// The keys that no agent is to get.
#[derive(Default)]
pub struct Rejections(HashSet<Secret>);

/// The declared values that this step would newly hand over.
fn new_values(step: &Step) -> Environment {
    let observed = step.observed;
    let differing: Vec<_> =
        observed.behind.0.iter().flat_map(Cause::differences).map(|it| &*it.name).collect();
    // What a roll left down must come back, whatever it gets.
    let is_new = |name: &str| differing.contains(&name) || !observed.is_live();
    observed.expected.values.only(is_new)
}

/// Tries what can be tried, and names the rest.
pub async fn try_new(cx: Context<'_>, steps: &mut [Step<'_>]) -> Rejections {
    let (mut planned, mut untried, mut set_ups) = (HashMap::new(), BTreeSet::new(), Vec::new());
    let mut unused = Vec::new();
    for step in steps.iter().filter(|_| cx.options.tries_keys()) {
        let mut new = new_values(step).only(names_a_secret);
        let github =
            Vec::from_iter(GITHUB_TOKENS.iter().filter_map(|name| by_gh(step, &new, name)));
        let own = step.observed.session.harness.as_ref().and_then(|it| by_agent(step, it, &new));
        set_ups.push(own.as_ref().map(|(set_up, _)| set_up.clone()));
        for (set_up, plan) in own.into_iter().chain(github) {
            set_up.keys.names().for_each(|name| new.remove(name));
            planned.entry(set_up).or_insert(plan);
        }
        let overridden = step.observed.behind.ignored().map(|it| &**it.name());
        untried.extend(overridden.filter(|it| names_a_secret(it)).map(String::from));
        unused.push(new);
    }
    // A key is tried by the agents that use it, and the others merely hold it.
    for keys in &unused {
        let is_tried =
            |name: &&str| planned.keys().any(|it: &SetUp| it.keys.get(name) == keys.get(name));
        untried.extend(keys.names().filter(|name| !is_tried(name)).map(String::from));
    }
    let answers = stream::iter(planned).map(|(set_up, Planned { trial, cwd, env })| async move {
        let answer = match PASSED.with_borrow(|passed| passed.get(&set_up).cloned()) {
            Some(answer) => answer,
            None => trial.run(&set_up.trier, &cwd, &env).await,
        };
        (set_up, answer)
    });
    let (answers, mut rejections) =
        (answers.buffer_unordered(AT_ONCE).collect::<HashMap<_, _>>().await, Rejections::default());
    for (set_up, answer) in &answers {
        let names = Vec::from_iter(set_up.keys.names()).join(", ");
        match answer {
            Answer::Accepted => drop(
                PASSED.with_borrow_mut(|passed| passed.insert(set_up.clone(), Answer::Accepted)),
            ),
            Answer::Rejected => rejections.0.extend(set_up.keys.iter().map(|(_, key)| key.clone())),
            Answer::Unproven(why) => {
                cx.progress.warn(format!("{names} could not be tried with {}: {why}", set_up.tool))
            }
        }
    }
    for (step, set_up) in steps.iter_mut().zip(set_ups) {
        step.is_key_accepted = set_up.is_some_and(|it| answers[&it] == Answer::Accepted);
    }
    if !untried.is_empty() && cx.options.tuning.verify.is_none() {
        let names = Vec::from_iter(untried).join(", ");
        cx.progress
            .remark(format!("Not tried beforehand: {names}. --verify COMMAND can try any key."));
    }
    rejections
}

impl Rejections {
    /// The names under which this step would hand one over.
    pub fn among(&self, step: &Step) -> Option<String> {
        let new = new_values(step);
        let rejected =
            new.names().filter(|name| new.get(name).is_some_and(|key| self.0.contains(key)));
        let names = Vec::from_iter(rejected).join(", ");
        (!names.is_empty()).then_some(names)
    }
}

/// The next environment, as of no agent in particular.
fn environment(step: &Step) -> Environment {
    step.launch.env.only(|name| !RESERVED.contains(&name))
}

fn by_agent(step: &Step, harness: &Harness, new: &Environment) -> Option<(SetUp, Planned)> {
    let (trial, line, env) = (harness.trial.as_ref()?, &step.launch.line, environment(step));
    // A wrapper may change the key or its way out, and may do more than run the agent.
    let program: Vec<_> =
        CommandLine::without_own_code(&line.head).iter().map(OsString::from).collect();
    harness.recognise(&program)?;
    let (arguments, table) = (harness.flags.kept(&line.args), Table::default());
    let agent = Agent { arguments: &arguments, ..Agent::next(&step.launch.cwd, &env, &table) };
    let keys =
        Some(new.only(|name| harness.takes_key_from(name, &agent))).filter(|it| !it.is_empty())?;
    let decides = |name: &str| {
        (name != "PATH" && step.record.variables.contains_key(name))
            || step.observed.expected.covers(name)
            || harness.keys.iter().chain(&harness.addresses).any(|own| own == name)
    };
    let set_up = SetUp {
        tool: harness.name.clone(),
        trier: Trier { program, flags: trial.flags_among(&harness.flags, &arguments, &env)? },
        keys,
        variables: env.only(decides),
        files: harness.own_files(&agent),
    };
    Some((set_up, Planned { trial: trial.clone(), cwd: step.launch.cwd.clone(), env }))
}

fn by_gh(step: &Step, new: &Environment, name: &str) -> Option<(SetUp, Planned)> {
    let (token, trial, mut env) = (new.get(name)?, Trial::of_github(), environment(step));
    let gh = crate::observe::find_program("gh".as_ref(), &step.launch.cwd, &env)?;
    let flags = trial.flags_among(&Flags::default(), &Default::default(), &env)?;
    env.set(GITHUB_TOKENS[0], token.clone());
    let set_up = SetUp {
        tool: "gh".into(),
        trier: Trier { program: vec![gh.into()], flags },
        keys: new.only(|own| own == name),
        variables: Environment::default(),
        files: Vec::new(),
    };
    Some((set_up, Planned { trial, cwd: step.launch.cwd.clone(), env }))
}
