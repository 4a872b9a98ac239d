//! Reading and making the files of the store.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io::{
        Read, {self},
    },
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

/// No config or record comes near this; a larger file is the wrong file.
const MAX_FILE: u64 = 8 << 20;

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(2048);
    File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE {
        return Err(io::Error::other("it is over 8 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for appending, creating it and its folders for this user alone.
pub(super) fn append_private(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    open().or_else(|error| {
        create_private_folder(path.parent().ok_or(error)?)?;
        open()
    })
}

/// A path from a config file: `~` is the home folder, and a relative one starts at `base`.
pub fn resolve(path: impl AsRef<Path>, base: &Path, home: &Path) -> PathBuf {
    let path = path.as_ref();
    let whole = path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest));
    whole.components().collect()
}
