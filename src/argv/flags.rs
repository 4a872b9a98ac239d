//! Telling an agent's flags from its first prompt, which a restart must not send again.

use std::{
    ffi::{OsStr, OsString},
    iter::Peekable,
    os::unix::ffi::OsStrExt,
};

use super::Word;

/// What a program's flags take and mean. A flag may stand in several lists.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    /// Take no value.
    pub switches: Vec<String>,
    /// Take one value.
    pub values: Vec<String>,
    /// Take the next word, unless it is a flag.
    pub optional: Vec<String>,
    /// Take every word up to the next flag.
    pub lists: Vec<String>,
    /// Choose or begin a conversation, so a restart leaves them out.
    pub dropped: Vec<String>,
    /// Set what the agent may do without asking.
    pub rights: Vec<String>,
    /// Flags and subcommands under which the program is no interactive agent.
    pub batch: Vec<String>,
    /// Whether the words that are no flags are files or folders, and not a first prompt.
    pub keeps_operands: bool,
}

/// One flag with its values.
#[derive(Clone, PartialEq, Eq)]
pub struct Flag {
    pub name: String,
    pub value: Option<OsString>,
    /// As it was typed.
    words: Vec<OsString>,
    /// Whether it stands for what the conversation last had, rather than for what was typed.
    is_carried_over: bool,
}

/// The words after a program's name.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Arguments {
    pub flags: Vec<Flag>,
    /// Subcommands and the prompt.
    pub operands: Vec<OsString>,
    /// An unknown flag after which comes what may be its value or may be the prompt.
    pub ambiguous: Option<String>,
}

impl Flag {
    pub fn values(&self) -> impl Iterator<Item = &OsStr> {
        self.value.iter().chain(self.words.iter().skip(2)).map(|value| &**value)
    }
}

fn is_flag(word: &OsStr) -> bool {
    // A prompt may begin with a dash too, but a flag's name holds no space.
    let name = word.as_bytes().split(|&byte| byte == b'=').next().unwrap_or_default();
    name.len() > 1 && name.starts_with(b"-") && !name.contains(&b' ')
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|item| item == name)
}

impl Flags {
    pub fn has(&self, name: &str) -> bool {
        [&self.switches, &self.values, &self.optional, &self.lists]
            .iter()
            .any(|list| has(list, name))
    }

    pub fn is_dropped(&self, name: &str) -> bool {
        has(&self.dropped, name)
    }

    /// The flags that a restart passes on.
    pub fn kept(&self, args: &[Word]) -> Arguments {
        self.parse(args).without(|flag| self.is_dropped(&flag.name))
    }

    /// Whether these arguments choose or begin a conversation.
    pub fn choose_conversation(&self, arguments: &Arguments) -> bool {
        arguments.flags.iter().any(|flag| self.is_dropped(&flag.name))
    }

    pub fn is_interactive(&self, arguments: &Arguments) -> bool {
        let subcommand = arguments.operands.first().and_then(|word| word.to_str());
        !arguments
            .flags
            .iter()
            .map(|flag| flag.name.as_str())
            .chain(subcommand)
            .any(|name| has(&self.batch, name))
    }

    /// The first of these flags that sets what the agent may do, unless that is known to be
    /// what the conversation last had.
    pub fn typed_right<'a>(&self, arguments: &'a Arguments) -> Option<&'a str> {
        let rights = || arguments.flags.iter().filter(|flag| has(&self.rights, &flag.name));
        let first = rights().next().filter(|_| !rights().any(|flag| flag.is_carried_over))?;
        Some(&first.name)
    }

    /// Whether a prompt put after these flags could be taken for a value of the last.
    pub fn would_swallow_prompt(&self, arguments: &Arguments) -> bool {
        arguments
            .flags
            .last()
            .is_some_and(|last| !has(&self.switches, &last.name) && !has(&self.values, &last.name))
    }

    pub fn parse(&self, args: &[Word]) -> Arguments {
        let mut arguments = Arguments::default();
        let mut words = args.iter().map(|word| word.to_os_string()).peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.operands.extend(words.by_ref());
            } else if !is_flag(&word) && self.keeps_operands {
                let name = word.to_string_lossy().into();
                arguments.flags.push(Flag {
                    name,
                    value: None,
                    words: vec![word],
                    is_carried_over: false,
                });
            } else if !is_flag(&word) {
                arguments.operands.push(word);
            } else if let Some(switches) = self.bundle(&word) {
                arguments.flags.extend(switches);
            } else {
                let flag = self.flag(word, &mut words, &mut arguments.ambiguous);
                arguments.flags.push(flag);
            }
        }
        // There is one prompt at most, so with it found elsewhere the doubtful word was a value.
        if !arguments.operands.is_empty() {
            arguments.ambiguous = None;
        }
        arguments
    }

    /// `-ab` as `-a` and `-b`, where both are switches.
    fn bundle(&self, word: &OsStr) -> Option<Vec<Flag>> {
        let switch = |letter| {
            let name = format!("-{letter}");
            has(&self.switches, &name).then(|| Flag {
                words: vec![name.clone().into()],
                name,
                value: None,
                is_carried_over: false,
            })
        };
        word.to_str()?[1..].chars().map(switch).collect()
    }

    fn flag(
        &self,
        word: OsString,
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
        ambiguous: &mut Option<String>,
    ) -> Flag {
        let bytes = word.as_bytes();
        let is_listed =
            [&self.switches, &self.values].iter().any(|list| has(list, &word.to_string_lossy()));
        let (name, attached) = match bytes.iter().position(|&byte| byte == b'=') {
            Some(at) if bytes.starts_with(b"--") => (&bytes[..at], Some(&bytes[at + 1..])),
            _ if bytes.starts_with(b"--") || bytes.len() == 2 || is_listed => (bytes, None),
            _ => (&bytes[..2], Some(&bytes[2..])),
        };
        let name = String::from_utf8_lossy(name).into_owned();
        let attached = attached.map(|value| OsStr::from_bytes(value).to_owned());
        let mut operand = || rest.next_if(|next| !is_flag(next));
        let values: Vec<_> = if attached.is_some() || has(&self.switches, &name) {
            Vec::new()
        } else if has(&self.lists, &name) {
            std::iter::from_fn(operand).collect()
        } else if has(&self.optional, &name) {
            operand().into_iter().collect()
        } else if has(&self.values, &name) {
            rest.next().into_iter().collect()
        } else {
            // For a flag newer than these tables, one word is a value and a sentence may be either.
            let value = operand();
            if value
                .as_ref()
                .is_some_and(|value| value.as_bytes().iter().any(u8::is_ascii_whitespace))
            {
                *ambiguous = Some(name.clone());
            }
            value.into_iter().collect()
        };
        Flag {
            name,
            value: attached.or_else(|| values.first().cloned()),
            words: [vec![word], values].concat(),
            is_carried_over: false,
        }
    }
}

impl Arguments {
    /// The flags other than `unwanted`, with no operand.
    pub fn without(&self, unwanted: impl Fn(&Flag) -> bool) -> Self {
        let flags = self.flags.iter().filter(|flag| !unwanted(flag)).cloned().collect();
        Self { flags, operands: Vec::new(), ambiguous: self.ambiguous.clone() }
    }

    /// Adds flags that stand for what the conversation last had.
    pub fn carry_over_all(&mut self, more: Self) {
        let carried = |flag| Flag { is_carried_over: true, ..flag };
        self.flags.extend(more.flags.into_iter().map(carried));
    }

    /// Sets a flag to what the conversation last had, in place of any that was typed.
    pub fn carry_over(&mut self, name: &str, value: Option<&str>) {
        self.flags.retain(|flag| flag.name != name);
        self.add(name, value);
    }

    /// The same, beside any that was typed.
    pub fn add(&mut self, name: &str, value: Option<&str>) {
        self.flags.push(Flag {
            name: name.to_owned(),
            value: value.map(OsString::from),
            words: [name].into_iter().chain(value).map(OsString::from).collect(),
            is_carried_over: true,
        });
    }

    /// The last flag that has one of these names.
    pub fn find(&self, names: &[impl AsRef<str>]) -> Option<&Flag> {
        self.flags.iter().rfind(|flag| names.iter().any(|name| name.as_ref() == flag.name))
    }

    pub fn value(&self, names: &[impl AsRef<str>]) -> Option<&OsStr> {
        self.find(names)?.value.as_deref()
    }

    /// The value of a flag that stands for what the conversation last had.
    pub fn carried_over(&self, name: &str) -> Option<&str> {
        self.find(&[name]).filter(|flag| flag.is_carried_over)?.value.as_ref()?.to_str()
    }

    /// The flags as they were typed.
    pub fn flag_words(&self) -> Vec<OsString> {
        self.flags.iter().flat_map(|flag| flag.words.clone()).collect()
    }
}
