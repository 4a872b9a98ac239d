//! The words that the rest of the code, the output and the manual share.

mod activity;
mod drift;
mod note;
mod options;
mod report;
mod row;
mod seat;
mod session;
mod settings;
mod site;
mod skip;

pub use activity::{Activity, Readiness, Work};
pub use drift::{Cause, Change, Drift, Ignored};
pub use note::{Note, Trouble};
pub use options::{Options, Timing};
pub use report::{Phase, Progress, Report, Tally};
pub use row::{Account, Leftover, Outcome, Row};
pub use seat::Seat;
pub use session::Session;
pub use settings::{Caller, Settings};
pub use site::Site;
pub use skip::Skip;
