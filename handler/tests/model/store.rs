//! The ledger's objects.

use async_trait::async_trait;
use bucket_deployer::cloud::{CallResult, Fault, Fetched, Store, Version};
use bytes::Bytes;

use crate::cloud::Aws;
use crate::world::State;

impl Aws {
    async fn on_ledger<T>(
        &self,
        operation: &'static str,
        key: &str,
        effect: impl FnOnce(&mut State) -> Result<T, Fault>,
    ) -> CallResult<T> {
        // Manifests have random names, which must not decide how long a call takes.
        let target = if key.ends_with("index.json") { "index" } else { "manifest" };
        let is_allowed = |state: &State| state.has_ledger(state.requests[self.request].tenant);
        self.call(operation, target, |state| if is_allowed(state) { effect(state) } else { Err(Fault::Denied) }).await
    }
}

impl State {
    /// The times at which the grace periods in the manifests end.
    pub fn grace_ends(&self) -> impl Iterator<Item = i64> {
        let parts = self.ledger.values().filter_map(|(body, _)| body.strip_prefix(b"BDM1"));
        parts.flat_map(|rows| rows.chunks_exact(37)).map(|row| u32::from_le_bytes(row[33..].try_into().unwrap()).into())
    }
}

#[async_trait]
impl Store for Aws {
    async fn read(&self, key: &str) -> CallResult<Fetched> {
        let read = |state: &mut State| {
            let object = state.ledger.get(key).map(|(body, etag)| (body.clone(), etag.to_string()));
            Ok(Fetched { object, date: state.clock() as u64 })
        };
        self.on_ledger("ReadLedger", key, read).await
    }

    async fn write(&self, key: &str, body: Bytes, replaces: Option<&str>) -> CallResult<String> {
        let write = |state: &mut State| {
            if state.ledger.get(key).map(|(_, etag)| etag.to_string()).as_deref() != replaces {
                return Err(Fault::Changed);
            }
            state.writes += 1;
            state.note_with(|| {
                let shown = if key.ends_with(".json") { String::from_utf8_lossy(&body) } else { key.into() };
                if std::env::var_os("MODEL_LEDGER").is_some() {
                    format!("  #{} records {shown}", self.request)
                } else {
                    String::new()
                }
            });
            let old = state.ledger.insert(key.to_owned(), (body.clone(), state.writes));
            crate::rolled_back::note_index(state, self.request, old.as_ref().map(|(old, _)| &old[..]), &body);
            // The reply is lost, and the retry is refused for the success of this attempt.
            if state.is_rough && state.writes.is_multiple_of(23) {
                Err(Fault::Changed)
            } else {
                Ok(state.writes.to_string())
            }
        };
        self.on_ledger("WriteLedger", key, write).await
    }

    async fn versions(&self, prefix: &str) -> CallResult<Vec<Version>> {
        let list = |state: &mut State| {
            let keys = state.ledger.keys().filter(|key| key.starts_with(prefix));
            Ok(keys.map(|key| Version { key: key.clone(), id: None, is_current: true }).collect())
        };
        self.on_ledger("ListLedger", prefix, list).await
    }

    async fn erase(&self, versions: &[Version]) -> CallResult<()> {
        if versions.is_empty() {
            return Ok(());
        }
        let erase = |state: &mut State| {
            versions.iter().for_each(|version| drop(state.ledger.remove(&version.key)));
            Ok(())
        };
        self.on_ledger("EraseLedger", "", erase).await
    }
}
