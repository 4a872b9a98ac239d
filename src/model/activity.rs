/// What an agent is doing.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    Working,
    /// A dialog or a permission prompt waits for a person.
    Asking,
    Idle,
    /// It has not said that it is ready: it is starting, or sits at a dialog that gives no sign.
    #[strum(serialize = "unknown")]
    Unready,
    Unknown,
}

impl Activity {
    pub fn is_mid_turn(self) -> bool {
        matches!(self, Self::Working | Self::Asking)
    }
}
