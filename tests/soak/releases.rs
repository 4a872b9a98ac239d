//! Two releases of the agent's program, which every world shares since a copy is dear.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::{Sandbox, World, fixture_program};

pub struct Releases {
    programs: [PathBuf; 2],
    _store: Sandbox,
}

impl Releases {
    pub fn build() -> Self {
        let store = Sandbox::new();
        let versions = store.path("claude/versions");
        fs::create_dir_all(&versions).unwrap();
        let programs = ["2.1.1", "2.1.2"].map(|version| versions.join(version));
        for program in &programs {
            fs::copy(fixture_program("agent"), program).unwrap();
        }
        Self { programs, _store: store }
    }

    pub fn installed(&self, world: &World) -> PathBuf {
        fs::read_link(world.bin().join("claude")).unwrap()
    }

    /// Moves the link to the other release, as Claude Code's installer does.
    pub fn upgrade(&self, world: &World) {
        let installed = self.installed(world);
        let other = self.programs.iter().find(|program| **program != installed).unwrap();
        symlink(other, world.path("link")).unwrap();
        fs::rename(world.path("link"), world.bin().join("claude")).unwrap();
    }
}
