//! Reading an agent's command line, and making the one that resumes it.

use std::ffi::OsString;

use super::{Opening, Spec, spec::ID};
use crate::argv::{Arguments, Code, CommandLine, shell_code};

const FLAGS: &str = "{flags}";

impl Spec {
    /// Splits the command line of an interactive agent of this kind.
    pub fn recognise(&self, argv: &[OsString]) -> Option<CommandLine> {
        CommandLine::of_process(argv, &self.programs).filter(|line| self.is_interactive(line))
    }

    /// Like [`Self::recognise`], for a typed command in which a wrapper may come first.
    pub fn recognise_typed(&self, argv: &[OsString]) -> Option<CommandLine> {
        let in_code = || {
            Code::of(argv, &self.programs)
                .filter(|_| shell_code(argv) == argv.last().map(|last| &**last))?
                .as_wrapper(&self.programs)
        };
        CommandLine::of_command(argv, &self.programs)
            .or_else(in_code)
            .filter(|line| self.is_interactive(line))
    }

    fn is_interactive(&self, line: &CommandLine) -> bool {
        self.flags.is_interactive(&self.flags.parse(&line.args))
    }

    /// Everything after the program's name.
    pub fn arguments(
        &self,
        kept: &Arguments,
        opening: &Opening,
        prompt: Option<&str>,
    ) -> Vec<OsString> {
        let id = if let Opening::Fork(parent) = opening { Some(&**parent) } else { opening.id() };
        let choice = match opening {
            Opening::Fork(_) => &self.fork[..],
            Opening::Fresh(Some(_)) => &self.start[..],
            Opening::Fresh(None) if self.needs_ids() => &[],
            _ => &self.resume,
        };
        let said = prompt.map_or(&[][..], |_| &self.prompt);
        // Put last, the id closes a list of values that would otherwise take the prompt too.
        let is_at_risk = said.len() == 1 && self.flags.would_swallow_prompt(kept);
        let marked = choice.iter().position(|word| word == FLAGS);
        let (before, after) =
            choice.split_at(marked.unwrap_or(if is_at_risk { 0 } else { choice.len() }));
        let fill = |words: &[String], placeholder, value: Option<&str>| -> Vec<OsString> {
            let words = words.iter().filter(|word| *word != FLAGS);
            words.map(|word| word.replace(placeholder, value.unwrap_or_default()).into()).collect()
        };
        let [before, after] = [before, after].map(|words| fill(words, ID, id));
        [before, kept.flag_words(), after, fill(said, "{prompt}", prompt)].concat()
    }

    /// The conversation that a command line forks.
    pub fn forked_conversation(&self, arguments: &Arguments) -> Option<String> {
        arguments.find(&self.voids_id).filter(|_| !self.fork.is_empty())?;
        self.named_conversation(
            &arguments.without(|flag| {
                self.voids_id.contains(&flag.name) || self.start.contains(&flag.name)
            }),
        )
    }

    /// The conversation that a command line names.
    pub fn named_conversation(&self, arguments: &Arguments) -> Option<String> {
        let named_by = |template: &[String]| {
            let at = template.iter().position(|word| word.contains(ID))?;
            let before = &template[at.saturating_sub(1)];
            match template[at].split_once('=') {
                Some((flag, _)) => arguments.value(&[flag]),
                None if before.starts_with('-') => arguments.value(&[before]),
                // The id follows a subcommand.
                None => {
                    let words = template[..at].iter().filter(|word| *word != FLAGS);
                    let mut operands = arguments.operands.iter().map(|word| &**word);
                    let is_resume =
                        words.into_iter().all(|word| operands.next() == Some(word.as_ref()));
                    operands.next().filter(|_| is_resume)
                }
            }
        };
        let resumed = named_by(&self.resume).or_else(|| arguments.value(&self.resume_aliases));
        let resumed = resumed.filter(|_| arguments.find(&self.voids_id).is_none());
        Some(named_by(&self.start).or(resumed)?.to_str()?.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{argv::Word, harness::Harnesses};

    fn claude() -> Spec {
        Spec::clone(Harnesses::new(&Default::default()).get("claude").unwrap())
    }

    fn parsed(typed: &str) -> Arguments {
        let words: Vec<_> = shlex::split(typed).unwrap().iter().map(Word::new).collect();
        claude().flags.parse(&words)
    }

    fn resumed(typed: &str, prompt: Option<&str>) -> String {
        let (claude, opening) = (claude(), Opening::Resume("ID".into()));
        let kept = parsed(typed).without(|flag| claude.flags.is_dropped(&flag.name));
        let arguments = claude.arguments(&kept, &opening, prompt);
        arguments.join("|".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_resume_keeps_flags_and_drops_the_prompt_and_what_chose_the_conversation() {
        for (typed, expected) in [
            ("'first task' --model opus", "--resume|ID|--model|opus"),
            ("--verbose task", "--resume|ID|--verbose"),
            ("-c -w tree --fork-session --session-id=X", "--resume|ID"),
            ("-r --model=opus", "--resume|ID|--model=opus"),
            ("--tools '' --add-dir a 'b c'", "--resume|ID|--tools||--add-dir|a|b c"),
            ("--system-prompt -terse task", "--resume|ID|--system-prompt|-terse"),
            ("--ide -- --not-a-flag", "--resume|ID|--ide"),
            ("'- a list item'", "--resume|ID"),
            ("--permission-mode plan", "--resume|ID|--permission-mode|plan"),
            (
                "--permission-mode bypassPermissions",
                "--resume|ID|--permission-mode|bypassPermissions",
            ),
            ("--newer value --ide", "--resume|ID|--newer|value|--ide"),
        ] {
            assert_eq!(resumed(typed, None), expected, "{typed}");
        }
    }

    #[test]
    fn a_prompt_never_follows_a_flag_that_could_take_it() {
        assert_eq!(resumed("--model opus", Some("go on")), "--resume|ID|--model|opus|go on");
        assert_eq!(resumed("--add-dir a", Some("go on")), "--add-dir|a|--resume|ID|go on");
        assert_eq!(resumed("--debug", Some("go on")), "--debug|--resume|ID|go on");
    }

    #[test]
    fn a_sentence_after_an_unknown_flag_is_ambiguous_unless_the_prompt_is_elsewhere() {
        assert_eq!(parsed("--newer 'fix the build'").ambiguous.as_deref(), Some("--newer"));
        assert_eq!(parsed("--newer 'a value' 'fix the build'").ambiguous, None);
        assert_eq!(parsed("--newer='a value'").ambiguous, None);
    }

    #[test]
    fn a_fork_does_not_name_its_own_conversation() {
        let named = |typed| claude().named_conversation(&parsed(typed));
        assert_eq!(named("-r A").as_deref(), Some("A"));
        assert_eq!(named("-r A --fork-session"), None);
        assert_eq!(named("-r A --fork-session --session-id B").as_deref(), Some("B"));
    }
}
