//! aider, as of 0.86.2. Its history file tells its model, its files and what it has forgotten.
//!
//! A restore reads that whole file. So where the conversation is only its end, it is resumed from a
//! copy of that end.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    files::modified,
    hooks::Hooks,
    patterns::{git_root, matching},
    spec::Spec,
    terms::Agent,
};
use crate::{argv::Arguments, env::Secret};

const HISTORY: &str = "--chat-history-file";
const STARTED: &str = "# aider chat started at";

pub struct Aider;

/// What a history file says of the agent that last wrote to it.
#[derive(Debug, Default, PartialEq)]
struct Chat {
    model: Option<String>,
    /// Each with whether it may be edited.
    files: BTreeMap<String, bool>,
    /// The history that it has in mind, if that is less than the file's.
    rest: Option<String>,
}

impl Chat {
    fn of(history: &str) -> Self {
        let (mut chat, lines) = (Self::default(), Vec::from_iter(history.lines()));
        let (mut start, mut first, mut first_before) = (0, 0, 0);
        for (at, line) in lines.iter().enumerate() {
            if line.starts_with(STARTED) {
                (chat, start, first_before, first) = (Self::default(), at, first, at);
            }
            match line.strip_prefix("> ").map(str::trim_end) {
                Some("Restored previous conversation history.") => first = first_before,
                Some("All chat history cleared.") => first = at + 1,
                Some("All files dropped and chat history cleared.") => {
                    (first, chat.files) = (at + 1, BTreeMap::new())
                }
                Some(said) => chat.hear(said),
                None => {}
            }
        }
        if lines[..first].iter().any(|line| line.starts_with("#### ")) {
            // A restore passes over what aider itself said, and the next one needs it.
            let said = lines[start.min(first)..first].iter().filter(|line| line.starts_with("> "));
            chat.rest = Some(said.chain(&lines[first..]).flat_map(|line| [line, "\n"]).collect());
        }
        chat
    }

    fn hear(&mut self, said: &str) {
        let between = |start, end| {
            said.trim_end_matches('.').strip_prefix(start)?.strip_suffix(end).map(String::from)
        };
        if let Some(model) = said.strip_prefix("Model: ").or(said.strip_prefix("Main model: ")) {
            // It names every file again after this.
            (self.model, self.files) = (model.split(' ').next().map(String::from), BTreeMap::new());
        } else if said.starts_with("Dropping all files") {
            self.files.clear();
        } else if let Some(file) = between("Added ", " to the chat") {
            self.files.insert(file, true);
        } else if let Some(file) = between("Added ", " to the chat (read-only)")
            .or(between("Added ", " to read-only files"))
            .or(between("Converted ", " from editable to read-only"))
        {
            self.files.insert(file, false);
        } else if let Some(file) = between("Removed read-only file ", " from the chat")
            .or(between("Removed ", " from the chat"))
        {
            self.files.retain(|own, _| {
                !Path::new(own).ends_with(&file) && !Path::new(&file).ends_with(own)
            });
        }
    }
}

/// The chat, and the file to resume it from.
fn read(typed: &Arguments, cwd: &Path) -> Option<(Chat, PathBuf)> {
    let own = typed
        .value(&[HISTORY])
        .map_or_else(|| git_root(cwd).join(".aider.chat.history.md"), |file| cwd.join(file));
    let stem = own.to_str()?.split(".resumed-").next()?.trim_end_matches(".md").to_owned();
    let copies = matching(&format!("{}.resumed-*.md", glob::Pattern::escape(&stem)));
    let current =
        copies.chain([own]).filter(|file| file.is_file()).max_by_key(|file| modified(file))?;
    let chat = Chat::of(&String::from_utf8_lossy(&fs::read(&current).ok()?));
    let copy = chat
        .rest
        .as_ref()
        .map(|rest| format!("{stem}.resumed-{}.md", Secret::new(rest).fingerprint()).into());
    Some((chat, copy.unwrap_or(current)))
}

impl Hooks for Aider {
    fn carry_over(
        &self,
        _: &Spec,
        kept: &mut Arguments,
        _: Option<&str>,
        &Agent { cwd, .. }: &Agent,
    ) {
        let Some((Chat { model: Some(model), files, .. }, history)) = read(kept, cwd) else {
            return;
        };
        let is_file = |name: &str| {
            ["--file", "--read"].contains(&name)
                || !(name.starts_with('-') || cwd.join(name).is_dir())
        };
        *kept = kept.without(|flag| is_file(&flag.name));
        kept.carry_over("--model", Some(&model));
        let files: BTreeMap<_, _> = files
            .into_iter()
            .map(|(file, may_edit)| (git_root(cwd).join(file), may_edit))
            .collect();
        for (file, may_edit) in files.iter().filter(|(file, _)| file.is_file()) {
            kept.add(if *may_edit { "--file" } else { "--read" }, Some(&file.to_string_lossy()));
        }
        kept.carry_over(HISTORY, Some(&history.to_string_lossy()));
    }

    fn prepare(&self, typed: &Arguments, next: &Agent) -> io::Result<()> {
        match read(typed, next.cwd) {
            Some((Chat { rest: Some(rest), .. }, copy)) => {
                super::files::replace(&copy, &mut rest.as_bytes())
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: &str = "# aider chat started at noon\n> Model: small with whole edit format  \n";

    #[test]
    fn the_last_model_and_the_files_that_are_still_in_the_chat_count() {
        let chat = Chat::of(&format!(
            "{RUN}> Added old.py to the chat\n> Main model: big with diff edit format\n> Added a b.py to the chat.\n\
             > Added c.py to the chat\n> Added /w/r.py to read-only files.\n> Removed c.py from the chat\n"
        ));
        let files = [("/w/r.py".into(), false), ("a b.py".into(), true)].into();
        assert_eq!(chat, Chat { model: Some("big".into()), files, rest: None });
    }

    #[test]
    fn what_was_cleared_or_is_of_an_earlier_run_is_left_out_once() {
        let restored = format!("{RUN}> Restored previous conversation history.\n");
        for (history, has_first) in [
            (format!("{RUN}#### first\n{restored}#### second\n"), true),
            (format!("{RUN}#### first\n{RUN}#### second\n"), false),
            (
                format!("{RUN}#### first\n> All chat history cleared.  \n#### second\n{restored}"),
                false,
            ),
        ] {
            let rest = Chat::of(&history).rest.unwrap_or(history);
            assert_eq!(
                (rest.contains("first"), rest.contains("second")),
                (has_first, true),
                "{rest}"
            );
            assert_eq!(Chat::of(&rest), Chat { model: Some("small".into()), ..Chat::default() });
        }
    }
}
