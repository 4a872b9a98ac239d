//! The secrets that sources have given, in a form that can be searched for and not read.

use serde::{Deserialize, Serialize};

use crate::secrecy::Needle;

/// One value. The format is described in the reference.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownValue {
    /// The name under which it was declared.
    pub name: String,
    pub needle: Needle,
    /// The fingerprint of the source that gives it. With none, it is retired.
    pub source: Option<String>,
}
