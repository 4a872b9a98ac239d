//! What to do with each agent, as pure functions of what was observed. Every start and restart
//! is decided here, and `--dry-run` prints the result.

mod decide;
mod select;
mod step;
mod timing;

pub use select::wish;
pub use step::Step;
pub use timing::{may_stop, may_stop_unasked, obstacle_to_message};
