//! Following each source over time, and which sessions were tried on its present values.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    rc::Rc,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use crate::{
    env::{Declared, Environment, Source},
    failure::Result,
    fleet::sources::{Sources, read_usable},
};

type Reading = Result<Rc<Declared>>;

/// One source, as it is now.
pub struct Version {
    reading: Option<Reading>,
    /// The last values that could be read. A file that is briefly broken is no new version.
    values: Environment,
    still_since: Instant,
    /// When a command or a pipe is next asked. `None` while it is being asked.
    due: Option<Instant>,
    pub tried: HashSet<String>,
    pub halted: bool,
}

impl Version {
    /// Gives the cause, if the source has just become unusable.
    fn update(&mut self, reading: Reading) -> Option<String> {
        let was_usable = self.reading.as_ref().map(Result::is_ok);
        let changed = reading.as_ref().ok().filter(|declared| declared.values != self.values);
        if changed.is_some() || was_usable != Some(reading.is_ok()) {
            self.still_since = Instant::now();
        }
        if let Some(declared) = changed {
            (self.values, self.tried, self.halted) =
                (declared.values.clone(), HashSet::new(), false);
        }
        let cause = reading
            .as_ref()
            .err()
            .filter(|_| was_usable != Some(false))
            .map(|failure| failure.cause.clone());
        self.reading = Some(reading);
        cause
    }

    pub fn may_try(&self, name: &str) -> bool {
        matches!(self.reading, Some(Ok(_))) && !self.halted && !self.tried.contains(name)
    }

    pub fn is_settled(&self, settle: Duration) -> bool {
        self.still_since.elapsed() >= settle
    }
}

pub struct Versions {
    all: BTreeMap<Source, Version>,
    interval: Duration,
    asking: FuturesUnordered<LocalBoxFuture<'static, (Source, Reading)>>,
}

impl Versions {
    pub fn new(interval: Duration) -> Self {
        Self { all: BTreeMap::new(), interval, asking: FuturesUnordered::new() }
    }

    /// Reads the files again, and starts the commands that are due, which may take a while.
    /// Gives the cause for each source that has just become unusable.
    pub async fn refresh(&mut self, sources: BTreeSet<&Source>) -> Vec<String> {
        self.all.retain(|source, _| sources.contains(source));
        let mut causes = Vec::new();
        for source in sources {
            let now = Instant::now();
            let new = || Version {
                reading: None,
                values: Environment::default(),
                still_since: now,
                due: Some(now),
                tried: HashSet::new(),
                halted: false,
            };
            let version = self.all.entry(source.clone()).or_insert_with(new);
            if !source.is_on_demand() {
                version.due = Some(now + self.interval);
                causes.extend(version.update(read_usable(source).await));
            } else if version.due.take_if(|due| *due <= now).is_some() {
                let source = source.clone();
                self.asking
                    .push(async { (source.clone(), read_usable(&{ source }).await) }.boxed_local());
            }
        }
        causes
    }

    /// Waits until a command has answered, and gives the cause if it has just begun to fail.
    pub async fn answered(&mut self) -> Option<String> {
        let Some((source, reading)) = self.asking.next().await else {
            return std::future::pending().await;
        };
        let version = self.all.get_mut(&source)?;
        version.due = Some(Instant::now() + self.interval);
        version.update(reading)
    }

    pub fn is_due(&self) -> bool {
        self.all.values().any(|version| version.due.is_some_and(|due| due <= Instant::now()))
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        for (source, reading) in
            self.all.iter().filter_map(|(source, version)| Some((source, version.reading.clone()?)))
        {
            sources.insert(source.clone(), reading);
        }
        sources
    }

    pub fn get(&self, source: &Source) -> Option<&Version> {
        self.all.get(source)
    }

    /// The source's version, unless its values have changed since `sources` was taken.
    pub fn still_at(&mut self, source: &Source, sources: &Sources) -> Option<&mut Version> {
        let then = &sources.get(source)?.as_ref().ok()?.values;
        self.all.get_mut(source).filter(|version| version.values == *then)
    }

    pub fn has_broken(&self) -> bool {
        self.all.values().any(|version| matches!(version.reading, Some(Err(_))))
    }
}
