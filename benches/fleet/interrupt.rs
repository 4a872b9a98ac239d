//! A signal unwinds the stack, so that a fleet is ended and not left running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&SIGNALLED)).unwrap();
    }
}

pub fn check() {
    assert!(!SIGNALLED.load(Ordering::Relaxed), "interrupted");
}
