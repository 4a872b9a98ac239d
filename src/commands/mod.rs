//! A file for each command. They return data or tell a [`Progress`](crate::model::Progress), and
//! print nothing.

pub mod adopt;
pub mod audit;
pub mod doctor;
pub mod exec;
pub mod forget;
pub mod refresh;
pub mod restart;
pub mod send;
pub mod sleep;
pub mod start;
pub mod status;
pub mod stop;
pub mod switch;
pub mod watch;
