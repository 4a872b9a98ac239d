//! Showing a roll as it goes: live on a terminal, and as plain lines in a pipe.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use futures_util::future::LocalBoxFuture;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::signal::unix::SignalKind;
use tokio_util::sync::CancellationToken;
use unicode_width::UnicodeWidthStr;

use super::{
    console::{BAD, Console, DIM, GOOD, NOTICE, PLAIN, clean, count, paint},
    signals, spool,
};
use crate::model::{Outcome, Phase, Progress, Row};

/// The width of the longest outcome of a real roll, `unverified`.
const LABEL: usize = 10;
/// Names are aligned up to this width, which leaves room for the rest in 80 columns.
const MAX_NAME: usize = 38;
/// More lines than this would scroll, and could not be redrawn.
const MAX_LIVE_LINES: usize = 16;

pub struct Live<'a> {
    console: &'a Console,
    /// Cancelled when stdout closes. The watcher, which has no reader, gives none.
    cancel: Option<&'a CancellationToken>,
    /// What a new process that lives is called in text.
    verb: &'static str,
    /// The source flags that a command about one of the rows needs too.
    pub source_flags: String,
    /// Whether a person is shown the plan, and asked.
    pub asks: bool,
    live: Option<MultiProgress>,
    lines: RefCell<HashMap<String, ProgressBar>>,
    /// The last live line, which counts the sessions that are done.
    counter: RefCell<Option<ProgressBar>>,
    name_width: Cell<usize>,
}

impl<'a> Live<'a> {
    pub fn new(
        console: &'a Console,
        cancel: Option<&'a CancellationToken>,
        verb: &'static str,
    ) -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let live = console.columns.filter(|_| !console.is_json() && !is_dumb).map(|columns| {
            let terminal = spool::LiveLines(columns.try_into().unwrap_or(u16::MAX));
            MultiProgress::with_draw_target(ProgressDrawTarget::term_like(Box::new(terminal)))
        });
        let progress = Self {
            console,
            cancel,
            verb,
            source_flags: String::new(),
            asks: false,
            live,
            lines: RefCell::default(),
            counter: RefCell::default(),
            name_width: Cell::new(0),
        };
        progress.notice_closed_stdout();
        progress
    }

    fn notice_closed_stdout(&self) {
        if let Some(cancel) = self.cancel.filter(|_| self.console.is_closed()) {
            signals::cancel_as(
                if self.console.columns.is_some() {
                    SignalKind::hangup()
                } else {
                    SignalKind::pipe()
                },
                cancel,
            );
        }
    }

    fn above_live_lines(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.suspend(print),
            None => print(),
        }
    }

    pub fn detail(&self, row: &Row) -> String {
        self.console
            .aim(&row.why.detail().replace("`loop ", &format!("`loop{} ", self.source_flags)))
    }

    pub fn label(&self, outcome: Outcome) -> &'static str {
        if outcome == Outcome::Restarted { self.verb } else { outcome.into() }
    }

    fn lines_of(&self, row: &Row) -> String {
        let style = match row.outcome {
            Outcome::Restarted | Outcome::Asleep | Outcome::Stopped => GOOD,
            Outcome::WouldRestart => PLAIN,
            Outcome::Skipped | Outcome::Unverified | Outcome::Waiting => NOTICE,
            Outcome::Stale | Outcome::Failed => BAD,
        };
        let pids = match (row.previous_pid, row.pid) {
            (Some(old), Some(new)) if old != new => format!(" pid {old} -> {new}"),
            (_, Some(pid)) => format!(" pid {pid}"),
            (_, None) => String::new(),
        };
        let place =
            row.pane.map(|pane| format!("  {:4}", pane.to_string())).unwrap_or_default() + &pids;
        let padding = " ".repeat(self.name_width.get().saturating_sub(row.name.width()));
        let place = if place.is_empty() { place } else { padding + place.trim_end() };
        let width = LABEL.max(self.label(row.outcome).len());
        let head = format!(
            "{}  {}{}",
            paint(style, &format!("{:width$}", self.label(row.outcome))),
            clean(&row.name),
            paint(DIM, &place)
        );
        let detail = self.detail(row);
        match self.console.columns {
            _ if detail.is_empty() => head,
            Some(_) => {
                [vec![head], self.console.wrap(&detail, &" ".repeat(width + 2))].concat().join("\n")
            }
            None => format!("{head}  {}", clean(&detail)),
        }
    }
}

fn live_line(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_style(style)
}

impl Progress for Live<'_> {
    fn warn(&self, warning: String) {
        self.above_live_lines(|| self.console.warning(warning));
    }

    fn remark(&self, text: String) {
        self.above_live_lines(|| self.console.say(&text));
    }

    fn confirm(&self, plan: &[Row]) -> LocalBoxFuture<'_, bool> {
        if !self.asks {
            return Box::pin(async { true });
        }
        self.name_width
            .set(plan.iter().map(|row| row.name.width()).max().unwrap_or(0).min(MAX_NAME));
        plan.iter().for_each(|row| self.console.print(&self.lines_of(row)));
        let agents = plan.iter().filter(|row| row.outcome == Outcome::WouldRestart).count();
        self.console
            .write_generated(format!("Restart {}? [y/N] ", count(agents, "agent")).as_bytes());
        // On a thread of its own, so that Ctrl-C still ends the wait.
        let (sender, answer) = tokio::sync::oneshot::channel();
        let _ = std::thread::Builder::new().spawn(|| sender.send(std::io::stdin().lines().next()));
        Box::pin(async {
            matches!(answer.await, Ok(Some(Ok(line))) if ["y", "yes"].contains(&&*line.trim().to_lowercase()))
        })
    }

    fn expect(&self, names: &[&str]) {
        self.name_width.set(names.iter().map(|name| name.width()).max().unwrap_or(0).min(MAX_NAME));
        if let Some(live) = self.live.as_ref().filter(|_| !names.is_empty()) {
            let counter = live.add(live_line("{pos:.dim} of {len:.dim} done"));
            counter.set_length(names.len() as u64);
            self.counter.replace(Some(counter));
        }
    }

    fn phase(&self, name: &str, phase: Phase) {
        self.notice_closed_stdout();
        let label = match phase {
            Phase::Busy(activity) => activity.into(),
            Phase::Stopping => "stopping",
            Phase::Starting => "starting",
            Phase::Probing => "probing",
            Phase::RollingBack => "undoing",
        };
        let (text, mut lines) =
            (format!("{label:LABEL$}  {}", clean(name)), self.lines.borrow_mut());
        match &self.live {
            Some(live) if lines.len() < MAX_LIVE_LINES || lines.contains_key(name) => {
                let line = lines
                    .entry(name.to_owned())
                    .or_insert_with(|| live.insert_from_back(1, live_line("{wide_msg:.dim}")));
                if line.message() != text {
                    line.set_message(text);
                }
            }
            // A wait can last minutes, so a log is told of it, once.
            None if matches!(phase, Phase::Busy(_))
                && !self.console.is_json()
                && lines.insert(name.to_owned(), ProgressBar::hidden()).is_none() =>
            {
                self.console.print(&text);
            }
            _ => {}
        }
    }

    fn row(&self, row: &Row) {
        if let Some((line, live)) =
            self.lines.borrow_mut().remove(&row.name).zip(self.live.as_ref())
        {
            line.finish_and_clear();
            live.remove(&line);
        }
        if let Some(counter) = &*self.counter.borrow() {
            counter.inc(1);
            if Some(counter.position()) >= counter.length() {
                counter.finish_and_clear();
            }
        }
        if !self.console.is_json() {
            self.above_live_lines(|| self.console.print(&self.lines_of(row)));
        }
        self.notice_closed_stdout();
    }
}
