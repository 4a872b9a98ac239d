//! Medians, units and Markdown tables.

use std::time::Duration;

/// In seconds. `None` if there are no times.
pub fn median(times: &[Duration]) -> Option<f64> {
    let mut times = times.to_vec();
    times.sort();
    let last = times.len().checked_sub(1)?;
    Some((times[last / 2] + times[last.div_ceil(2)]).as_secs_f64() / 2.0)
}

pub fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}

pub fn against(target: &str, met: bool) -> String {
    format!("{target}: {}", if met { "met" } else { "**missed**" })
}

/// A table of one row: a time, and the time that it is compared with.
pub fn ratio(titles: [&str; 3], ours: &[Duration], other: &[Duration]) {
    let (ours, other) = (median(ours).unwrap(), median(other).unwrap());
    head(&[&titles[..], &["Ratio"]].concat());
    row(&["", &time(ours), &time(other), &format!("{:.2}×", ours / other)]);
}

pub fn head(titles: &[&str]) {
    println!("\n| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()));
}

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}
