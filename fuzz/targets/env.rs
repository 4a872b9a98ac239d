//! Any file is either refused at one of its lines, or gives values that a process can be handed
//! and that read back unchanged when written out again, as an env file and as JSON.
#![no_main]

use loop_tmux::env::{Environment, MAX_ASSIGNMENT, RESERVED, is_name, parse};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let lines = 1..=1 + file.iter().filter(|byte| b"\r\n".contains(byte)).count();
    let declared = match parse(file) {
        Ok(declared) => declared,
        Err(error) => return assert!(lines.contains(&error.line)),
    };
    assert!(declared.warnings.iter().all(|warning| lines.contains(&warning.line)));
    assert_eq!(Environment::from_block(&declared.values.expose_block()), declared.values);

    let mut written = String::new();
    let mut members = Vec::new();
    for (name, value) in declared.values.expose() {
        let (name, value) = (name.to_str().unwrap(), value.to_str().unwrap());
        assert!(is_name(name) && !RESERVED.contains(&name));
        assert!(name.len() + 1 + value.len() <= MAX_ASSIGNMENT);
        let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\r', r"\r");
        written += &format!("{name}=\"{escaped}\"\n");
        let escape = |c: char| match c {
            '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(c)),
            _ => c.to_string(),
        };
        members.push(format!("\"{name}\":\"{}\"", value.chars().map(escape).collect::<String>()));
    }
    let json = format!("{{{}}}", members.join(","));
    assert_eq!(parse(json.as_bytes()).unwrap().values, declared.values);
    assert_eq!(parse(written.as_bytes()).unwrap().values, declared.values);
});
