//! A manifest: one row for each key that an owner names, or has dropped and not yet deleted.
//!
//! It is stored in parts that never change. The first parts hold every row as it once was, and the later ones hold the
//! rows that have changed since. So an edit writes a few rows, however many files there are.

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Ledger, token};
use crate::cloud::Listed;
use crate::run::Result;

const MAGIC: &[u8] = b"BDM1";
const ROW_BYTES: usize = 37;
const ROWS_A_PART: usize = 50_000;
const PARTS_AT_ONCE: usize = 3;

/// A row is first looked for within so many of where it is expected.
const NEARBY: usize = 12;

/// The start of a key's SHA-256.
pub type Name = [u8; 12];

/// The start of a digest that tells whether something is as it was. All zeros stand for "not known".
pub type Stamp = [u8; 6];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// The row only overrides one in an earlier part.
    #[default]
    Gone,
    Live,
    /// It is live, and the object was there before the latest release named it.
    Adopted,
    /// A run is about to write it.
    Planned,
    /// The same, but an object is there already, which may be someone else's.
    Wanted,
    /// No release names it any more, and it could not go yet.
    Dropped,
    /// The name is that of a folder that holds one of the keys. A listing can step over any other.
    Folder,
}

const STATES: [State; 7] =
    [State::Gone, State::Live, State::Adopted, State::Planned, State::Wanted, State::Dropped, State::Folder];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub name: Name,
    pub state: State,
    /// A digest of the headers that the object was given, and one of those among them that a look at it would not show.
    pub headers: Stamp,
    pub unseen: [u8; 4],
    /// A digest of the object's size, ETag and date, as they were listed once it had those headers.
    pub object: Stamp,
    /// When it was dropped, and until when it is to stay, in seconds since the epoch.
    pub dropped: u32,
    pub until: u32,
}

impl Row {
    pub fn name_of(key: &str) -> Name {
        digest([key.as_bytes()])
    }

    pub fn name_under(prefix: &str, name: &str) -> Name {
        digest([prefix.as_bytes(), name.as_bytes()])
    }

    pub fn stamp_of(object: &Listed) -> Stamp {
        let (etag, date) = (object.etag.map(|etag| etag.digest), object.modified.unwrap_or_default());
        digest([&object.size.to_le_bytes()[..], &etag.unwrap_or_default(), &date.to_le_bytes()])
    }

    pub fn digest<const N: usize>(text: &str) -> [u8; N] {
        digest([text.as_bytes()])
    }

    pub fn is_file(&self) -> bool {
        !matches!(self.state, State::Gone | State::Folder)
    }

    /// A dropped file may be one that nobody published, which a prune of the whole prefix has yet to take.
    pub fn was_published(&self) -> bool {
        self.unseen != [0; 4]
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        let (state, dropped, until) = ([self.state as u8], self.dropped.to_le_bytes(), self.until.to_le_bytes());
        for field in [&self.name[..], &state, &self.headers, &self.unseen, &self.object, &dropped, &until] {
            bytes.extend_from_slice(field);
        }
    }

    fn read(mut bytes: &[u8]) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let bytes = &mut bytes;
        Some(Self {
            name: take(bytes)?,
            state: *STATES.get(usize::from(take::<1>(bytes)?[0]))?,
            headers: take(bytes)?,
            unseen: take(bytes)?,
            object: take(bytes)?,
            dropped: u32::from_le_bytes(take(bytes)?),
            until: u32::from_le_bytes(take(bytes)?),
        })
    }
}

fn digest<'a, const N: usize>(fields: impl IntoIterator<Item = &'a [u8]>) -> [u8; N] {
    let whole = fields.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    std::array::from_fn(|at| whole[at])
}

/// Where a manifest is stored. A part's name is a token, a dash, and the CRC-32 of its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Parts {
    pub rows: u64,
    base: Vec<String>,
    changes: Vec<String>,
}

impl Parts {
    /// Gives `take` each row, and whether it overrides an earlier one. Returns false if a part is missing or damaged.
    pub async fn read(&self, ledger: &Ledger, owner: &str, mut take: impl FnMut(Row, bool)) -> Result<bool> {
        let reads = self.all().map(|part| async move {
            let (body, _) = ledger.store.read(&ledger.manifest_key(owner, part)).await?.object.unzip();
            Result::<_>::Ok((part, body.filter(|body| part.ends_with(&checksum(body)))))
        });
        let mut parts = stream::iter(reads.collect::<Vec<_>>()).buffered(PARTS_AT_ONCE);
        while let Some((part, body)) = parts.try_next().await? {
            let Some(rows) = body.as_deref().and_then(|body| body.strip_prefix(MAGIC)) else { return Ok(false) };
            let is_change = self.changes.contains(part);
            for bytes in rows.chunks(ROW_BYTES) {
                let Some(row) = Row::read(bytes) else { return Ok(false) };
                take(row, is_change);
            }
        }
        Ok(true)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &String> {
        self.base.iter().chain(&self.changes)
    }
}

/// Sorts as the name does, and is quicker to compare.
fn rank(name: &Name) -> u128 {
    let mut bytes = [0; 16];
    bytes[..name.len()].copy_from_slice(name);
    u128::from_be_bytes(bytes)
}

fn checksum(body: &[u8]) -> String {
    format!("-{:08x}", crc32fast::hash(body))
}

#[derive(Default)]
pub struct Manifest {
    /// The rows are sorted by name. Each tells whether it differs from the one in the base.
    rows: Vec<(Row, bool)>,
    stored: Parts,
    has_unsaved: bool,
}

impl Manifest {
    /// Returns `None` if it is damaged.
    pub async fn load(ledger: &Ledger, owner: &str, stored: &Parts) -> Result<Option<Self>> {
        let (mut rows, mut changes) = (Vec::with_capacity(stored.rows as usize), Vec::new());
        let take = |row, is_change| if is_change { changes.push(row) } else { rows.push((row, false)) };
        if !stored.read(ledger, owner, take).await? {
            return Ok(None);
        }
        let mut manifest = Self { rows, stored: stored.clone(), has_unsaved: false };
        manifest.reserve(changes.iter().map(|row| row.name));
        changes.into_iter().for_each(|row| manifest.put(row));
        Ok(Some(Self { has_unsaved: false, ..manifest }))
    }

    /// The same rows, to be stored anew for another owner.
    pub fn forked(self) -> Self {
        Self { stored: Parts::default(), has_unsaved: true, ..self }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Names are evenly spread, so each tells roughly where its row is. That spares a large manifest most cache misses.
    pub fn find(&self, name: &Name) -> Option<usize> {
        let (rows, last) = (&self.rows, self.rows.len().checked_sub(1)?);
        let place =
            |[a, b, c, d, ..]: Name| ((u64::from(u32::from_be_bytes([a, b, c, d])) * last as u64) >> 32) as usize;
        let closer = |at: usize| (at + place(*name)).saturating_sub(place(rows[at].0.name)).min(last);
        let guess = closer(closer(closer(place(*name))));
        let (first, end) = (guess.saturating_sub(NEARBY), last.min(guess + NEARBY));
        let is_near = (rank(&rows[first].0.name)..=rank(&rows[end].0.name)).contains(&rank(name));
        let (first, end) = if is_near { (first, end) } else { (0, last) };
        rows[first..=end].binary_search_by_key(&rank(name), |(row, _)| rank(&row.name)).ok().map(|at| first + at)
    }

    pub fn row(&self, at: usize) -> Row {
        self.rows[at].0
    }

    /// Makes room for `names`, which moves the other rows.
    pub fn reserve(&mut self, names: impl Iterator<Item = Name>) {
        let mut new: Vec<_> = names.filter(|name| self.find(name).is_none()).collect();
        new.sort_unstable_by_key(rank);
        new.dedup();
        if !new.is_empty() {
            self.rows.reserve_exact(new.len());
            self.rows.extend(new.into_iter().map(|name| (Row { name, ..Row::default() }, false)));
            self.rows.sort_unstable_by_key(|(row, _)| rank(&row.name));
        }
    }

    /// Replaces the row of the same name, for which there must be room.
    pub fn put(&mut self, row: Row) {
        self.find(&row.name).into_iter().for_each(|at| self.set(at, row));
    }

    pub fn set(&mut self, at: usize, row: Row) {
        if self.rows[at].0 != row {
            (self.rows[at], self.has_unsaved) = ((row, true), true);
        }
    }

    pub fn forget(&mut self, at: usize) {
        self.set(at, Row { name: self.rows[at].0.name, ..Row::default() });
    }

    /// Writes what has changed, or everything once that is a quarter of the rows.
    pub async fn save(&mut self, ledger: &Ledger, owner: &str) -> Result<Parts> {
        if !self.has_unsaved {
            return Ok(self.stored.clone());
        }
        let is_whole = self.stored.base.is_empty() || self.rows.iter().filter(|it| it.1).count() > self.rows.len() / 4;
        let is_due = |(row, has_changed): &&(Row, bool)| if is_whole { row.state != State::Gone } else { *has_changed };
        let mut due = self.rows.iter().filter(is_due).peekable();
        let mut written = Vec::new();
        while due.peek().is_some() {
            let mut body = MAGIC.to_vec();
            due.by_ref().take(ROWS_A_PART).for_each(|(row, _)| row.write(&mut body));
            let part = token() + &checksum(&body);
            ledger.add(&ledger.manifest_key(owner, &part), body).await?;
            written.push(part);
        }
        if is_whole {
            self.rows.iter_mut().for_each(|(_, has_changed)| *has_changed = false);
            self.stored.base = std::mem::take(&mut written);
        }
        self.stored.rows =
            self.rows.iter().filter(|(row, has_changed)| *has_changed || row.state != State::Gone).count() as u64;
        (self.stored.changes, self.has_unsaved) = (written, false);
        Ok(self.stored.clone())
    }
}
