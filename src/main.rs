//! The `loop` command.

fn main() -> std::process::ExitCode {
    loop_tmux::cli::main()
}
