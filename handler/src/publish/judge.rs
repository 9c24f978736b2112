//! Judges the keys that a release does not name.
//!
//! A key goes only if its owner has dropped it, and no other owner's manifest names it. Where the whole prefix is to be
//! pruned, a key that nobody published goes too, unless it lies under another owner's prefix.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex};

use async_trait::async_trait;
use chrono::DateTime;
use futures::future::try_join_all;

use super::draft::{Draft, upper_folders};
use super::{Before, Job, Purpose, Step, Turn};
use crate::cloud::Listed;
use crate::ledger::{Direction, Manifest, Name, Row, Stamp, State};
use crate::owners::{Marker, Neighbour, Neighbours};
use crate::properties::{DeleteScope, Filter, MaxDeletes, Prune};
use crate::release::Plan;
use crate::run::{Result, Spared, lock};
use crate::sync::{Candidates, Judge, PruneLoop, excluded_secrets};

/// The `until` of a key that `KeepPrevious` spares.
const NEXT_RELEASE: u32 = u32::MAX;

/// Release 0.2 noted in this object tag when a file was dropped.
const DROPPED_TAG: &str = "cr-dropped";

static NO_FILTER: LazyLock<Filter> = LazyLock::new(Filter::default);

/// What a prune has found out about the keys that the release does not name.
#[derive(Default)]
pub struct Findings {
    /// The rows of the keys that could not go yet, and of their folders.
    kept: Vec<Row>,
    /// The positions of the rows whose objects were listed.
    seen: HashSet<usize>,
    /// An earlier invocation has dealt with the first keys.
    is_partial: bool,
    /// The first of the owner's keys that was kept for want of evidence, and why.
    doubted: Option<(String, String)>,
}

/// The dropped keys that a neighbour needs, and for each whether a release of its own holds it.
type Needs = Option<HashMap<Name, bool>>;

pub struct KeyJudge<'a> {
    job: Job<'a>,
    turn: &'a Turn<'a>,
    neighbours: &'a Neighbours,
    draft: &'a Mutex<Draft>,
    /// A Delete has no release that stays.
    release: Option<&'a Plan>,
    /// Whether keys that nobody published may go.
    pub sweeps: bool,
    /// Grace periods that release 0.2 began are on the objects, and are read until the first release is recorded.
    reads_tags: bool,
    unnamed: usize,
    /// It judges only the keys that this release drops, and not those whose time has come since an earlier one did.
    is_counting: bool,
    /// The markers that have come since the turn began, of owners who do not wait for the lease.
    newcomers: Mutex<Vec<Marker>>,
    findings: Mutex<Findings>,
    needs: tokio::sync::Mutex<HashMap<String, Needs>>,
}

impl<'a> KeyJudge<'a> {
    pub fn new(
        job: Job<'a>,
        turn: &'a Turn<'a>,
        neighbours: &'a Neighbours,
        draft: &'a Mutex<Draft>,
        release: Option<&'a Plan>,
    ) -> Self {
        let deployment = job.deployment;
        let empties = release.is_none() && deployment.delete_scope == DeleteScope::Prefix;
        let is_off = release.is_some() && deployment.prune == Prune::Off;
        let is_first = turn.before.as_ref().is_none_or(|entry| entry.sources.is_empty())
            && !matches!(job.before, Before::Nothing(_));
        Self {
            sweeps: empties || deployment.prune == Prune::All,
            reads_tags: is_first && !is_off && turn.ledger().is_some() && !deployment.grace_periods.is_empty(),
            unnamed: if is_off { 0 } else { lock(draft).unnamed() },
            is_counting: false,
            newcomers: Mutex::default(),
            findings: Mutex::default(),
            needs: Default::default(),
            job,
            turn,
            neighbours,
            draft,
            release,
        }
    }

    pub fn counting(self) -> Self {
        Self { is_counting: true, ..self }
    }

    /// Whether any key may go at all.
    pub fn has_work(&self) -> bool {
        self.sweeps || self.reads_tags || lock(&self.findings).seen.len() < self.unnamed
    }

    pub fn prune_loop(&self) -> PruneLoop<'a> {
        let Job { cx, deployment, dry_run, cursor, .. } = self.job;
        let empties = self.release.is_none() && deployment.delete_scope == DeleteScope::Prefix;
        PruneLoop {
            cx,
            bucket: self.turn.bucket.as_ref(),
            destination: &deployment.destination,
            filter: if empties { &NO_FILTER } else { &deployment.filter },
            progress: &cursor.progress,
            continue_on_error: deployment.continue_on_error,
            dry_run,
        }
    }

    /// Deletes from `stale` on, or from where `step` has got to.
    pub async fn prune(self, mut stale: Candidates, step: &Mutex<Step>) -> Result<Findings> {
        let reached = lock(step).clone();
        match reached {
            Step::Delete(after) if !after.is_empty() => {
                (stale, lock(&self.findings).is_partial) = (Candidates::after(after), true)
            }
            _ => *lock(step) = Step::Delete(String::new()),
        }
        stale.objects.retain(|object| self.is_candidate(object));
        self.prune_loop().run(&self, stale, |key| *lock(step) = Step::Delete(key.to_owned())).await?;
        self.take_down_secrets(true).await?;
        let findings = std::mem::take(&mut *lock(&self.findings));
        if let Some((key, why)) = &findings.doubted {
            self.job.cx.warn(format!("Files of this deployment are kept, such as {key:?}, because {why}"));
        }
        Ok(findings)
    }

    /// Deletes the excluded secrets that the sources have or that an earlier release published, or warns that they stay.
    pub async fn take_down_secrets(&self, may_prune: bool) -> Result<()> {
        let (Job { deployment, direction, purpose, .. }, prune_loop) = (self.job, self.prune_loop());
        let is_restoring = direction == Direction::Rollback || matches!(purpose, Purpose::Rollback | Purpose::Check);
        let Some(plan) = self.release.filter(|_| !is_restoring) else { return Ok(()) };
        let mut keys = excluded_secrets(deployment, plan.source_names());
        let mut live = prune_loop.find(&keys).await?;
        let has_row = |key: &str| lock(self.draft).unnamed_row(&Row::name_of(key)).is_some();
        if may_prune && lock(&self.findings).seen.len() < self.unnamed {
            live.extend(prune_loop.search(self, has_row).await?.into_iter().filter(|it| keys.insert(it.key.clone())));
        }
        let mut spared = HashMap::new();
        for key in live.iter().map(|object| &object.key) {
            for neighbour in self.neighbours.over(key) {
                if !has_row(key) || self.needs(neighbour, &Row::name_of(key)).await? != Some(None) {
                    spared.insert(key.clone(), Spared::Owned(neighbour.name.clone()));
                }
            }
        }
        let is_barred = matches!(deployment.max_deletes, Some(MaxDeletes::Count(0) | MaxDeletes::Percent(0.0)));
        let is_off = !may_prune || is_barred || deployment.prune == Prune::Off;
        let off = is_off.then(|| Spared::Doubt("this release prunes nothing".to_owned()));
        prune_loop.take_down(live, |key| off.clone().or_else(|| spared.get(key).cloned())).await
    }

    /// The row of `object`, if the owner may take it for its own.
    fn own_row(&self, object: &Listed, row: Row) -> Option<Row> {
        let is_own = match row.state {
            State::Dropped => row.object == Row::stamp_of(object) && (self.sweeps || row.was_published()),
            _ => is_published(row, self.job.direction),
        };
        is_own.then_some(row)
    }

    /// The row that release 0.2's tag stands for: `v1 <seconds since the epoch> <owner>`.
    async fn row_by_tag(&self, object: &Listed) -> Result<Option<Row>> {
        let tags = match self.turn.bucket.object_tags(&object.key).await {
            Err(error) if error.is_transient() => return Err(error.into()),
            tags => tags.unwrap_or_default(),
        };
        let me = &self.turn.me;
        let hash = me.stands_for.as_deref().unwrap_or(if me.resource.is_some() { &me.hash } else { "-" });
        let dropped = match tags.get(DROPPED_TAG).map(|value| value.split(' ').collect::<Vec<_>>()).as_deref() {
            Some(["v1", at, by]) if *by == hash || (self.sweeps && self.why_not_stray(&object.key).is_none()) => {
                at.parse().ok()
            }
            _ => None,
        };
        Ok(dropped.map(|dropped| Row {
            name: Row::name_of(&object.key),
            state: State::Dropped,
            unseen: Row::digest(DROPPED_TAG),
            dropped,
            ..Row::default()
        }))
    }

    /// Why a key that the owner never published stays, though it may prune the whole prefix.
    fn why_not_stray(&self, key: &str) -> Option<Spared> {
        let owner = self.neighbours.over(key).next().map(Neighbour::spares);
        owner.or(self.neighbours.unreadable.clone().map(Spared::Doubt))
    }

    async fn verdict(&self, object: &Listed) -> Result<Option<Spared>> {
        let (deployment, key) = (self.job.deployment, &object.key);
        let (name, now) = (Row::name_of(key), self.turn.place.date as u32);
        let found = lock(self.draft).unnamed_row(&name);
        lock(&self.findings).seen.extend(found.map(|(at, _)| at));
        let period = deployment.grace_period(key).map(|period| period.as_secs().try_into().unwrap_or(u32::MAX));
        let own = match found {
            Some((_, row)) => self.own_row(object, row),
            None if self.reads_tags && period.is_some() => self.row_by_tag(object).await?,
            None => None,
        };
        let not_own =
            self.why_not_stray(key).or((!self.sweeps).then_some(Spared::NotPublished)).filter(|_| own.is_none());
        // A file that is not the owner's to delete may still be one that its pages have needed.
        let known = own.or(found.map(|(_, row)| row).filter(|_| not_own.is_some()));
        let was_dropped = known.filter(|row| row.state == State::Dropped);
        // The time is rounded up, so that no period ends early.
        let dropped = was_dropped.map_or(now + 1, |row| row.dropped);
        let was_previous = match found {
            Some((_, row)) => row.state != State::Dropped,
            None => own.is_none() && lock(self.draft).unknown.is_some(),
        };
        let hold = self.hold(key, period.map(|period| dropped.saturating_add(period)), was_dropped, was_previous);
        let keep = |why: Spared| {
            let stamp = if not_own.is_some() { Stamp::default() } else { Row::stamp_of(object) };
            let until = hold.as_ref().map_or(0, |(_, until)| *until);
            let row = Row { name, state: State::Dropped, object: stamp, dropped, until, ..known.unwrap_or_default() };
            let folder = |it| Row { name: Row::name_of(it), state: State::Folder, ..Row::default() };
            let folders = upper_folders(&deployment.destination.prefix, key).map(folder);
            lock(&self.findings).kept.extend(folders.chain([row]));
            Ok(Some(why))
        };

        let is_being_left = self.job.leaving().is_some_and(|left| key.starts_with(left.as_str()));
        let is_needed = self.is_source(key).then_some(Spared::Source).or(is_being_left.then_some(Spared::BeingLeft));
        if let Some(why) = is_needed.or(not_own.clone()) {
            return if own.is_some() || (found.is_some() && hold.is_some()) { keep(why) } else { Ok(Some(why)) };
        }
        if self.is_counting && was_dropped.is_some() {
            return Ok(Some(Spared::Doubt("an earlier release has dropped it".to_owned())));
        }
        if let Some((why, _)) = &hold {
            if period.is_some() && self.turn.ledger().is_none() {
                return self.doubt(key, "the end of their KeepFor cannot be recorded");
            }
            return keep(why.clone());
        }
        if let Some(marker) = lock(&self.newcomers).iter().find(|marker| marker.key.scope.holds(key)) {
            self.doubt(key, &format!("{} has just appeared", marker.tag))?;
            return keep(Spared::Owned(marker.tag.clone()));
        }
        let mut spared = None;
        for neighbour in self.neighbours.over(key) {
            match self.needs(neighbour, &name).await? {
                // From now on it is that owner's to drop.
                Some(Some(true)) => return Ok(Some(Spared::Owned(neighbour.name.clone()))),
                Some(Some(false)) => spared = Some(Spared::Owned(neighbour.name.clone())),
                Some(None) => {}
                None => {
                    self.doubt(key, &format!("{} may own them, and has no manifest", neighbour.name))?;
                    spared = Some(neighbour.spares());
                }
            }
        }
        spared.map_or(Ok(None), keep)
    }

    /// Why the release holds a key that it does not name, and until when. `end` is that of its `KeepFor`.
    fn hold(&self, key: &str, end: Option<u32>, was_dropped: Option<Row>, was_previous: bool) -> Option<(Spared, u32)> {
        let (deployment, now) = (self.job.deployment, self.turn.place.date as u32);
        let relative = key.strip_prefix(deployment.destination.prefix.as_str()).unwrap_or(key);
        // A check is no new release, so it ends nothing.
        let checked = was_dropped.filter(|_| self.job.purpose == Purpose::Check);
        match end {
            _ if self.release.is_none() || self.is_counting => None,
            Some(end) if now < end || checked.is_some() => {
                let until = DateTime::from_timestamp(end.into(), 0).unwrap_or_default().to_string();
                Some((Spared::GracePeriod { is_new: was_dropped.is_none(), until }, end))
            }
            None if (was_previous && deployment.rules.keeps_previous(relative))
                || checked.is_some_and(|row| row.until == NEXT_RELEASE) =>
            {
                Some((Spared::KeepPrevious, NEXT_RELEASE))
            }
            _ => None,
        }
    }

    fn doubt(&self, key: &str, why: &str) -> Result<Option<Spared>> {
        lock(&self.findings).doubted.get_or_insert_with(|| (key.to_owned(), why.to_owned()));
        Ok(Some(Spared::Doubt(why.to_owned())))
    }

    /// Returns `None` if nothing tells whether `neighbour` needs the key. Its manifest is read once, and not kept.
    async fn needs(&self, neighbour: &Neighbour, name: &Name) -> Result<Option<Option<bool>>> {
        let (Some((hash, parts)), Some(ledger)) = (&neighbour.manifest, self.turn.ledger()) else { return Ok(None) };
        let mut known = self.needs.lock().await;
        if !known.contains_key(hash) {
            let mut needs = HashMap::new();
            let take = |row: Row, _| {
                let is_over =
                    row.state == State::Dropped && (neighbour.goes_too || u64::from(row.until) <= self.turn.place.date);
                if is_over || !row.is_file() || (neighbour.goes_too && row.state == State::Wanted) {
                    needs.remove(&row.name);
                } else if self.reads_tags || lock(self.draft).unnamed_row(&row.name).is_some() {
                    needs.insert(row.name, matches!(row.state, State::Live | State::Adopted));
                }
            };
            let is_whole = match parts.read(ledger, hash, take).await {
                Err(error) if !error.is_transient() => false,
                result => result?,
            };
            known.insert(hash.clone(), is_whole.then_some(needs));
        }
        Ok(known.get(hash).and_then(|needs| Some(needs.as_ref()?.get(name).copied())))
    }

    /// Whether `key` is a source of this release or of the previous one, which a rollback would need again.
    fn is_source(&self, key: &str) -> bool {
        let (deployment, bucket) = (self.job.deployment, &self.job.deployment.destination.bucket);
        let is_kept = self.release.is_some() || deployment.delete_scope != DeleteScope::Prefix;
        let mut sources =
            [Some(deployment), self.job.old()].into_iter().flatten().flat_map(|it| it.source_keys_in(bucket));
        is_kept && sources.any(|source| source == key || (source.ends_with('/') && key.starts_with(source)))
    }
}

#[async_trait]
impl Judge for KeyJudge<'_> {
    fn skips_folder(&self, folder: &str) -> bool {
        // The command line reports each key that it spares.
        let is_anothers = || self.turn.me.resource.is_some() && self.neighbours.over(folder).next().is_some();
        let may_hold_candidate = self.reads_tags || (self.sweeps && !is_anothers());
        !may_hold_candidate && !lock(self.draft).may_have_key_in(&self.job.deployment.destination.prefix, folder)
    }

    fn resume(&self, after: String) -> Option<String> {
        self.has_work().then_some(after)
    }

    fn is_candidate(&self, object: &Listed) -> bool {
        let key = &object.key;
        let stays = self.release.is_some_and(|plan| object.is_folder() || plan.find_key(key).is_ok());
        // Nothing refuses the patterns of a Delete, or the present ones in a rollback by hand. What they may mean stays.
        let name = key.strip_prefix(self.job.deployment.destination.prefix.as_str()).unwrap_or(key);
        let present = self
            .job
            .old()
            .filter(|_| matches!(self.job.purpose, Purpose::Rollback | Purpose::Check))
            .map(|it| &it.filter);
        let unchecked = present.or(self.release.is_none().then(|| self.prune_loop().filter));
        let is_protected = unchecked.is_some_and(|filter| filter.may_exclude(name));
        let may_be_own = || {
            (self.reads_tags && self.job.deployment.grace_period(key).is_some())
                || (self.unnamed > 0 && lock(self.draft).unnamed_row(&Row::name_of(key)).is_some())
        };
        !stays && !is_protected && (self.sweeps || may_be_own())
    }

    async fn judge(&self, objects: &[Listed]) -> Result<Vec<Option<Spared>>> {
        self.turn.check()?;
        // Whoever wrote a listed key has a marker by now.
        if !self.is_counting && !self.job.dry_run {
            *lock(&self.newcomers) = self.turn.newcomers().await?;
        }
        let at_once = if self.reads_tags { self.job.cx.memory.concurrency() } else { objects.len() };
        try_join_all(objects.iter().take(at_once).map(|object| self.verdict(object)).collect::<Vec<_>>()).await
    }
}

/// Whether a key that the previous release named is the owner's. An undoing never takes what was there before.
fn is_published(row: Row, direction: Direction) -> bool {
    row.state != State::Wanted && (row.state != State::Adopted || direction == Direction::Forward)
}

impl Findings {
    /// Takes the manifest of a Delete, with only the files of the release that its prune has not come across, if any.
    pub fn unlisted(self, draft: &mut Draft) -> Option<Manifest> {
        let manifest = &mut draft.manifest;
        let is_left =
            |at: &usize| matches!(manifest.row(*at).state, State::Live | State::Adopted) && !self.seen.contains(at);
        let (left, others): (Vec<_>, Vec<_>) = (0..manifest.len()).partition(is_left);
        others.into_iter().for_each(|at| manifest.forget(at));
        (!left.is_empty() && !self.is_partial).then(|| std::mem::take(manifest))
    }

    /// Leaves in the manifest only those unnamed keys that have yet to go.
    pub fn apply(self, draft: &mut Draft, job: Job<'_>, now: u64) {
        let (rules, now) = (job.deployment, now as u32 + 1);
        let longest = rules.grace_periods.longest().as_secs().try_into().unwrap_or(u32::MAX);
        let until = if rules.rules.any_keeps_previous() { NEXT_RELEASE } else { now.saturating_add(longest) };
        let kept: HashSet<_> = self.kept.iter().map(|row| row.name).collect();
        // A release that does not look at a file may be rolled back to one that holds it, so its period goes on.
        let is_running = |at: &usize| (now..NEXT_RELEASE).contains(&draft.manifest.row(*at).until);
        let running: HashSet<_> = draft.unnamed_rows().filter(|at| is_running(at) && !self.seen.contains(at)).collect();
        for at in draft.unnamed_rows().filter(|at| !running.contains(at)).collect::<Vec<_>>() {
            match draft.manifest.row(at) {
                row if kept.contains(&row.name) || (row.state == State::Folder && !running.is_empty()) => {}
                _ if !self.is_partial || self.seen.contains(&at) => draft.manifest.forget(at),
                // What an earlier invocation made of the key is not known. The next prune finds out.
                row if row.is_file() && row.state != State::Dropped => {
                    let object = if is_published(row, job.direction) { row.object } else { Stamp::default() };
                    draft.manifest.set(at, Row { state: State::Dropped, object, dropped: now, until, ..row })
                }
                _ => {}
            }
        }
        draft.manifest.reserve(self.kept.iter().map(|row| row.name));
        self.kept.into_iter().for_each(|row| draft.manifest.put(row));
    }
}
