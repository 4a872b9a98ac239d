//! The holders on disk. Files are streamed, so their size costs no memory.

use std::{
    collections::HashSet,
    fs::{
        File, Metadata, {self},
    },
    io::{
        Read, {self},
    },
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
};

use super::{Hunt, Trove, name_of};
use crate::{argv::quote, store::KnownValue};

/// The shells' start-up files and histories, under the home folder.
const SHELL_FILES: &str = ".profile .bashrc .bash_profile .bash_login .bash_aliases .bash_history .zshenv .zprofile .zshrc .zlogin \
    .zsh_history .zhistory .histfile .sh_history .pam_environment .config/fish .config/environment.d .local/share/fish/fish_history";
/// The variables that name more of them.
const SHELL_VARIABLES: [&str; 3] = ["HISTFILE", "BASH_ENV", "ENV"];
/// Small enough to stay in the processor's cache while each value is looked for.
const BLOCK: usize = 128 << 10;
const LARGEST_FILE: u64 = 16 << 30;

impl Hunt<'_> {
    pub(super) fn through_files(&mut self, progress: &dyn Fn(u64)) {
        let caller = &self.settings.caller;
        let homes =
            [Some(&*caller.home), caller.env.get("ZDOTDIR").map(|it| Path::new(it.expose()))];
        let mut roots = std::mem::take(&mut self.places);
        roots.extend(
            homes
                .into_iter()
                .flatten()
                .flat_map(|home| SHELL_FILES.split_whitespace().map(|name| home.join(name))),
        );
        roots.extend(
            SHELL_VARIABLES
                .iter()
                .filter_map(|name| Some(Path::new(caller.env.get(name)?.expose()).to_owned()))
                .filter(|it| it.is_file()),
        );
        roots.sort();
        roots.dedup();

        let (mut seen, mut buffer) = (HashSet::new(), Vec::new());
        for root in roots {
            let mut open = vec![root.clone()];
            while let Some(path) = open.pop() {
                let mut visit = || {
                    let file = path.metadata()?;
                    if !seen.insert((file.dev(), file.ino())) || file.file_type().is_socket() {
                        return Ok(None);
                    } else if file.is_dir() {
                        open.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
                        return Ok(None);
                    }
                    Ok::<_, io::Error>(
                        self.search(&path, &file, &mut buffer, progress)?.map(name_of),
                    )
                };
                match visit() {
                    Ok(None) => {}
                    Ok(Some(name)) => self.audit.holders.push(Trove {
                        name,
                        path: Some(path.display().to_string()),
                        cure: format!("take it out with `${{EDITOR:-vi}} {}`", quote(&path)),
                        place: root.display().to_string(),
                        ..Trove::default()
                    }),
                    Err(error)
                        if matches!(
                            error.kind(),
                            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                        ) => {}
                    Err(error) => self.audit.unread.push(format!("{}: {error}", path.display())),
                }
            }
        }
    }

    fn search(
        &self,
        path: &Path,
        file: &Metadata,
        buffer: &mut Vec<u8>,
        progress: &dyn Fn(u64),
    ) -> io::Result<Option<&KnownValue>> {
        // A history that is turned off leads to /dev/null.
        if file.file_type().is_char_device() {
            return Ok(None);
        } else if !file.is_file() {
            return Err(io::Error::other("it is no plain file"));
        } else if file.len() > LARGEST_FILE {
            return Err(io::Error::other("it is over 16 GiB"));
        } else if path.extension().is_some_and(|ending| ending == "zst" || ending == "gz") {
            return Err(io::Error::other("it is compressed"));
        }
        let longest = self.retired.iter().map(|value| value.needle.length).max().unwrap_or(0);
        buffer.resize(BLOCK + longest, 0);
        let (mut file, mut kept) = (File::open(path)?.take(file.len()), 0);
        loop {
            let read = file.read(&mut buffer[kept..])?;
            progress(read as u64);
            let (end, found) = (kept + read, self.retired.find(&buffer[..kept + read]));
            if read == 0 || found.is_some() {
                return Ok(found);
            }
            // A value may lie across two blocks.
            kept = end.min(longest);
            buffer.copy_within(end - kept..end, 0);
        }
    }
}
