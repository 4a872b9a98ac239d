//! What the sessions of one source and harness have shown about the new values.

use super::step::Evidence;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Canary {
    proven: bool,
    last_was_broken: bool,
    /// Whether a new program is on trial, and not new values. No rollback undoes that.
    is_upgrade: bool,
    halt: Option<String>,
}

pub fn second_in_a_row(name: &str) -> String {
    format!("{name} is the second in a row that does not come back, so the program may be broken")
}

impl Canary {
    pub fn new(wants_canary: bool) -> Self {
        Self { proven: !wants_canary, ..Self::default() }
    }

    pub fn of_upgrade(wants_canary: bool) -> Self {
        Self { is_upgrade: true, ..Self::new(wants_canary) }
    }

    /// Whether the next session must go alone.
    pub fn needs_canary(&self) -> bool {
        !self.proven && self.halt.is_none()
    }

    /// Why no further session may begin.
    pub fn halt(&self) -> Option<&str> {
        self.halt.as_deref()
    }

    pub fn learn(&mut self, name: &str, evidence: Evidence) {
        let evidence = match evidence {
            // The rollback ran the new program too.
            Evidence::ValuesAtFault if self.is_upgrade => Evidence::Lived,
            evidence => evidence,
        };
        let halt = match evidence {
            Evidence::Broken if self.is_upgrade && !self.proven => {
                Some(format!("{name} did not come back on the new program"))
            }
            Evidence::None => return,
            Evidence::Lived => None,
            Evidence::Waiting => Some(format!("{name} waits at a prompt")),
            Evidence::ValuesAtFault => Some(format!("the new values killed {name}")),
            Evidence::Unexplained => Some(format!("{name} died")),
            Evidence::Broken => self.last_was_broken.then(|| second_in_a_row(name)),
        };
        self.proven |= evidence == Evidence::Lived;
        self.last_was_broken = evidence == Evidence::Broken;
        self.halt = self.halt.take().or(halt);
    }
}

#[cfg(test)]
mod tests {
    use super::{Evidence::*, *};

    fn after(wants_canary: bool, evidence: &[Evidence]) -> Canary {
        let mut canary = Canary::new(wants_canary);
        for (number, evidence) in evidence.iter().enumerate() {
            canary.learn(&format!("s{number}"), *evidence);
        }
        canary
    }

    #[test]
    fn sessions_go_alone_until_one_lives() {
        for evidence in [&[][..], &[None], &[Broken], &[Broken, None]] {
            assert!(after(true, evidence).needs_canary(), "{evidence:?}");
        }
        for canary in [after(true, &[Lived]), after(true, &[Lived, Broken]), after(false, &[])] {
            assert_eq!((canary.needs_canary(), canary.halt()), (false, Option::None));
        }
    }

    #[test]
    fn a_prompt_or_a_death_on_the_new_values_halts_for_good_and_names_the_first_cause() {
        for cause in [Waiting, ValuesAtFault, Unexplained] {
            assert!(!after(true, &[cause]).needs_canary());
            assert!(
                after(true, &[Lived, cause, Lived, Waiting])
                    .halt()
                    .is_some_and(|why| why.contains("s1"))
            );
        }
    }

    #[test]
    fn a_new_program_gets_one_try_and_is_not_blamed_for_the_values() {
        for (evidence, halts) in [(Broken, true), (ValuesAtFault, false)] {
            let mut canary = Canary::of_upgrade(true);
            canary.learn("api", evidence);
            assert_eq!((canary.halt().is_some(), canary.needs_canary()), (halts, false));
        }
    }

    #[test]
    fn two_broken_sessions_halt_only_in_a_row() {
        assert!(after(true, &[Broken, Lived, Broken]).halt().is_none());
        assert!(after(true, &[Broken, None, Broken]).halt().is_some());
        assert!(after(false, &[Broken, Broken]).halt().is_some());
    }
}
