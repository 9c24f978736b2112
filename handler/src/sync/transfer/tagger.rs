//! Writing an object replaces its tags, so the record of its owners has to be sent with it.

use std::borrow::Cow;

use async_trait::async_trait;

use super::file::File;
use crate::cloud::{CallError, CallResult, Fault, Headers, RECORD_TAG};
use crate::run::Result;

#[async_trait]
pub(crate) trait Tagger: Send + Sync {
    /// The record that `key` is to be written with, if it needs one.
    async fn record_for(&self, key: &str) -> Result<Option<String>>;

    /// Whether [`Self::record_for`] may give `key` a record.
    fn may_record(&self, key: &str) -> bool;

    /// Whether a record on `key` may be that of an owner who does not show yet, and would never learn of this one.
    fn doubts_record(&self, _key: &str) -> bool {
        false
    }

    /// Hears that an object could be written only without its record.
    fn refused(&self, error: &CallError);
}

impl<'a> File<'a> {
    /// Makes the request that begins the object. If its record is refused, the file still matters more.
    pub async fn begin<T, F>(&self, request: impl Fn(Cow<'a, Headers>) -> F) -> Result<T>
    where
        F: Future<Output = CallResult<T>>,
    {
        let plain = || request(self.headers());
        let Some(tagger) = &self.transfer.tagger else { return Ok(plain().await?) };
        let Some(record) = tagger.record_for(&self.key()).await? else { return Ok(plain().await?) };
        let mut headers = self.headers().into_owned();
        headers.tags.insert(RECORD_TAG.to_owned(), record);
        match request(Cow::Owned(headers)).await {
            Err(error) if matches!(error.fault(), Fault::Denied | Fault::Refused | Fault::Unsupported) => {
                Ok(plain().await.inspect(|_| tagger.refused(&error))?)
            }
            result => Ok(result?),
        }
    }
}
