//! Ending a session's processes, and knowing that they have ended.

use std::{cell::RefCell, collections::HashSet, rc::Rc, time::Duration};

use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Process, Stat, Table};

/// How long a process may outlive KILL, as one stuck on a dead disk does.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// Which processes to end.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// These must end, or the stop has failed.
    pub required: Vec<Process>,
    /// Every member of the terminal sessions that these lead, or led.
    pub sessions: Vec<Process>,
    /// This job's process group, and its descendants within its terminal session.
    pub job: Option<Stat>,
    /// These and their descendants are neither ended nor reported.
    pub spared: Vec<Process>,
}

#[derive(Debug, Default)]
pub struct Stopped {
    /// Whether a required process outlasted the grace period.
    pub killed: bool,
    /// Descendants that had detached, and members that could not be ended.
    pub left: Vec<Process>,
}

/// Scans of `/proc` shared between concurrent stops. One scan each would make a roll quadratic.
pub struct Census(RefCell<Scan>);

struct Scan {
    origin: Rc<Table>,
    table: Rc<Table>,
    began: Instant,
    /// When every row was last read, rather than only the new ones.
    complete: Instant,
    next: Instant,
}

impl Census {
    /// Starts from a table that was read at `began`.
    pub fn new(table: Rc<Table>, began: Instant) -> Self {
        Self(RefCell::new(Scan {
            origin: Rc::clone(&table),
            table,
            began,
            complete: began,
            next: began,
        }))
    }

    /// A table that lists every process that was alive at `moment` and still is.
    pub async fn since(&self, moment: Instant) -> Rc<Table> {
        loop {
            let (began, next) = {
                let scan = self.0.borrow();
                (scan.began, scan.next)
            };
            if began >= moment {
                return Rc::clone(&self.0.borrow().table);
            } else if next > Instant::now() {
                sleep_until(next).await;
            } else {
                self.scan();
            }
        }
    }

    fn scan(&self) {
        let mut scan = self.0.borrow_mut();
        scan.began = Instant::now();
        // Pids cannot come round again within a second or two.
        if scan.complete.elapsed() > Duration::from_secs(2) {
            scan.table = Rc::new(Table::read().after(&scan.origin));
            scan.complete = scan.began;
            scan.next = Instant::now();
        } else {
            scan.table = Rc::new(scan.table.with_newcomers().after(&scan.origin));
            // However large the fleet, scanning takes at most a fifth of the time.
            scan.next = scan.began + scan.began.elapsed() * 5;
        }
    }
}

impl Scope {
    /// The processes to end, and their descendants that have detached.
    fn sort(&self, table: &Table) -> (Vec<Process>, Vec<Process>) {
        // Once a session is empty its number can go to a stranger, who would then lead it.
        let is_current = |leader: &&Process| {
            **leader == Process::new(leader.pid, leader.start)
                && Process::find(leader.pid).is_none_or(|now| now == **leader)
        };
        let sessions: Vec<_> =
            self.sessions.iter().filter(is_current).map(|leader| leader.pid).collect();
        let belongs = |stat: &Stat| {
            self.required.contains(&stat.process)
                || sessions.contains(&stat.session)
                || self
                    .job
                    .as_ref()
                    .is_some_and(|job| (job.session, job.group) == (stat.session, stat.group))
        };
        let (mut members, mut detached) = (self.required.clone(), Vec::new());
        let mut seen = HashSet::from([rustix::process::getpid().as_raw_pid()]);
        let mut queue: Vec<_> = table.all().filter(|stat| belongs(stat)).collect();
        while let Some(row) = queue.pop() {
            if self.spared.contains(&row.process) || !seen.insert(row.pid()) {
                continue;
            }
            queue.extend(table.children(row.pid()));
            // The row may be older than a `setsid`.
            match (!self.required.contains(&row.process)).then(|| row.process.stat()).flatten() {
                Some(now)
                    if belongs(&now)
                        || self.job.as_ref().is_some_and(|job| job.session == now.session) =>
                {
                    members.push(now.process);
                }
                Some(now) => detached.push(now.process),
                None => {}
            }
        }
        (members, detached)
    }
}

/// Sends TERM, then KILL after `grace`, until a fresh scan finds nobody left. The error is a
/// required process that lives on.
pub async fn stop(scope: &Scope, grace: Duration, census: &Census) -> Result<Stopped, Process> {
    let kill_at = Instant::now() + grace;
    let give_up_at = kill_at + KILL_PATIENCE;
    let mut stopped = Stopped::default();
    let mut handled = HashSet::new();
    let mut moment = Instant::now() - Duration::from_millis(20);
    for round in 0.. {
        let (mut members, detached) = scope.sort(&*census.since(moment).await);
        stopped.left.extend(
            detached
                .into_iter()
                .filter(|process| !stopped.left.contains(process))
                .collect::<Vec<_>>(),
        );
        members.retain(|member| handled.insert(*member));
        if round > 0 && (members.is_empty() || Instant::now() > give_up_at) {
            break;
        }
        let (asked, refused): (Vec<_>, Vec<_>) =
            members.iter().partition(|member| member.terminate().is_ok());
        stopped.left.extend(refused);
        if timeout_at(kill_at, all_exited(&asked)).await.is_err() {
            stopped.killed |= scope.required.iter().any(|process| process.is_alive());
            asked.iter().for_each(|member| drop(member.kill()));
            if timeout_at(give_up_at, all_exited(&asked)).await.is_err() {
                stopped.left.extend(asked.into_iter().filter(|member| member.is_alive()));
            }
        }
        moment = Instant::now();
    }
    match scope.required.iter().find(|process| stopped.left.contains(process)) {
        Some(survivor) => Err(*survivor),
        None => Ok(stopped),
    }
}

/// One at a time, so that a session of any size needs one descriptor.
async fn all_exited(processes: &[Process]) {
    for process in processes {
        process.exited().await;
    }
}
