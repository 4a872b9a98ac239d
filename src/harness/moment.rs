//! Asking the file system each question once, since a fleet's agents share most of their files.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    hash::Hash,
};

thread_local! {
    static MOMENTS_BEGUN: Cell<u64> = const { Cell::new(0) };
    static MOMENT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `look`, during which each [`Momentary`] answers from memory.
pub fn at_one_moment<T>(look: impl FnOnce() -> T) -> T {
    MOMENTS_BEGUN.set(MOMENTS_BEGUN.get() + 1);
    let outer = MOMENT.replace(Some(MOMENTS_BEGUN.get()));
    let seen = look();
    MOMENT.set(outer);
    seen
}

/// The answers of the present moment. Outside [`at_one_moment`] every question is asked anew.
pub struct Momentary<Q, A> {
    moment: Cell<u64>,
    answers: RefCell<HashMap<Q, A>>,
}

impl<Q, A> Default for Momentary<Q, A> {
    fn default() -> Self {
        Self { moment: Cell::default(), answers: RefCell::default() }
    }
}

impl<Q: Hash + Eq, A: Clone> Momentary<Q, A> {
    pub fn get(&self, question: Q, ask: impl FnOnce() -> A) -> A {
        let Some(moment) = MOMENT.get() else { return ask() };
        let mut answers = self.answers.borrow_mut();
        if self.moment.replace(moment) != moment {
            answers.clear();
        }
        answers.entry(question).or_insert_with(ask).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_lasts_only_for_its_moment() {
        let (known, asked) = (Momentary::default(), Cell::new(0));
        let ask = |question| known.get(question, || asked.replace(asked.get() + 1));
        assert_eq!(at_one_moment(|| ["a", "b", "a"].map(ask)), [0, 1, 0]);
        assert_eq!(["a", "a"].map(ask), [2, 3]);
        assert_eq!(at_one_moment(|| ["a", "a"].map(ask)), [4, 4]);
    }
}
