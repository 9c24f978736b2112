//! What has been published other than by a stack's request, which the stack's own events show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Ledger, Resource, is_default, token};
use crate::properties::Recipe;
use crate::run::Result;

const RECORDS_KEPT: usize = 50;

/// What the index says about the history of a resource, or of a prefix that is deployed to without one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Log {
    pub prefix: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Resource>,
    /// The name of the object that holds the records.
    pub records: String,
    #[serde(skip_serializing_if = "is_default")]
    pub rolled_back: Option<RolledBack>,
}

/// The last record is live, and the stack's template names another release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RolledBack {
    /// A digest of the names of the template's sources.
    pub template: String,
    /// A digest of the name of the source that is withdrawn, and one of its ETag if its key may be written again.
    pub withdrawn: Option<(String, Option<String>)>,
    /// A new build has ended the rollback. CloudFormation would undo that by sending the properties with this digest.
    #[serde(skip_serializing_if = "is_default")]
    pub undone_by: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Deploy,
    Hotswap,
    Rollback,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Record {
    pub kind: Kind,
    /// It counts the releases. A rollback is none, and repeats the number before it.
    pub number: usize,
    /// When it was published, and when the stack's last request before it was sent, in seconds since the epoch.
    pub time: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub request: u64,
    /// For a rollback, the release that it has published, and how many releases the stack's events showed.
    #[serde(skip_serializing_if = "is_default")]
    pub to: String,
    #[serde(skip_serializing_if = "is_default")]
    pub follows: Option<usize>,
    pub properties: Recipe,
    /// A digest of the files in the sources.
    pub content: String,
    /// The rest is what only a command line can say: the paths of local sources by position, whether it has pruned, and
    /// the order of its patterns.
    #[serde(skip_serializing_if = "is_default")]
    pub local: BTreeMap<usize, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub prunes: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub includes_before: Vec<usize>,
}

impl Log {
    /// Returns `None` if they are missing or damaged.
    pub async fn read(&self, ledger: &Ledger) -> Result<Option<Vec<Record>>> {
        if self.records.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let object = ledger.store.read(&ledger.history_key(&self.records)).await?.object;
        Ok(object.and_then(|(body, _)| serde_json::from_slice(&body).ok()))
    }

    /// Stores the records anew, with `record` at their end. A release that only repeats the live one is not added.
    /// They are read unless they are `known`.
    pub async fn add(&mut self, ledger: &Ledger, known: Option<Vec<Record>>, record: Record) -> Result<()> {
        let mut records = if let Some(known) = known { known } else { self.read(ledger).await?.unwrap_or_default() };
        let repeats = |last: &Record| *last == Record { number: last.number, time: last.time, ..record.clone() };
        if records.last().is_some_and(repeats) {
            return Ok(());
        }
        let is_release = |record: &Record| record.kind != Kind::Rollback;
        let number = records.last().map_or(0, |last| last.number) + usize::from(is_release(&record));
        records.push(Record { number, ..record });
        let count = |records: &[Record]| records.iter().filter(|record| is_release(record)).count();
        while count(&records) > RECORDS_KEPT || records.len() > 2 * RECORDS_KEPT {
            records.remove(0);
        }
        let name = token();
        ledger.add(&ledger.history_key(&name), serde_json::json!(records).to_string().into()).await?;
        self.records = name;
        Ok(())
    }
}
