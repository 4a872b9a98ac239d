//! Command lines: which word is the program, which are flags, and which shell code is around them.

mod command_line;
mod flags;
mod quote;
mod shell_code;

pub use command_line::{
    ASLEEP, CommandLine, LAUNCH, WAKING, Word, base_name, is_interactive_shell, launcher_arguments,
    shell_code, simple_words, sleeper_arguments,
};
pub use flags::{Arguments, Flag, Flags};
pub use quote::quote;
pub use shell_code::Code;
