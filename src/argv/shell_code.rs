//! An agent that is one command in a line of shell code, as in `cd shop && claude; exec bash`.
//!
//! Its command is replaced with `"$0" "$@"`, and its words go after the code. The agent is then a
//! word of an ordinary wrapper's command line, and can be given other arguments.

use std::ffi::OsString;

use super::{
    CommandLine, Word, base_name,
    command_line::{PASS_ON, is_one_of},
    shell_code,
};

/// After these, a command may run again, or not be the line's own.
const KEYWORDS: [&str; 12] = [
    "if", "then", "else", "while", "until", "for", "do", "case", "begin", "eval", "trap",
    "function",
];

pub struct Code {
    /// The shell and its flags.
    shell: Vec<OsString>,
    before: String,
    command: String,
    after: String,
}

/// Where each command begins and ends. `None` unless the code is a plain list, joined by `;`, `&&` or `||`.
fn commands(code: &str) -> Option<Vec<(usize, usize)>> {
    let (mut found, mut start, mut quote) = (Vec::new(), 0, None);
    let mut bytes = code.bytes().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => drop(bytes.next()),
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            (None, b';' | b'\n' | b'&' | b'|') => {
                let end = if matches!(byte, b'&' | b'|') {
                    bytes.next_if(|(_, next)| *next == byte)?.0
                } else {
                    at
                };
                found.push((std::mem::replace(&mut start, end + 1), at));
            }
            (None, b'(' | b')' | b'{' | b'}' | b'`' | b'#') => return None,
            _ => {}
        }
    }
    found.push((start, code.len()));
    let is_plain = |&(start, end): &(usize, usize)| {
        code[start..end].split_whitespace().next().is_none_or(|word| !KEYWORDS.contains(&word))
    };
    found.iter().all(is_plain).then_some(found)
}

/// A prompt in quotes may hold these signs too.
fn is_redirected(command: &str) -> bool {
    command.split(['\'', '"']).step_by(2).any(|bare| bare.contains(['<', '>']))
}

impl Code {
    /// The first command of `SHELL -c CODE` that names one of `programs`.
    pub fn of(argv: &[OsString], programs: &[String]) -> Option<Self> {
        let code = shell_code(argv)?.to_str()?;
        let names_agent = |&(start, end): &(usize, usize)| {
            let mut words = code[start..end]
                .split([' ', '\t', '\'', '"'])
                .filter(|word| !word.is_empty())
                .peekable();
            words.peek() != Some(&"cd")
                && words.any(|word| {
                    word == "$0" || (!word.contains('=') && is_one_of(word.as_ref(), programs))
                })
        };
        let (start, end) = commands(code)?
            .into_iter()
            .find(names_agent)
            .filter(|&(start, end)| !is_redirected(&code[start..end]))?;
        let shell: Vec<_> = argv.iter().take_while(|word| *word != code).cloned().collect();
        let after = code[end..].trim_end_matches([';', ' ', '\n']);
        // fish has no "$@".
        (base_name(&shell[0]) != "fish" || after.is_empty()).then(|| Self {
            shell,
            before: code[..start].into(),
            command: code[start..end].into(),
            after: after.into(),
        })
    }

    /// Runs `line`, and then what followed the agent. What came before it, and the shell's profile,
    /// are not run again: the agent's folder and environment hold all that they did for it.
    pub fn again(&self, line: CommandLine) -> CommandLine {
        if self.after.is_empty() {
            return line;
        }
        let shell = [
            Word::new(&self.shell[0]),
            Word::new("-c"),
            Word::new(format!("{PASS_ON}{}", self.after)),
        ];
        CommandLine { head: shell.into_iter().chain(line.head).collect(), args: line.args }
    }

    /// The whole code as a wrapper, for a first start. The agent's words must need no expansion.
    pub fn as_wrapper(&self, programs: &[String]) -> Option<CommandLine> {
        let is_literal = !self.command.contains(['$', '*', '?', '~', '[', '`'])
            && base_name(&self.shell[0]) != "fish";
        let words: Vec<_> = shlex::split(&self.command)
            .filter(|_| is_literal)?
            .into_iter()
            .map(OsString::from)
            .collect();
        let (exec, words) =
            words.strip_prefix(&["exec".into()]).map_or(("", &words[..]), |rest| ("exec ", rest));
        let line = CommandLine::of_process(words, programs)?;
        let code = Word::new(format!("{} {exec}{PASS_ON}{}", self.before, self.after));
        Some(CommandLine {
            head: self.shell.iter().map(Word::new).chain([code]).chain(line.head).collect(),
            args: line.args,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(text: &str) -> Option<Code> {
        Code::of(&["sh", "-lc", text].map(OsString::from), &["claude".into()])
    }

    #[test]
    fn only_a_plain_list_is_understood_and_only_what_follows_the_agent_is_kept() {
        for (text, after) in [
            ("cd claude && claude 'a; b' -x;", Some("")),
            ("make; bash -lc 'claude -c' || exec bash", Some("|| exec bash")),
            (r#""$0" "$@"; exec bash"#, Some("; exec bash")),
            ("while true; do claude; done", None),
            ("claude | tee log", None),
            ("claude &", None),
            ("claude 2>log", None),
            ("vim", None),
        ] {
            assert_eq!(code(text).map(|code| code.after).as_deref(), after, "{text}");
        }
    }

    #[test]
    fn a_first_start_moves_literal_words_out_of_the_code() {
        let words = |text| {
            Some(
                code(text)?
                    .as_wrapper(&["claude".into()])?
                    .words()
                    .map(|word| word.display().to_string())
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            words("cd a && exec claude 'b c'").unwrap(),
            ["sh", "-lc", r#"cd a && exec "$0" "$@""#, "claude", "b c"]
        );
        assert_eq!(words("claude --add-dir $HOME"), None);
    }
}
