//! The manifest that a turn works on: the previous release's rows, and one for each file of the new release.

use std::collections::HashMap;

use serde_json::json;

use super::{Before, Job, Turn};
use crate::cloud::{Headers, Prefix, folders};
use crate::ledger::{Manifest, Name, Row, Stamp, State};
use crate::properties::Deployment;
use crate::release::Plan;
use crate::run::{Error, Memory, Result, lock};
use crate::sync::HeaderProof;
use crate::sync::{Remote, unchanged_files};

/// Folders down to this depth below the prefix have a row.
const FOLDER_DEPTH: usize = 2;

/// What a row takes in memory.
const ROW_BYTES: u64 = 48;

/// The digests of a file's headers: of them all, and of those that a look at the object would not show.
type Digests = (Stamp, [u8; 4]);

#[derive(Default)]
pub struct Draft {
    pub manifest: Manifest,
    /// The position of each planned file's row.
    rows: Vec<u32>,
    /// The digests of each planned file's headers.
    digests: Vec<Digests>,
    /// Whether the release names each row.
    is_named: Vec<bool>,
    /// What the listing shows of each planned file, if it is known to be as the release wants it.
    pub stamps: Vec<Stamp>,
    /// Why the previous release's files are not known, if they are not.
    pub unknown: Option<String>,
}

impl Draft {
    /// A Delete has no plan.
    pub async fn open(job: Job<'_>, turn: &Turn<'_>, plan: Option<&Plan>) -> Result<Self> {
        let mut draft = Self::default();
        match (stored(job.cx.memory, turn, plan.is_none()).await?, job.before) {
            (Some(manifest), _) => draft.manifest = manifest,
            (None, Before::Nothing(_)) => {}
            (None, Before::Unknown(_)) => draft.unknown = Some("nothing says which files it had".to_owned()),
            (None, Before::Release(old)) => draft.start_from(job, turn, old, plan).await?,
        }
        let names: Vec<_> = plan.iter().flat_map(|plan| names_in(plan)).collect();
        let folders = plan.map(folders_in).unwrap_or_default();
        draft.manifest.reserve(names.iter().chain(&folders).copied());
        draft.is_named = vec![false; draft.manifest.len()];
        draft.rows = names.iter().filter_map(|name| draft.manifest.find(name)).map(|at| at as u32).collect();
        draft.rows.iter().for_each(|&at| draft.is_named[at as usize] = true);
        for (name, at) in
            folders.iter().filter_map(|name| Some((*name, draft.manifest.find(name)?))).collect::<Vec<_>>()
        {
            draft.manifest.set(at, Row { name, state: State::Folder, ..Row::default() });
            draft.is_named[at] = true;
        }
        draft.digests = plan.into_iter().flat_map(digests_in).collect();
        draft.stamps = vec![Stamp::default(); draft.rows.len()];
        Ok(draft)
    }

    /// An owner without a manifest starts from its old properties. That their sources cannot be read is no failure.
    async fn start_from(&mut self, job: Job<'_>, turn: &Turn<'_>, old: &Deployment, plan: Option<&Plan>) -> Result<()> {
        let unseen = |name: &str| digests(&old.rules.headers(&old.rules.classify(name, false))).1;
        let mut add = |plan: &Plan, state, positions: &mut dyn Iterator<Item = usize>| {
            let row = |at| Row {
                name: Row::name_of(&plan.key(at)),
                state,
                unseen: unseen(plan.entries.name(at)),
                ..Row::default()
            };
            let folder = |name| Row { name, state: State::Folder, ..Row::default() };
            let rows: Vec<_> = positions.map(row).chain(folders_in(plan).into_iter().map(folder)).collect();
            self.manifest.reserve(rows.iter().map(|row| row.name));
            rows.into_iter().for_each(|row| self.manifest.put(row));
        };
        plan.into_iter().for_each(|plan| add(plan, State::Wanted, &mut (0..plan.entries.len())));
        let old = match Plan::read_published(job.cx, old).await {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                self.unknown = Some(error.to_string());
                return Ok(());
            }
            Ok(old) => old,
        };
        let is_dropped = |&at: &usize| plan.is_some_and(|plan| plan.entries.find(old.entries.name(at)).is_err());
        let (mut dropped, kept): (Vec<_>, Vec<_>) = (0..old.entries.len()).partition(is_dropped);
        // In a rollback the old release is the one that failed, and may never have written a file that it names.
        if !dropped.is_empty() && job.is_rollback().await? != Some(false) {
            add(&old, State::Wanted, &mut dropped.iter().copied());
            dropped = unchanged_files(job.cx, &turn.bucket, &old, dropped).await?;
        }
        add(&old, State::Live, &mut kept.into_iter().chain(dropped));
        Ok(())
    }

    /// The row of a key that the owner has published and that the release does not name, with its position.
    pub fn unnamed_row(&self, name: &Name) -> Option<(usize, Row)> {
        let at = self.manifest.find(name).filter(|&at| !self.is_named[at])?;
        Some((at, self.manifest.row(at))).filter(|(_, row)| row.is_file())
    }

    /// The positions of the rows that the release does not name.
    pub fn unnamed_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.is_named.len()).filter(|&at| !self.is_named[at])
    }

    pub fn unnamed(&self) -> usize {
        self.unnamed_rows().filter(|&at| self.manifest.row(at).is_file()).count()
    }

    /// Whether a key of the previous release or of this one may lie in `folder`, which is below `prefix`.
    pub fn may_have_key_in(&self, prefix: &Prefix, folder: &str) -> bool {
        let has_row =
            |it| self.manifest.find(&Row::name_of(it)).is_some_and(|at| self.manifest.row(at).state == State::Folder);
        upper_folders(prefix, folder).all(has_row)
    }

    /// Says what is known of each file's headers. An object that is listed as we left it still has those that we gave it.
    pub fn proofs(&self, plan: &Plan, remote: &[Remote]) -> Vec<HeaderProof> {
        let proof = |(at, (headers, unseen)): (usize, Digests)| match self.manifest.row(self.rows[at] as usize) {
            row if !row.is_file() => HeaderProof::NeedsHead,
            row if row.unseen != unseen => HeaderProof::Changed,
            row if row.headers != headers => HeaderProof::NeedsHead,
            row if row.object == self.stamps[at] && row.object != Stamp::default() => HeaderProof::KnownEqual,
            // An object that the listing did not reach is looked at anyway, but an ACL would not show there.
            _ if remote[at] == Remote::Unknown && plan.headers(at).acl.is_some() => HeaderProof::KnownEqual,
            _ => HeaderProof::NeedsHead,
        };
        self.digests.iter().copied().enumerate().map(proof).collect()
    }

    /// Whether the previous release did not name the file at `at`.
    pub fn is_added(&self, at: usize) -> bool {
        matches!(self.manifest.row(self.rows[at] as usize).state, State::Gone | State::Dropped)
    }

    /// Adds the names that are about to be written, and forgets the headers that are about to change.
    pub fn announce(&mut self, remote: &[Remote]) {
        for (at, (headers, unseen)) in self.digests.iter().copied().enumerate() {
            let (position, is_absent) = (self.rows[at] as usize, remote[at] == Remote::Absent);
            let mut row = self.manifest.row(position);
            row.unseen = if row.unseen == unseen || !row.is_file() { unseen } else { Default::default() };
            row.headers = if row.headers == headers { headers } else { Stamp::default() };
            let is_as_left = row.object == self.stamps[at] && row.object != Stamp::default();
            row.state = match row.state {
                State::Gone | State::Wanted | State::Dropped if is_absent => State::Planned,
                State::Dropped if is_as_left => State::Planned,
                State::Gone | State::Dropped => State::Wanted,
                state => state,
            };
            self.manifest.set(position, Row { dropped: 0, until: 0, ..row });
        }
    }

    /// Takes note that the file at `at` did not exist until it was written.
    pub fn note_new(&mut self, at: usize) {
        let (position, row) = (self.rows[at] as usize, self.manifest.row(self.rows[at] as usize));
        if row.state == State::Wanted {
            self.manifest.set(position, Row { state: State::Planned, ..row });
        }
    }

    /// Takes note that every file is there, with its headers.
    pub fn commit(&mut self) {
        for (at, (headers, unseen)) in self.digests.iter().copied().enumerate() {
            let (position, object) = (self.rows[at] as usize, self.stamps[at]);
            let row = self.manifest.row(position);
            let state = if row.state == State::Wanted { State::Adopted } else { State::Live };
            self.manifest.set(position, Row { name: row.name, state, headers, unseen, object, dropped: 0, until: 0 });
        }
    }

    /// Stores the manifest, and names it in the turn's entry. Returns whether that has changed.
    pub async fn save(mut manifest: Manifest, turn: &Turn<'_>) -> (Manifest, Result<bool>) {
        let Some(ledger) = turn.ledger().filter(|_| turn.lease.is_some()) else { return (manifest, Ok(false)) };
        let has_changed = manifest.save(ledger, &turn.me.hash).await.map(|parts| {
            let replaced = lock(&turn.entry).manifest.replace(parts.clone());
            let has_changed = replaced.as_ref() != Some(&parts);
            lock(&turn.replaced).extend(replaced);
            has_changed
        });
        (manifest, has_changed)
    }
}

/// The owner's manifest, or that of the id which it replaces. One that is damaged or out of date counts as none.
async fn stored(memory: Memory, turn: &Turn<'_>, is_delete: bool) -> Result<Option<Manifest>> {
    let claim = turn.me.own_claim(&turn.place.markers()).and_then(|marker| marker.claim);
    let is_outdated = turn.me.stands_for.is_some() || claim.is_some_and(|claim| !claim.has_manifest);
    let own = turn.before.as_ref().filter(|entry| entry.manifest.is_some()).map(|entry| (&turn.me.hash, entry));
    let found = own.or(turn.predecessor().filter(|_| !is_delete)).filter(|_| !is_outdated);
    let (Some(ledger), Some((hash, Some(parts)))) =
        (turn.ledger(), found.map(|(hash, it)| (hash, it.manifest.as_ref())))
    else {
        return Ok(None);
    };
    if parts.rows * ROW_BYTES > memory.spare() {
        let (what, need) =
            (format!("The previous release, of {} files,", parts.rows), Memory::needed_for(parts.rows * ROW_BYTES));
        return Err(Error::TooLarge { what, have: memory.megabytes, need });
    }
    let manifest = Manifest::load(ledger, hash, parts).await?;
    Ok(if *hash == turn.me.hash { manifest } else { manifest.map(Manifest::forked) })
}

fn names_in(plan: &Plan) -> impl Iterator<Item = Name> {
    (0..plan.entries.len()).map(|at| Row::name_under(plan.prefix.as_str(), plan.entries.name(at)))
}

fn folders_in(plan: &Plan) -> Vec<Name> {
    let (mut names, mut last) = (Vec::new(), [""; FOLDER_DEPTH]);
    for name in plan.entries.names() {
        for (depth, folder) in folders(name).skip(1).take(FOLDER_DEPTH).enumerate() {
            if std::mem::replace(&mut last[depth], folder) != folder {
                names.push(Row::name_under(plan.prefix.as_str(), folder));
            }
        }
    }
    names
}

/// The folders between `prefix` and `key` that have a row.
pub fn upper_folders<'k>(prefix: &Prefix, key: &'k str) -> impl Iterator<Item = &'k str> {
    let length = prefix.as_str().len();
    folders(key).filter(move |folder| folder.len() > length).take(FOLDER_DEPTH)
}

fn digests_in(plan: &Plan) -> impl Iterator<Item = Digests> {
    let mut known = HashMap::new();
    (0..plan.entries.len()).map(move |at| match plan.profile_number(at) {
        Some(number) => *known.entry(number).or_insert_with(|| digests(&plan.headers(at))),
        None => digests(&plan.headers(at)),
    })
}

/// A look could miss some changes. An ACL does not show. Encryption that is no longer asked for looks like the bucket's
/// default, a tag like another tool's, and a type like one that the bytes gave.
fn digests(headers: &Headers) -> Digests {
    let Headers { acl, encryption, kms_key, tags, .. } = headers;
    let fields = [acl, encryption, kms_key].into_iter().map(|field| field.as_deref().unwrap_or_default());
    let fields = fields.chain(headers.typed_by_bytes.then_some("typed by its bytes"));
    let unseen = fields.chain(tags.keys().map(String::as_str)).collect::<Vec<_>>().join("\n");
    let Headers { cache_control, content_type, content_encoding, content_disposition, content_language, .. } = headers;
    let texts = [cache_control, content_type, content_encoding, content_disposition, content_language];
    let all = json!([texts, headers.expires, headers.storage_class, headers.redirect, headers.metadata, tags, unseen]);
    (Row::digest(&all.to_string()), Row::digest(&unseen))
}
