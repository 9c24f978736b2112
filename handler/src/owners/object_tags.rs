//! An object's tags. S3 replaces them all at once, so the user's are read and written back with ours.

use super::{Dropped, Record};
use crate::cloud::{Bucket, CallResult, DROPPED_TAG, Fault, RECORD_TAG, Tags};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct ObjectTags(Tags);

impl ObjectTags {
    /// Returns `None` if there is no such object.
    pub async fn read(bucket: &dyn Bucket, key: &str) -> CallResult<Option<Self>> {
        match bucket.object_tags(key).await {
            Err(error) if error.fault() == Fault::Missing => Ok(None),
            tags => Ok(Some(Self(tags?))),
        }
    }

    pub fn record(&self) -> Option<Record> {
        self.0.get(RECORD_TAG).map(|value| Record::parse(value))
    }

    pub fn dropped(&self) -> Option<Dropped> {
        Dropped::parse(self.0.get(DROPPED_TAG)?)
    }

    pub fn with_record(mut self, record: &Record) -> Self {
        self.0.insert(RECORD_TAG.to_owned(), record.to_string());
        self
    }

    pub fn with_dropped(mut self, dropped: Option<&Dropped>) -> Self {
        self.0.remove(DROPPED_TAG);
        self.0.extend(dropped.map(|dropped| (DROPPED_TAG.to_owned(), dropped.to_string())));
        self
    }

    /// Returns whether the object still exists.
    pub async fn write(&self, bucket: &dyn Bucket, key: &str) -> CallResult<bool> {
        match bucket.set_object_tags(key, &self.0).await {
            Err(error) if error.fault() == Fault::Missing => Ok(false),
            result => result.map(|()| true),
        }
    }
}
