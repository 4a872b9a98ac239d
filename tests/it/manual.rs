//! The manual names every subcommand, flag, config key, outcome and event, and no others. Its links
//! lead somewhere, and the short help stays short.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use crate::support::{CONFIG, World, checkout};

type Names = BTreeSet<String>;

/// Flags of other programs that the manual has reason to name.
const FOREIGN_FLAGS: [&str; 7] = [
    "--api-key",
    "--permission-mode",
    "--dangerously-skip-permissions",
    "--session-id",
    "--resume",
    "--model",
    "--no-daemon",
];

fn read(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = glob::glob(checkout().join("docs/*.md").to_str().unwrap()).unwrap().flatten();
    let paths = docs.chain([checkout().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn long_flags(text: &str) -> Names {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words
        .filter(|word| word.len() > 2 && word.starts_with("--") && !word.starts_with("---"))
        .map(String::from)
        .collect()
}

/// The code in the first column of the reference's table under a heading.
fn listed_under(heading: &str) -> Names {
    let reference = read("docs/reference.md");
    let mut section = reference.lines().skip_while(|line| {
        !line.starts_with('#') || line.trim_start_matches(['#', ' ']) != heading
    });
    assert!(section.next().is_some(), "the reference has no heading {heading}");
    let cells = section
        .take_while(|line| !line.starts_with('#'))
        .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn offered_flags(help: &str) -> Names {
    let definitions =
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let first = |line: &str| {
        line.split_whitespace()
            .find(|word| word.starts_with("--"))
            .map(|word| word.trim_end_matches('.').to_owned())
    };
    definitions.filter_map(first).filter(|flag| flag != "--help" && flag != "--version").collect()
}

/// The global flags, and each subcommand's own.
fn interface(world: &World) -> (Names, BTreeMap<String, Names>) {
    let help = world.ok("--help").stdout;
    let listing = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listing
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let global = offered_flags(&help);
    let own = |name: &str| {
        (name.to_owned(), &offered_flags(&world.ok(&format!("{name} --help")).stdout) - &global)
    };
    // the-loop's spelling of `restart` is documented, and left out of the help.
    let commands = names.filter(|name| *name != "help").chain(["sessions"]).map(own).collect();
    (global, commands)
}

/// A flag is described once, in `--help`.
#[test]
fn the_reference_names_exactly_the_commands() {
    let (_, commands) = interface(&World::bare());
    let name = |code: &String| Some(code.strip_prefix("loop ")?.split(' ').next()?.to_owned());
    let named: Names = listed_under("Commands").iter().filter_map(name).collect();
    assert_eq!(named, commands.into_keys().collect());
}

#[test]
fn the_short_help_has_only_the_common_flags_and_the_long_one_groups_the_rest() {
    let world = World::bare();
    let (_, commands) = interface(&world);
    for command in commands.keys().map(String::as_str).chain(["", "sessions restart"]) {
        let [short, long] =
            ["-h", "--help"].map(|flag| world.ok(&format!("{command} {flag}")).stdout);
        assert!(short.lines().count() <= 40, "{short}");
        let (mut is_common, mut common) = (false, Names::new());
        for line in long.lines() {
            if line.starts_with(char::is_uppercase) {
                is_common = ["Options:", "Global options:"].contains(&line);
            } else if is_common {
                common.extend(offered_flags(line));
            }
        }
        assert_eq!(offered_flags(&short), common, "loop {command}");
        assert!(common.len() <= 12 && common.contains("--env-file"), "{short}");
        assert!(!common.contains("--record") && long.contains("--record"), "{long}");
    }
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Names {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose.filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).contains(anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{path:?}: {link}");
        }
    }
}

#[test]
fn every_command_and_flag_that_any_page_names_exists() {
    let (global, commands) = interface(&World::bare());
    let all: Names =
        commands.values().flatten().chain(&global).cloned().chain(["--help".into()]).collect();
    let mut checked = 0;
    for (_, page) in pages() {
        // Splitting on backticks gives spans and fenced blocks alike as the odd pieces.
        for code in page.split('`').skip(1).step_by(2).flat_map(str::lines) {
            if code.starts_with("--") {
                let unknown =
                    |flag: &String| !all.contains(flag) && !FOREIGN_FLAGS.contains(&flag.as_str());
                assert!(!long_flags(code).iter().any(unknown), "no such flag: {code}");
            }
            let code = code.strip_prefix("$ ").unwrap_or(code);
            let Some(line) = code.strip_prefix("loop ").filter(|line| !line.starts_with('-'))
            else {
                continue;
            };
            let line = line.split(" -- ").next().unwrap().split(['\'', '|']).next().unwrap();
            let name =
                line.split_whitespace().find(|word| *word != "sessions").unwrap_or("sessions");
            let own = commands.get(name).or((name == "launch").then_some(&global));
            let own = own.unwrap_or_else(|| panic!("no such command: {code}"));
            assert!(
                long_flags(line)
                    .iter()
                    .all(|flag| flag == "--help" || own.contains(flag) || global.contains(flag)),
                "no such flag: {code}"
            );
            checked += 1;
        }
    }
    assert!(checked > 20, "only {checked} commands were found");
}

#[test]
fn the_reference_has_exactly_the_config_keys() {
    let world = World::bare();
    // The refusal of an unknown key lists the known ones.
    let keys_of = |table: &str, prefix: &str| -> Vec<String> {
        world.write(CONFIG, format!("{table}\nno_such_key = 1\n"));
        let refusal = world.run("status").exits(2).stderr;
        let known = refusal.split_once("expected").unwrap().1.split('`').skip(1).step_by(2);
        known.map(|key| format!("{prefix}{key}")).collect()
    };
    let (tables, mut keys): (Vec<_>, Vec<_>) = keys_of("", "")
        .into_iter()
        .partition(|key| ["restart", "watch", "harness", "project"].contains(&key.as_str()));
    for table in tables {
        let table = if table == "harness" { "harness.NAME".into() } else { table };
        let heading = if table == "project" { "[[project]]".into() } else { format!("[{table}]") };
        keys.extend(keys_of(&heading, &format!("{table}.")));
    }
    assert_eq!(listed_under("Config"), keys.into_iter().collect());
}

/// The string literals of a source file that `pick` accepts, given the text before each.
fn literals(path: &str, pick: impl Fn(&str, &str) -> bool) -> Names {
    let source = read(path);
    let pieces: Vec<_> = source.split('"').collect();
    pieces
        .chunks_exact(2)
        .filter(|pair| pick(pair[0], pair[1]))
        .map(|pair| pair[1].to_owned())
        .collect()
}

/// The variants of an enum, in kebab case.
fn variants(path: &str, name: &str) -> Names {
    let source = read(path);
    let body =
        source.split(&format!("pub enum {name} {{")).nth(1).unwrap().split("\n}").next().unwrap();
    let lines = body.lines().filter_map(|line| line.strip_prefix("    "));
    let kebab = |line: &str| {
        let letters = line.chars().take_while(char::is_ascii_alphabetic);
        let dashed = letters.flat_map(|c| {
            c.is_ascii_uppercase().then_some('-').into_iter().chain(c.to_lowercase())
        });
        dashed.skip(1).collect()
    };
    lines.filter(|line| line.starts_with(char::is_uppercase)).map(kebab).collect()
}

#[test]
fn the_reference_has_exactly_the_outcomes() {
    assert_eq!(listed_under("Outcomes"), variants("src/model/row.rs", "Outcome"));
}

/// Every `reason` that a row can have.
pub fn reasons() -> Names {
    let mut reasons =
        &variants("src/model/skip.rs", "Skip") | &variants("src/model/note.rs", "Trouble");
    // A busy agent's reason is its activity.
    reasons.extend(variants("src/model/activity.rs", "Activity"));
    reasons.retain(|reason| {
        !["busy", "at-key-question", "idle", "unknown"].contains(&reason.as_str())
    });
    reasons
}

#[test]
fn the_reference_has_exactly_the_reasons() {
    assert_eq!(listed_under("Reasons"), reasons());
}

#[test]
fn the_reference_has_exactly_the_events() {
    let is_event = |_: &str, text: &str| {
        text.contains('.') && text.chars().all(|c| c.is_ascii_lowercase() || "._".contains(c))
    };
    assert_eq!(listed_under("Events"), literals("src/store/events.rs", is_event));
}
