//! The words that the rest of the code, the output and the manual share. Nothing here does I/O.

mod activity;
mod cause;
mod note;
mod options;
mod report;
mod request;
mod row;
mod seat;
mod session;
mod settings;
mod skip;

pub use activity::{Activity, Readiness, Work};
pub use cause::{Behind, Cause, Cure, Difference, Filter, Ignored};
pub use note::{Note, Trouble, megabytes, minute};
pub use options::{Goal, Options, Timing};
pub use report::{Elsewhere, Laggard, Phase, Progress, Report, Tally};
pub use request::{
    Admission, Adoption, FlagUse, Membership, NewCommand, Pick, Picked, Placing, Purpose, Reading,
    Request,
};
pub use row::{Account, Leftover, Outcome, Row};
pub use seat::Seat;
pub use session::Session;
pub use settings::{Caller, Settings};
pub use skip::Skip;
