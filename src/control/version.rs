use std::fmt;

/// A tmux release, asked for what it can do rather than compared by number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    text: String,
    number: (u32, u32),
}

impl Version {
    /// Reads `3.3a`, `3.5-rc` or `next-3.8`. A build with no number counts as the newest.
    pub fn parse(text: &str) -> Self {
        let mut numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let number = numbers.next().zip(numbers.next());
        Self { text: text.to_owned(), number: number.unwrap_or((u32::MAX, 0)) }
    }

    /// 3.2: `-N` (never start a server) and `attach -f` (client flags).
    pub fn has_client_flags(&self) -> bool {
        self.number >= (3, 2)
    }

    /// 3.2: `new-session -e`.
    pub fn has_new_session_environment(&self) -> bool {
        self.number >= (3, 2)
    }

    /// 3.2: `paste-buffer` reaches a pane that is in copy mode.
    pub fn pastes_through_copy_mode(&self) -> bool {
        self.number >= (3, 2)
    }

    /// 3.3: a control client ends when its terminal hangs up. An older one ignores the signal, and
    /// stays for ever if the server still has output for it.
    pub fn control_client_ends_on_hangup(&self) -> bool {
        self.number >= (3, 3)
    }

    /// 3.7: `paste-buffer` spells control characters out, as in `^U`, unless it is given `-S`.
    /// Earlier versions refuse that flag.
    pub fn escapes_pastes(&self) -> bool {
        self.number >= (3, 7)
    }

    /// 3.3 to 3.6: `new-session` under a global `window-size manual` kills the server.
    pub fn crashes_on_manual_window_size(&self) -> bool {
        ((3, 3)..(3, 7)).contains(&self.number)
    }

    /// Before 3.7: a notification kills the server while any control client is still connecting.
    pub fn crashes_on_ungated_connect(&self) -> bool {
        self.number < (3, 7)
    }

    /// Before 3.8: respawning a pane whose output a control client lags behind can kill the server.
    pub fn crashes_on_respawn_under_lagging_client(&self) -> bool {
        self.number < (3, 8)
    }

    /// Before 3.8: with any control client attached, the server dies if a session's current window
    /// changes in the instant that the session ends.
    pub fn crashes_on_session_death_while_attached(&self) -> bool {
        self.number < (3, 8)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
