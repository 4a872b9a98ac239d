//! Every line that tmux sends unasked.

use loop_tmux::control::{Notification, Notification::*, PaneId, SessionId, WindowId};

/// One line for each grammar, and what it means. All free text that may be private is `hush it`.
pub fn table() -> Vec<(&'static str, Notification)> {
    let (session, window, pane) = (SessionId(1), WindowId(22), PaneId(333));
    let (name, client, hush) = (|| "my name".into(), || "/dev/pts/4".into(), || "hush it".into());
    let layout = |flags: &str| LayoutChange {
        window,
        layout: "b25d,80x24,0,0,0".into(),
        visible: "b25e,80x24,0,0,1".into(),
        flags: flags.into(),
    };
    let subscription = |window, index, pane, value: &str| SubscriptionChanged {
        name: "sub".into(),
        session,
        window,
        index,
        pane,
        value: value.into(),
    };
    vec![
        (r"%output %333 hush it\015\012", Output { pane, data: b"hush it\r\n".into() }),
        (
            r"%extended-output %333 45 : hush it : \134",
            ExtendedOutput { pane, age: 45, data: br"hush it : \".into() },
        ),
        ("%exit", Exit { reason: None }),
        ("%exit too far behind", Exit { reason: Some("too far behind".into()) }),
        ("%sessions-changed", SessionsChanged),
        ("%session-changed $1 my name", SessionChanged { session, name: name() }),
        ("%session-renamed $1 my name", SessionRenamed { session, name: name() }),
        ("%session-window-changed $1 @22", SessionWindowChanged { session, window }),
        (
            "%client-session-changed /dev/pts/4 $1 my name",
            ClientSessionChanged { client: client(), session, name: name() },
        ),
        ("%client-detached /dev/pts/4", ClientDetached { client: client() }),
        ("%window-add @22", WindowAdd { window }),
        ("%window-close @22", WindowClose { window }),
        ("%window-renamed @22 hush it", WindowRenamed { window, name: hush() }),
        ("%unlinked-window-add @22", UnlinkedWindowAdd { window }),
        ("%unlinked-window-close @22", UnlinkedWindowClose { window }),
        ("%unlinked-window-renamed @22 hush it", UnlinkedWindowRenamed { window, name: hush() }),
        ("%window-pane-changed @22 %333", WindowPaneChanged { window, pane }),
        ("%pane-mode-changed %333", PaneModeChanged { pane }),
        ("%layout-change @22 b25d,80x24,0,0,0 b25e,80x24,0,0,1 *Z", layout("*Z")),
        ("%layout-change @22 b25d,80x24,0,0,0 b25e,80x24,0,0,1 ", layout("")),
        ("%pause %333", Pause { pane }),
        ("%continue %333", Continue { pane }),
        (
            "%subscription-changed sub $1 @22 4 %333 : hush it",
            subscription(Some(window), Some(4), Some(pane), "hush it"),
        ),
        ("%subscription-changed sub $1 - - - : hush it", subscription(None, None, None, "hush it")),
        ("%config-error hush it", ConfigError { text: hush() }),
        ("%message hush it", Message { text: hush() }),
        ("%paste-buffer-changed hush it", PasteBufferChanged { name: hush() }),
        ("%paste-buffer-deleted hush it", PasteBufferDeleted { name: hush() }),
    ]
}

#[test]
fn every_known_line_gives_its_fields() {
    for (line, meaning) in table() {
        assert_eq!(Notification::parse(line.as_bytes()), meaning);
    }
}

#[test]
fn a_line_that_fits_no_grammar_is_kept_whole() {
    let lines = [
        "%",
        "%pane-teleported %1 far",
        "%window-add",
        "%window-add %1",
        "%window-add @1 more",
        "%window-add @4294967296",
        "%sessions-changed twice",
        "%output %1",
        "%extended-output %1 5 no colon",
        "%end 1 2 1",
    ];
    for line in lines {
        assert_eq!(Notification::parse(line.as_bytes()), Unknown { line: line.into() });
    }
}

#[test]
fn fields_that_a_later_tmux_adds_before_the_colon_are_passed_over() {
    let wanted = ExtendedOutput { pane: PaneId(1), age: 5, data: b"x".into() };
    assert_eq!(Notification::parse(b"%extended-output %1 5 new field : x"), wanted);
}

fn output(escaped: &[u8]) -> Vec<u8> {
    match Notification::parse(&[b"%output %1 ", escaped].concat()) {
        Output { data, .. } => data,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_byte_of_output_comes_back_whether_escaped_or_raw() {
    let all: Vec<u8> = (0..=255).collect();
    let escaped: String = all.iter().map(|byte| format!("\\{byte:03o}")).collect();
    assert_eq!(output(escaped.as_bytes()), all);
    assert_eq!(output(&all), all);
    assert_eq!(output(b""), b"");
}

#[test]
fn output_is_unescaped_once_and_a_stray_backslash_is_kept() {
    assert_eq!(output(br"\134033"), br"\033");
    assert_eq!(output(br"\400 \08 \018 \\101 \01"), br"\400 \08 \018 \A \01");
}

#[test]
fn json_names_a_notification_and_its_ids_as_tmux_does() {
    let json = |line: &[u8]| serde_json::to_string(&Notification::parse(line)).unwrap();
    assert_eq!(json(br"%output %3 a\012"), r#"{"notification":"output","pane":"%3","data":"a\n"}"#);
    assert_eq!(
        json(b"%session-window-changed $1 @2"),
        r#"{"notification":"session-window-changed","session":"$1","window":"@2"}"#
    );
}

#[test]
fn an_id_is_its_own_sigil_and_a_number() {
    assert_eq!("%3".parse(), Ok(PaneId(3)));
    for text in ["", "3", "%", "@3", "%+3", "%-3", "%3 "] {
        assert!(text.parse::<PaneId>().is_err(), "{text}");
    }
}
