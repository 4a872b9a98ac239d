//! `send`: pastes a message into an agent and submits it, at most once for each id.

use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    failure::{Failure, Result},
    harness::is_interactive_shell,
    observe::{Observation, Observed, Running, activity, observe},
    plan::may_send,
    process::{Stat, Terminal},
    roll::Context,
    store::{events::Event, locks::Role},
    tmux::{Tmux, paste::paste},
};

pub const MAX_MESSAGE: usize = 1 << 20;
/// What a terminal in line mode keeps of one line, less the marks of a paste.
const MAX_BUFFERED_LINE: usize = 4095 - 12;
const READING_PATIENCE: Duration = Duration::from_secs(10);

/// Text that cannot end its own paste, or act as a key.
pub struct Message(String);

impl Message {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_MESSAGE {
            return Err(Failure::refusal(
                "the message is over 1 MiB",
                "put it in a file, and send the file's path",
            ));
        }
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let mut text = text.replace("\x1b[200~", "").replace("\x1b[201~", "");
        text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
        text.truncate(text.trim_end().len());
        if text.is_empty() {
            return Err(Failure::refusal(
                "the message is empty",
                "give some text, or - to read it from standard input",
            ));
        }
        Ok(Self(text))
    }
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Delivery {
    Delivered,
    /// This id was delivered before.
    Duplicate,
    Abandoned {
        detail: String,
    },
}

pub async fn send(
    cx: Context<'_>,
    name: &str,
    message: &Message,
    id: Option<&str>,
    retries: u32,
) -> Result<Delivery> {
    let Context { site, settings, .. } = cx;
    let mut now = observe(site, settings).await;
    // While tmux does not answer, the records alone say who is meant.
    let find = |now: &Observation| {
        now.named(name).map(|observed| (observed.session.clone(), observed.tmux_target()))
    };
    let (session, target) =
        now.as_ref().map_or_else(|_| find(&Observation::of_records(site, settings)), find)?;
    let is_agent = session.harness.is_some() || session.record.inner_agent.is_some();
    if is_agent && message.0.trim_start().starts_with('!') {
        return Err(Failure::refusal(
            "agents run a message that begins with ! as a shell command",
            "put a word before it",
        ));
    }
    let mut attempt = 0;
    loop {
        attempt += 1;
        let error = match try_once(cx, now, session.name(), message, id).await {
            Ok(Delivery::Delivered) => {
                site.log(Event::Delivered { id }, &session, &target);
                return Ok(Delivery::Delivered);
            }
            Ok(duplicate) => return Ok(duplicate),
            Err(error) => error,
        };
        site.log(Event::DeliveryFailed { id, attempt, error: &error }, &session, &target);
        let pause = Duration::from_millis(500 << (attempt - 1).min(6));
        if attempt <= retries {
            cx.progress
                .warn(format!("not delivered: {error}; trying again in {} s", pause.as_secs_f32()));
        }
        if attempt > retries || cx.cancel.run_until_cancelled(sleep(pause)).await.is_none() {
            site.log(Event::DeliveryAbandoned { id, error: &error }, &session, &target);
            return Ok(Delivery::Abandoned { detail: error });
        }
        now = observe(site, settings).await;
    }
}

async fn try_once(
    cx: Context<'_>,
    now: Result<Observation>,
    name: &str,
    message: &Message,
    id: Option<&str>,
) -> Result<Delivery, String> {
    let now = now.map_err(|failure| failure.cause)?;
    // Held to the end, so that two messages never mix and one id is never sent twice.
    let deadline = Instant::now() + Duration::from_secs(15);
    let mut ledger = loop {
        match cx.site.state.ledger(name).map_err(|failure| failure.cause)? {
            Some(ledger) => break ledger,
            None if Instant::now() > deadline => {
                return Err("another message to it is still being sent".into());
            }
            None => sleep(Duration::from_millis(20)).await,
        }
    };
    if id.is_some_and(|id| ledger.contains(id)) {
        return Ok(Delivery::Duplicate);
    }
    let observed = now.get(name).ok_or("it is no longer managed")?;
    let running = observed.agent().map(|(running, _)| running).or(observed.running());
    let (running, facts) = running.zip(now.facts.as_ref()).ok_or("it is not running")?;
    let check = || check_listening(cx, &now, observed, running, message);
    check()?;
    let submit = async |tmux: &Tmux| {
        // Checked before each paste: if the agent has ended, a shell may be reading instead.
        for (text, bracketed) in [(message.0.as_bytes(), true), (b"\r", false)] {
            check()?;
            paste(tmux, running.pane.id, text, bracketed)
                .await
                .map_err(|error| error.to_string())?;
        }
        // The paste into a pane that has just died is dropped without a word.
        let is_live = tmux.live_pid(running.pane.id).await.is_ok_and(|pid| pid.is_some());
        if is_live { Ok(()) } else { Err("it ended during the paste".to_owned()) }
    };
    cx.site.tmux.connected(facts, submit).await.map_err(|failure| failure.to_string())??;
    if running.job.shell.is_some() {
        await_reading(running).await?;
    }
    if let Some(Err(error)) = id.map(|id| ledger.add(id)) {
        cx.progress.warn(format!("the message was delivered, but its id could not be stored ({error}), so do not send it again"));
    }
    Ok(Delivery::Delivered)
}

/// Whether text pasted now would reach the session's program, as a message.
fn check_listening(
    cx: Context,
    now: &Observation,
    observed: &Observed,
    running: &Running,
    message: &Message,
) -> Result<(), String> {
    let root = running
        .job
        .root
        .process
        .stat()
        .filter(|_| running.main.process.is_alive())
        .ok_or("it is not running")?;
    let front = Stat::read(root.foreground).map_or(root.process, |stat| stat.process);
    let is_line_buffered = || {
        Terminal::open(&running.pane.terminal)
            .and_then(|terminal| terminal.is_line_buffered())
            .unwrap_or(false)
    };
    let obstacle = if observed.session.intent().is_some() && cx.site.holder(Role::Roll).is_some() {
        "it is being restarted"
    } else if !root.is_foreground() || root.is_suspended() {
        "it is suspended, or another program has its keyboard"
    } else if is_interactive_shell(&front.argv()) {
        "it is a shell, which would run the text"
    } else if !may_send(activity(now, observed, None)) {
        "it is starting, or shows a dialog that the text would answer"
    } else if running.pane.input_off {
        "its pane takes no input"
    } else if message.0.lines().any(|line| line.len() > MAX_BUFFERED_LINE) && is_line_buffered() {
        "it reads whole lines, and the terminal would cut one of over 4 KB"
    } else {
        return Ok(());
    };
    Err(obstacle.into())
}

/// Takes a message back that the agent does not read. Its shell would run it once the agent ended.
async fn await_reading(running: &Running) -> Result<(), String> {
    let Ok(terminal) = Terminal::open(&running.pane.terminal) else { return Ok(()) };
    let is_unread = || terminal.has_input().unwrap_or(false);
    let deadline = Instant::now() + READING_PATIENCE;
    while is_unread() {
        if Instant::now() > deadline || !running.main.process.is_alive() {
            let _ = terminal.drain_input().await;
            return Err("it does not read its input".into());
        }
        let _ = timeout(Duration::from_millis(5), running.main.process.exited()).await;
    }
    Ok(())
}
