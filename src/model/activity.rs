/// What an agent is doing, in one word.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    Working,
    /// A dialog or a permission prompt waits for a person.
    Asking,
    /// It holds text that was not sent, or an editor that was opened from its prompt.
    Drafting,
    /// Idle, with a task still running.
    Background,
    Idle,
    Unknown,
}

/// Whether an agent has shown that it takes messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// It is starting, or sits at a dialog that gives no sign.
    NotYet,
    #[default]
    Unknown,
}

/// All that an agent has in hand. Several can hold at once, such as a draft during a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    pub question: bool,
    pub turn: bool,
    pub draft: bool,
    pub task: bool,
    /// Whether its last turn was refused for a usage limit. A question is then the limit's menu.
    pub is_limited: bool,
    /// Whether it will go on by itself once that limit has passed. A resume drops the timer.
    pub timer: bool,
    pub readiness: Readiness,
    /// Whether its screen was read and understood.
    pub is_legible: bool,
}

impl Work {
    pub fn activity(self) -> Activity {
        match self {
            Self { question: true, .. } => Activity::Asking,
            Self { turn: true, .. } => Activity::Working,
            Self { draft: true, .. } => Activity::Drafting,
            Self { task: true, .. } | Self { timer: true, .. } => Activity::Background,
            Self { readiness: Readiness::Ready, .. } => Activity::Idle,
            _ => Activity::Unknown,
        }
    }

    /// What is left once a usage limit no longer holds it up.
    pub fn past_limit(self) -> Self {
        if self.is_limited {
            Self { question: false, turn: false, timer: false, ..self }
        } else {
            self
        }
    }

    /// What a stop loses for good. A turn is not among it, since that can be taken up again.
    pub fn losses(self) -> Vec<&'static str> {
        let all = [
            (self.question, "an open dialog"),
            (self.draft, "an unsent draft"),
            (self.task, "a background task"),
            (self.timer, "its wait for a limit to pass"),
        ];
        all.into_iter().filter_map(|(is_held, what)| is_held.then_some(what)).collect()
    }
}
