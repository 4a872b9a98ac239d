//! What to do with each session, as pure functions of what was observed. Every start and restart
//! is decided here, and `--dry-run` prints the result.

mod decide;
mod select;
mod step;
mod timing;

pub use select::{Behind, Choice, Selection, Selector, Why};
pub use step::Step;
pub use timing::{may_stop, may_stop_unasked, obstacle_to_message};

use self::select::{Standing, Wish};
use crate::{
    model::{Options, Row, Seat, Skip},
    observe::{Observation, Observed, WayBack},
};

#[derive(Default)]
pub struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    pub skipped: Vec<Row>,
    /// Sessions that are to be recorded first.
    pub adopted: Vec<&'a Observed>,
    /// Sessions whose interrupted roll needs no more than clearing up.
    pub finished: Vec<&'a Observed>,
}

/// `way_back` is asked only about the sessions that are to be started.
pub fn plan<'a>(
    now: &'a Observation,
    choice: &Choice,
    options: &Options,
    way_back: impl Fn(&Observed) -> Result<WayBack, Skip>,
) -> Plan<'a> {
    let adopted = now.sessions.iter().filter(|observed| observed.is_new).collect();
    let mut plan = Plan { adopted, ..Plan::default() };
    for observed in &now.sessions {
        let Some(why) = choice.why(observed) else { continue };
        let standing = Standing::of(observed);
        let step = match standing.wish(why, options) {
            Wish::Leave => None,
            Wish::Skip(skip) => Some(Err(skip)),
            Wish::Roll => Some(match way_back(observed) {
                // Only `start` moves a session out of its pane.
                Ok(WayBack { seat: Seat::New, .. }) | Err(Skip::NameTaken(_))
                    if why != Why::Start =>
                {
                    Err(Skip::Occupied)
                }
                way => way.and_then(|way| Step::new(observed, way, options)),
            }),
        };
        if standing.has_finished_roll && !matches!(step, Some(Ok(_))) {
            plan.finished.push(observed);
        }
        match step {
            Some(Ok(step)) => plan.steps.push(step),
            Some(Err(skip)) => plan.skipped.push(observed.skipped(skip)),
            None => {}
        }
    }
    plan
}
