//! Typing at an agent's own prompt: a message, or the question that makes it name its conversation.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
    control::{Command, Error, PaneId},
    harness::{Doubt, Harness, Question, Shown},
    process::poll_until,
    tmux::{Loaded, Tmux, paste},
};

const POLL: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);
/// After this long with the prompt back and no further answer, an earlier one has scrolled away.
const STILL: Duration = Duration::from_secs(3);

async fn shown(tmux: &Tmux, pane: PaneId, harness: &Harness) -> Shown {
    let pane = tmux.pane_with_screen(pane).await.ok().flatten();
    pane.and_then(|pane| Some(harness.read_screen(pane.screen.get()?))).unwrap_or(Shown::Unknown)
}

/// Gives whether the screen came to that in time.
async fn await_screen(tmux: &Tmux, pane: PaneId, harness: &Harness, wanted: &[Shown]) -> bool {
    poll_until(PATIENCE, async || wanted.contains(&shown(tmux, pane, harness).await)).await
}

/// Waits until pasted text shows in the prompt, and a little longer, for the agent's menus to follow.
pub async fn pause(tmux: &Tmux, pane: PaneId, harness: &Harness) {
    await_screen(tmux, pane, harness, &[Shown::Draft, Shown::Dialog, Shown::Unknown]).await;
    sleep(POLL * 3).await;
}

pub async fn say(tmux: &Tmux, pane: PaneId, harness: &Harness, text: &str) -> Result<(), Error> {
    Loaded::new(tmux, text.as_bytes()).await?.submit(pane, Some(pause(tmux, pane, harness))).await
}

/// `None` where the agent is not at a prompt that is known to be empty, and so was not asked.
pub async fn ask(
    tmux: &Tmux,
    pane: PaneId,
    harness: &Harness,
    question: &Question,
) -> Option<Result<String, Doubt>> {
    const FREE: [Shown; 2] = [Shown::EmptyPrompt, Shown::Working];
    let text = async || {
        let capture = Command::new("capture-pane").word("-pJ").word("-S").word("-100").target(pane);
        tmux.run(capture).await.map(|reply| reply.text()).unwrap_or_default()
    };
    if !FREE.contains(&shown(tmux, pane, harness).await) {
        return None;
    }
    let before = text().await;
    if say(tmux, pane, harness, &question.command).await.is_err() {
        return Some(Err(Doubt::Unsure));
    }
    let (asked, mut last) = (Instant::now(), String::new());
    let answer = loop {
        sleep(POLL).await;
        let now = text().await;
        let is_new = question.answers_in(&now) > question.answers_in(&before)
            || (asked.elapsed() > STILL
                && question.answers_in(&now) > 0
                && FREE.contains(&shown(tmux, pane, harness).await));
        if is_new && question.id_in(&now) == question.id_in(&last) && question.answers_in(&last) > 0
        {
            break question.id_in(&now).ok_or(if now.contains("n/a") {
                Doubt::NoConversation
            } else {
                Doubt::Unsure
            });
        } else if asked.elapsed() > PATIENCE {
            return Some(Err(Doubt::Unsure));
        }
        last = now;
    };
    if question.escape {
        let _ = paste(tmux, pane, b"\x1b").await;
    }
    await_screen(tmux, pane, harness, &FREE).await;
    Some(answer)
}
