//! Following each source over time.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use crate::{
    env::{Declared, Environment, Reason, Source},
    failure::{Failure, Result},
    observe::{ProjectTools, Sources, read_usable},
    process::Process,
};

type Values = Result<Rc<Declared>>;

/// One source, as it is now.
pub struct Edition {
    reading: Option<Values>,
    /// The last values that could be read. A file that is briefly broken is no new version.
    values: Environment,
    /// The layers that were empty then, or `None` before any usable reading.
    empty_layers: Option<Vec<PathBuf>>,
    still_since: Instant,
    /// When a command or a pipe was asked for this reading, and when it answered.
    asked: Option<(Instant, Instant)>,
    /// When a command or a pipe is next asked. `None` while it is being asked.
    due: Option<Instant>,

    pub halted: bool,
    /// Whether the last session that was rolled did not come back at all.
    pub last_was_broken: bool,
}

fn empty_layers(declared: &Declared) -> impl Iterator<Item = &Path> {
    let empty = declared.warnings.iter().filter(|warning| warning.reason == Reason::EmptyLayer);
    empty.filter_map(|warning| warning.file.as_deref())
}

impl Edition {
    /// Gives the cause, if the source has just become unusable.
    fn update(&mut self, reading: Values) -> Option<String> {
        let reading = reading.and_then(|declared| self.check_layers(declared));
        let was_usable = self.reading.as_ref().map(Result::is_ok);
        let changed = reading.as_ref().ok().filter(|declared| declared.values != self.values);
        if changed.is_some() || was_usable != Some(reading.is_ok()) {
            self.still_since = Instant::now();
        }
        if let Some(declared) = changed {
            self.values = declared.values.clone();
            (self.halted, self.last_was_broken) = Default::default();
        }
        let cause = reading
            .as_ref()
            .err()
            .filter(|_| was_usable != Some(false))
            .map(|failure| failure.cause.clone());
        self.reading = Some(reading);
        cause
    }

    /// A layer that has just been emptied would lay bare what it overrode.
    fn check_layers(&mut self, declared: Rc<Declared>) -> Values {
        let is_new = |file: &&Path| {
            self.empty_layers.as_ref().is_some_and(|known| !known.iter().any(|known| known == file))
        };
        if let Some(file) = empty_layers(&declared).find(is_new) {
            return Err(Failure::refusal(
                format!("{} declares nothing", file.display()),
                "put NAME=value lines in it",
            ));
        }
        self.empty_layers = Some(empty_layers(&declared).map(Path::to_owned).collect());
        Ok(declared)
    }

    pub fn is_usable(&self) -> bool {
        matches!(self.reading, Some(Ok(_)))
    }

    pub fn is_settled(&self, settle: Duration) -> bool {
        self.still_since.elapsed() >= settle
    }
}

pub struct Versions {
    all: BTreeMap<Source, Edition>,
    interval: Duration,
    pub tools: ProjectTools,
    asking: FuturesUnordered<LocalBoxFuture<'static, (Source, Instant, Values)>>,
}

impl Versions {
    pub fn new(interval: Duration) -> Self {
        Self {
            all: BTreeMap::new(),
            interval,
            tools: ProjectTools::default(),
            asking: FuturesUnordered::new(),
        }
    }

    /// Reads the files again, and starts the commands that are due, which may take a while.
    /// Gives the cause for each source that has just become unusable.
    pub async fn refresh(&mut self, sources: BTreeSet<&Source>) -> Vec<String> {
        self.all.retain(|source, _| sources.contains(source));
        let mut causes = Vec::new();
        for source in sources {
            let now = Instant::now();
            let new = || Edition {
                reading: None,
                values: Environment::default(),
                empty_layers: None,
                still_since: now,
                asked: None,
                due: Some(now),

                halted: false,
                last_was_broken: false,
            };
            let version = self.all.entry(source.clone()).or_insert_with(new);
            if !source.is_on_demand() {
                (version.due, version.asked) = (Some(now + self.interval), None);
                causes.extend(version.update(read_usable(source).await));
            } else if version.due.take_if(|due| *due <= now).is_some() {
                let source = source.clone();
                self.asking.push(
                    async { (source.clone(), Instant::now(), read_usable(&{ source }).await) }
                        .boxed_local(),
                );
            }
        }
        causes
    }

    /// Waits until a command has answered, and gives the cause if it has just begun to fail.
    pub async fn answered(&mut self) -> Option<String> {
        let Some((source, asked, reading)) = self.asking.next().await else {
            return std::future::pending().await;
        };
        let version = self.all.get_mut(&source)?;
        version.due = Some(Instant::now() + self.interval);
        version.asked = Some((asked, Instant::now()));
        version.update(reading)
    }

    /// Whether a command or a pipe was last asked before this process began. If so it is asked again.
    pub fn renew_if_asked_before(&mut self, source: &Source, process: Process) -> bool {
        self.renew_if(source, |(asked, _)| asked.elapsed() > process.age())
    }

    /// Whether the answer of a command or a pipe is older than `age`. If so it is asked again.
    pub fn renew_if_older_than(&mut self, source: &Source, age: Duration) -> bool {
        self.renew_if(source, |(_, answered)| answered.elapsed() > age)
    }

    fn renew_if(
        &mut self,
        source: &Source,
        is_outdated: impl FnOnce((Instant, Instant)) -> bool,
    ) -> bool {
        let Some(version) = self.all.get_mut(source) else { return false };
        let is_outdated = version.asked.is_some_and(is_outdated);
        if is_outdated && let Some(due) = &mut version.due {
            *due = Instant::now();
        }
        is_outdated
    }

    pub fn is_due(&self) -> bool {
        self.all.values().any(|version| version.due.is_some_and(|due| due <= Instant::now()))
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.tools = self.tools.clone();
        for (source, reading) in
            self.all.iter().filter_map(|(source, version)| Some((source, version.reading.clone()?)))
        {
            sources.insert(source.clone(), reading);
        }
        sources
    }

    pub fn get(&self, source: &Source) -> Option<&Edition> {
        self.all.get(source)
    }

    /// The source's version, unless its values have changed since `sources` was taken.
    pub fn still_at(&mut self, source: &Source, sources: &Sources) -> Option<&mut Edition> {
        let then = &sources.get(source)?.as_ref().ok()?.values;
        self.all.get_mut(source).filter(|version| version.values == *then)
    }

    pub fn has_broken(&self) -> bool {
        self.all.values().any(|version| matches!(version.reading, Some(Err(_))))
    }
}
