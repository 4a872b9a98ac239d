//! Every process at one moment, and how they are related.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ffi::OsString,
    fs,
    path::PathBuf,
    rc::Rc,
};

use super::{
    Process, Stat,
    inspect::{Confinement, Program},
};

#[derive(Default)]
pub struct Table {
    rows: HashMap<i32, Rc<Stat>>,
    children: HashMap<i32, Vec<i32>>,
    invocations: RefCell<HashMap<Process, Rc<Invocation>>>,
    all_invocations: OnceCell<Vec<Rc<Invocation>>>,
    confinements: RefCell<HashMap<Process, Confinement>>,
    /// The table from before a roll, which still knows the processes that the roll has ended.
    origin: Option<Rc<Self>>,
}

/// What a process runs, and in which folder.
pub struct Invocation {
    pub process: Process,
    pub argv: Vec<OsString>,
    pub cwd: Option<PathBuf>,
    program: OnceCell<Option<Program>>,
}

impl Invocation {
    fn read(process: Process) -> Self {
        Self { process, argv: process.argv(), cwd: process.cwd(), program: OnceCell::new() }
    }

    pub fn program(&self) -> Option<&Program> {
        self.program.get_or_init(|| self.process.program()).as_ref()
    }
}

impl Table {
    pub fn read() -> Self {
        Self::default().with_newcomers()
    }

    /// Drops the processes that have gone and reads those that are new. The others keep their rows.
    pub fn with_newcomers(&self) -> Self {
        let mut table = Self { rows: HashMap::with_capacity(self.rows.len()), ..Self::default() };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if let Some(stat) =
                self.rows.get(&pid).cloned().or_else(|| Stat::read(pid).map(Rc::new))
            {
                table.children.entry(stat.parent).or_default().push(pid);
                table.rows.insert(pid, stat);
            }
        }
        table
    }

    pub(super) fn after(self, origin: &Rc<Self>) -> Self {
        Self { origin: Some(Rc::clone(origin)), ..self }
    }

    /// Like [`Self::with_newcomers`], and keeps the invocations that were read.
    pub fn topped_up(self) -> Self {
        Self { invocations: self.invocations.take().into(), ..self.with_newcomers() }
    }

    /// Reads the invocation of each process that may be in a pane, while there is time to spare.
    pub fn read_ahead(&self) {
        for stat in self.all().filter(|stat| stat.has_terminal()) {
            self.invocation(stat.process).program();
        }
    }

    pub fn get(&self, pid: i32) -> Option<&Stat> {
        self.rows.get(&pid).map(Rc::as_ref)
    }

    pub fn has(&self, process: Process) -> bool {
        self.get(process.pid).is_some_and(|stat| stat.process == process)
    }

    pub fn all(&self) -> impl Iterator<Item = &Stat> {
        self.rows.values().map(Rc::as_ref)
    }

    pub fn children(&self, pid: i32) -> impl Iterator<Item = &Stat> {
        self.children.get(&pid).into_iter().flatten().filter_map(|child| self.get(*child))
    }

    /// The process and its descendants, nearest first.
    pub fn family(&self, pid: i32) -> Vec<&Stat> {
        let mut family: Vec<_> = self.get(pid).into_iter().collect();
        let mut next = 0;
        // Rows are read one by one, so a reused pid could close a circle.
        while let Some(parent) = family.get(next).map(|stat| stat.pid()) {
            family.extend(self.children(parent).filter(|child| child.pid() != pid));
            next += 1;
        }
        family
    }

    /// Whether it has a descendant in another terminal session, other than those below `spared`.
    pub fn has_detached(&self, process: &Stat, spared: &[Process]) -> bool {
        let is_spared =
            |stat: &Stat| self.lineage(stat.pid()).any(|it| spared.contains(&it.process));
        self.family(process.pid())
            .into_iter()
            .any(|stat| stat.session != process.session && !is_spared(stat))
    }

    /// The process, its parent, and so on upwards.
    pub fn lineage(&self, pid: i32) -> impl Iterator<Item = &Stat> {
        std::iter::successors(self.get(pid), |stat| self.get(stat.parent)).take(self.rows.len())
    }

    /// Whether the two have the same user, namespaces, root folder and privilege limits. A wrapper
    /// that execs, such as `unshare` or `setpriv`, leaves no other trace.
    pub fn are_confined_alike(&self, one: Process, other: Process) -> bool {
        let mut known = self.confinements.borrow_mut();
        for process in [one, other] {
            known.entry(process).or_insert_with(|| process.confinement());
        }
        known[&one].is_like(&known[&other])
    }

    /// Read when first asked for, and still known once a roll has ended the process.
    pub fn invocation(&self, process: Process) -> Rc<Invocation> {
        if let Some(origin) = self.origin.as_ref().filter(|_| !self.has(process)) {
            return origin.invocation(process);
        }
        let mut known = self.invocations.borrow_mut();
        Rc::clone(known.entry(process).or_insert_with(|| Invocation::read(process).into()))
    }

    /// The [`Self::invocation`] of every process, and of those that were read before a roll ended them.
    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        let read = || {
            let earlier = self.origin.iter().flat_map(|it| it.all_invocations.get()).flatten();
            let ended = earlier.filter(|earlier| !self.has(earlier.process)).cloned();
            self.all().map(|stat| self.invocation(stat.process)).chain(ended).collect()
        };
        self.all_invocations.get_or_init(read).iter().map(Rc::as_ref)
    }

    /// Lets the later tables of a roll know every process of this one.
    pub fn remember_all(&self) {
        self.origin.is_none().then(|| self.invocations());
    }
}
