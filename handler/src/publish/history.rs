//! Reads an owner's history, and adds a release to it.

use super::{Place, Turn, Whereabouts};
use crate::cloud::{BucketAccess, short_hash};
use crate::ledger::{Index, Kind, Log, Record, Resource, RolledBack};
use crate::properties::{Deployment, Location, Prune};
use crate::release::Plan;
use crate::run::{Context, Error, Result, lock};

/// The records of a deployment, as a person looks at them.
#[derive(Clone, Default)]
pub struct History {
    /// They go from the oldest to the newest.
    pub records: Vec<Record>,
    /// Why a rollback may be missing among them.
    pub doubt: Option<String>,
    /// The function still keeps the last record live, in place of what the template names.
    pub is_rolled_back: bool,
    /// The key of the log, and the name of its records when they were read.
    seen: Option<(String, String)>,
}

impl History {
    /// `keys` are those of the logs that follow each other.
    pub(crate) async fn read(
        cx: &Context,
        access: &BucketAccess,
        location: Option<String>,
        keys: Vec<String>,
    ) -> Result<Self> {
        let place = Place::look(cx, &Whereabouts { access: access.clone(), location, ..Default::default() }).await?;
        let ledger = match &place.ledger {
            Ok(ledger) => ledger,
            Err(error) => return Ok(Self { doubt: Some(error.to_string()), ..Self::default() }),
        };
        let mut history = Self::default();
        for log in keys.iter().filter_map(|key| place.index.logs.get(key)) {
            let records = log.read(ledger).await?;
            history.is_rolled_back = log.rolled_back.as_ref().is_some_and(|it| it.undone_by.is_none());
            let may_matter = log.resource.is_none() || history.is_rolled_back;
            history.doubt = (records.is_none() && may_matter).then(|| "its records are missing or damaged".to_owned());
            history.records.extend(records.into_iter().flatten());
        }
        history.seen = keys.last().map(|key| (key.clone(), records_of(&place.index, key)));
        Ok(history)
    }

    /// What a command has chosen by these records must not undo a release that has come since.
    pub(crate) fn refuse_if_outdated(&self, index: &Index) -> Result<()> {
        match &self.seen {
            Some((key, records)) if *records != records_of(index, key) => {
                Err(Error::GaveWay("a release that went out after it began".to_owned()))
            }
            _ => Ok(()),
        }
    }
}

fn records_of(index: &Index, key: &str) -> String {
    index.logs.get(key).map(|log| log.records.clone()).unwrap_or_default()
}

/// What a turn adds to a history once its release is out.
pub struct Note {
    pub resource: Option<Resource>,
    pub record: Record,
    pub rolled_back: Option<RolledBack>,
}

impl Record {
    pub(crate) fn of(kind: Kind, deployment: &Deployment, plan: &Plan) -> Self {
        let local = deployment.sources.iter().enumerate().filter_map(|(at, spec)| match &spec.location {
            Location::Open(source) => Some((at, if spec.extract { source.name().to_owned() } else { String::new() })),
            _ => None,
        });
        Self {
            kind,
            properties: deployment.recipe.clone(),
            content: content_of(deployment, plan),
            local: local.collect(),
            prunes: deployment.prune != Prune::Off,
            includes_before: deployment.filter.includes_before.clone(),
            ..Self::default()
        }
    }

    /// Whether the sources hold what they did then.
    pub fn has_content(&self, deployment: &Deployment, plan: &Plan) -> bool {
        self.content == content_of(deployment, plan)
    }
}

/// This only has to tell a difference, which sizes and CRC-32s can. What is no zip has only its ETag.
fn content_of(deployment: &Deployment, plan: &Plan) -> String {
    let files = plan.entries.names().enumerate().filter(|(_, name)| !deployment.files.contains_key(*name));
    let files = files.map(|(at, name)| {
        let extent = &plan.entries[at].extent;
        format!("{name} {} {}", extent.size, extent.declared_crc32().unwrap_or_default())
    });
    let others = deployment.sources.iter().zip(&plan.sources).filter(|(it, _)| !it.extract || it.folder().is_some());
    short_hash(files.chain(others.map(|(_, source)| source.etag().to_owned())), 16)
}

impl Turn<'_> {
    /// Closes a command's turn. If a stack's request has asked for it in the meantime, the history stays as it was.
    pub(super) async fn close_or_give_way(&self) -> Result<()> {
        let (token, mut asker, mut unused) = (self.lease.as_ref().map(|lease| &lease.token), None, None);
        let last = |index: &mut Index| {
            if let Some(who) =
                index.leases.iter().find(|it| Some(&it.token) == token).and_then(|it| it.stop_for.clone())
            {
                let dropped = lock(&self.log).take().filter(|(key, log)| log.records != records_of(index, key));
                (asker, unused) = (Some(who), unused.take().or(dropped.map(|(_, log)| log.records)));
            }
        };
        self.close(true, last).await?;
        let (Some(who), Some(ledger)) = (asker, self.ledger()) else { return Ok(()) };
        // What is left here goes with the ledger.
        _ = ledger.erase_records(unused.into_iter().collect()).await;
        Err(Error::GaveWay(who))
    }

    /// The records that `note` will follow, if they can be had now. The lease keeps them as they are.
    pub(super) async fn records_before(&self, note: Option<&Note>) -> Option<Vec<Record>> {
        let records = records_of(&self.place.index, &self.log_key(note?.resource.as_ref()));
        Log { records, ..Log::default() }.read(self.ledger().filter(|_| self.lease.is_some())?).await.ok()?
    }

    fn log_key(&self, resource: Option<&Resource>) -> String {
        resource.map_or(self.me.hash.clone(), Resource::key)
    }

    /// Stores `note` after the records, which are read unless they are `known`. It counts once the turn is closed.
    pub async fn remember(&self, known: Option<Vec<Record>>, note: Note) -> Result<()> {
        let Note { resource, record, rolled_back } = note;
        let Some(ledger) = self.ledger().filter(|_| self.lease.is_some()) else { return Ok(()) };
        let (index, key) = (&self.place.index, self.log_key(resource.as_ref()));
        let prefix = self.me.destination.prefix.as_str().to_owned();
        let mut log = Log { prefix, resource, records: records_of(index, &key), rolled_back };
        let request = index.requests.get(&key).map_or(0, |requests| requests.latest);
        let is_needed = record.kind == Kind::Rollback;
        match log.add(ledger, known, Record { time: self.place.date, request, ..record }).await {
            Ok(()) => *lock(&self.log) = Some((key, log)),
            Err(error) if is_needed => return Err(error),
            Err(error) => self.cx.warn(format!("The release could not be added to the history: {error}")),
        }
        Ok(())
    }
}
