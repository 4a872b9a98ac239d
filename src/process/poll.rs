//! Waiting for what gives no signal.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Asks until `is_done`, and gives whether that came in time. The pauses grow with the wait.
pub async fn poll_until(patience: Duration, mut is_done: impl AsyncFnMut() -> bool) -> bool {
    let began = Instant::now();
    while !is_done().await {
        if began.elapsed() > patience {
            return false;
        }
        sleep((began.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)))
            .await;
    }
    true
}
