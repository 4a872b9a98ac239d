//! Which releases have each capability and each crash.

use loop_tmux::control::Version;

const RELEASES: [&str; 10] =
    ["2.9a", "3.1c", "3.2a", "3.3a", "3.5-rc", "3.6a", "3.7", "next-3.8", "3.10", "master"];

/// The first and last release for which the answer is yes, which it must be for all between.
fn span(question: fn(&Version) -> bool) -> [&'static str; 2] {
    let answers = RELEASES.map(|release| question(&Version::parse(release)));
    let first = answers.iter().position(|&yes| yes).unwrap();
    let last = answers.iter().rposition(|&yes| yes).unwrap();
    assert!(!answers[first..last].contains(&false));
    [RELEASES[first], RELEASES[last]]
}

#[test]
fn a_capability_lasts_from_its_release_on() {
    assert_eq!(span(Version::has_client_flags), ["3.2a", "master"]);
    assert_eq!(span(Version::has_new_session_environment), ["3.2a", "master"]);
    assert_eq!(span(Version::pastes_through_copy_mode), ["3.2a", "master"]);
    assert_eq!(span(Version::control_client_ends_on_hangup), ["3.3a", "master"]);
    assert_eq!(span(Version::escapes_pastes), ["3.7", "master"]);
}

#[test]
fn a_crash_lasts_until_the_release_that_fixed_it() {
    assert_eq!(span(Version::crashes_on_manual_window_size), ["3.3a", "3.6a"]);
    assert_eq!(span(Version::crashes_on_ungated_connect), ["2.9a", "3.6a"]);
    assert_eq!(span(Version::crashes_on_respawn_under_lagging_client), ["2.9a", "3.7"]);
    assert_eq!(span(Version::crashes_on_session_death_while_attached), ["2.9a", "3.7"]);
}

#[test]
fn a_version_is_shown_as_tmux_wrote_it() {
    assert_eq!(RELEASES.map(|release| Version::parse(release).to_string()), RELEASES);
}
