//! A deployment of the-loop: its `cli-config.yaml` and its registry, read and never written.

mod deployment;
mod handover;
mod registry;
mod rule;

pub use deployment::Deployment;
pub use handover::{Handover, describe_rule};
pub use registry::{Registration, normalise_ref};
pub use rule::{Passthrough, shown_rule};
