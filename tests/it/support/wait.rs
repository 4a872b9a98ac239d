//! Waiting on outcomes, and the lag that exposes a test which does not.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long an outcome may take. Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// How long writes are held back: `LOOP_TEST_LAG` seconds, or not at all.
pub fn lag() -> Duration {
    match std::env::var("LOOP_TEST_LAG") {
        Ok(text) if !text.is_empty() => {
            Duration::from_secs_f64(text.parse().expect("LOOP_TEST_LAG is a number of seconds"))
        }
        _ => Duration::ZERO,
    }
}

/// What a condition returns: `true` or `Some` ends the wait.
pub trait Outcome {
    type Value;
    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn reached(self) -> Option<T> {
        self
    }
}

/// Polls until the condition holds, and panics naming `what` if it never does.
#[track_caller]
pub fn wait_for<O: Outcome>(what: &str, condition: impl FnMut() -> O) -> O::Value {
    match wait_up_to(PATIENCE, condition) {
        Some(value) => value,
        None => panic!("timed out waiting for {what}"),
    }
}

/// Polls until `look` gives `wanted`, and panics with the last thing seen if it never does.
#[track_caller]
pub fn wait_for_eq<T: PartialEq<W> + Debug, W: Debug>(mut look: impl FnMut() -> T, wanted: W) {
    if wait_up_to(PATIENCE, || look() == wanted).is_none() {
        assert_eq!(look(), wanted, "timed out waiting for these to be equal");
    }
}

/// Polls until the condition holds or `limit` has passed.
pub fn wait_up_to<O: Outcome>(
    limit: Duration,
    mut condition: impl FnMut() -> O,
) -> Option<O::Value> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(2);
    loop {
        let expired = Instant::now() >= deadline;
        let value = condition().reached();
        if value.is_some() || expired {
            return value;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}

/// Says that a test has been left out, where libtest cannot swallow it.
pub fn cannot_run(why: &str) {
    use std::io::Write;
    let test = std::thread::current();
    let line = format!("NOT RUN {}: {why}\n", test.name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
