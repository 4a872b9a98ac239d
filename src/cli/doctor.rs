use serde_json::json;

use super::{
    console::{BAD, Console, DIM, GOOD, count, paint},
    context::App,
};
use crate::{
    commands::doctor::{Level, doctor},
    failure::Result,
};

#[derive(clap::Args)]
pub struct Args {
    /// Make env files private, and remove old keys from tmux's own environment
    #[arg(long)]
    fix: bool,
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let mut findings = doctor(&app.site, &app.settings, args.fix).await?;
    findings.iter_mut().for_each(|finding| finding.cure = console.aim(&finding.cure));
    for finding in findings.iter().filter(|_| !console.is_json()) {
        let (style, label, lead) = match finding.level {
            Level::Note => (DIM, "note", "Cure"),
            Level::Problem => (BAD, "problem", "Cure"),
            Level::Fixed => (GOOD, "fixed", "Done"),
        };
        let indent = " ".repeat(9);
        let lines = [
            console.wrap(&finding.finding, &indent),
            console.wrap(&format!("{lead}: {}", finding.cure), &indent),
        ]
        .concat();
        console.print(&(paint(style, &format!("{label:9}")) + lines.join("\n").trim_start()));
    }
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    console.say(&format!(
        "{} found.",
        if problems == 0 { "No problem".into() } else { count(problems, "problem") }
    ));
    Ok(console.finish(|| json!({"ok": problems == 0, "findings": findings}), (problems > 0).into()))
}
