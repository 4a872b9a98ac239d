//! Lists the agents' tables, so that shipping another takes no more than its file.

use std::{env, fs, io, path::Path};

const FOLDER: &str = "src/harness/shipped";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut list = String::new();
    for entry in fs::read_dir(fs::canonicalize(FOLDER)?)? {
        let path = entry?.path();
        if let Some(name) = path.file_stem().filter(|_| path.extension() == Some("toml".as_ref())) {
            list += &format!("({name:?}, include_str!({path:?})),");
        }
    }
    let folder = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&folder).join("shipped.rs"), format!("&[{list}]"))
}
