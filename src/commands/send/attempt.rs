//! One attempt at one session.
//!
//! A sender takes the session's ledger and then looks for a roll's intent. A roll stores its intent
//! and then looks at the ledger. So at least one of the two sees the other, and gives way.

use std::{rc::Rc, time::Duration};

use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use super::Letter;
use crate::{
    argv::is_interactive_shell,
    control,
    control::PaneId,
    harness::Harness,
    observe::{Fleet, Observed, Running, look_again},
    plan::obstacle_to_message,
    process::{Stat, Terminal},
    roll::tools::typing::pause,
    site::Site,
    store::{Ledger, Role},
    tmux::{Loaded, Tmux},
};

/// What a terminal in line mode keeps of one line, less the marks of a paste.
const MAX_BUFFERED_LINE: usize = 4095 - 12;
const READING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Sent {
    Delivered,
    /// This id was delivered before.
    Duplicate,
    Abandoned {
        detail: String,
    },
}

pub struct Attempt<'a> {
    pub site: &'a Site,
    pub fleet: &'a Fleet,

    pub message: &'a Letter,
    pub id: Option<&'a str>,
}

impl Attempt<'_> {
    /// An error means that the message surely did not arrive, and may be tried again.
    pub async fn deliver(&self, name: &str) -> Result<Sent, String> {
        let mut ledger = self.take_ledger(name).await?;
        let unusable = |error| format!("its list of delivered ids cannot be used: {error}");
        if self.id.map_or(Ok(false), |id| ledger.contains(id)).map_err(unusable)? {
            return Ok(Sent::Duplicate);
        }
        let observed = self.fleet.get(name).ok_or("it is no longer managed")?;
        let running = observed.agent().map(|(running, _)| running).or(observed.running());
        let (running, pane) = running.zip(observed.pane()).ok_or("it is not running")?;
        let tmux = &self.site.tmux;
        let loaded = Loaded::new(tmux, self.message.0.as_bytes())
            .await
            .map_err(|error| error.to_string())?;
        let submitted = async {
            self.check_listening(tmux, observed, running).await?;
            ledger.enter(self.id).map_err(unusable)?;
            submit(tmux, &loaded, running, pane.id, observed.agent().map(|(_, harness)| harness))
                .await
        };
        let result = submitted.await;
        if result.is_err() {
            loaded.discard().await;
            if self.id.is_some() {
                ledger.withdraw().map_err(unusable)?;
            }
        }
        result
    }

    /// Held to the end, so that two messages never mix and one id is never sent twice.
    async fn take_ledger(&self, name: &str) -> Result<Ledger, String> {
        let deadline = Instant::now() + Duration::from_secs(15);
        loop {
            match self.site.state.ledger(name).map_err(|failure| failure.cause)? {
                Some(ledger) => return Ok(ledger),
                None if Instant::now() > deadline => {
                    return Err("another message to it is still being sent".into());
                }
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// Whether text pasted now would reach the session's program, as a message of its own.
    async fn check_listening(
        &self,
        tmux: &Tmux,
        observed: &Observed,
        running: &Running,
    ) -> Result<(), String> {
        let again = look_again(observed, tmux, Rc::clone(&observed.scene.table)).await;
        let again = again.map_err(|skip| format!("it is out of reach: {skip}"))?;
        let root = running.job.root.process.stat().filter(|_| running.main.process.is_alive());
        let (pane, root) = again.pane().zip(root).ok_or("it is not running")?;
        let front = Stat::read(root.foreground).map_or(root.process, |stat| stat.process);
        let obstacle = if self.site.state.is_marked(observed.name())
            && self.site.holder(Role::Roll).is_some()
        {
            "it is being restarted"
        } else if !root.is_foreground() || root.is_suspended() {
            "it is suspended, or another program has its keyboard"
        } else if is_interactive_shell(&front.argv()) {
            "it is a shell, which would run the text"
        } else if let Some(obstacle) = obstacle_to_message(again.work()) {
            obstacle
        } else if pane.input_off {
            "its pane takes no input"
        } else if self.message.0.lines().any(|line| line.len() > MAX_BUFFERED_LINE)
            && Terminal::is_in_line_mode(&pane.terminal)
        {
            "it reads whole lines, and the terminal would cut one of over 4 KB"
        } else {
            return Ok(());
        };
        Err(obstacle.into())
    }
}

async fn submit(
    tmux: &Tmux,
    loaded: &Loaded<'_>,
    running: &Running,
    pane: PaneId,
    harness: Option<&Harness>,
) -> Result<Sent, String> {
    let slow = harness.filter(|harness| harness.submit_pause);
    match loaded.submit(pane, slow.map(|harness| pause(tmux, pane, harness))).await {
        Ok(()) => {}
        Err(control::Error::Refused(why)) => return Err(why),
        Err(error) => {
            let detail =
                format!("{error}, during the paste; it may have arrived, so look at its pane");
            return Ok(Sent::Abandoned { detail });
        }
    }
    // The paste into a pane that has just died is dropped without a word.
    if tmux.live_pid(pane).await.is_ok_and(|pid| pid.is_none()) {
        return Err("it ended during the paste".into());
    }
    if running.job.shell.is_some() {
        await_reading(running).await?;
    }
    Ok(Sent::Delivered)
}

/// Takes a message back that the agent does not read. Its shell would run it once the agent ended.
async fn await_reading(running: &Running) -> Result<(), String> {
    let Ok(terminal) = Terminal::open(&running.terminal) else { return Ok(()) };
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
