//! Follows each bucket's tags in either store, so that in rough mode a read can show earlier ones.

use super::{Call, Front, Service, error_reply};
use crate::rough::History;
use crate::store::Tags;
use crate::sync::Locked;
use crate::wire::{Reply, element, reply};

impl Front {
    /// Changes a bucket's tags without a request.
    pub fn edit_tags(&self, bucket: &str, edit: &dyn Fn(&mut Tags)) {
        self.s3.backend().edit_tags(bucket, edit);
        self.note_tags(bucket);
    }

    pub fn remove_bucket(&self, bucket: &str) {
        self.tag_histories.locked().remove(bucket);
        self.s3.backend().remove_bucket(bucket);
    }

    pub(super) fn with_lagging_tags(&self, call: &Call, fresh: Reply) -> Reply {
        let Some(rough) = &self.rough else { return fresh };
        match (&*call.operation, fresh.status().as_u16()) {
            ("PutBucketTagging" | "DeleteBucketTagging", 200..300) => self.note_tags(&call.bucket),
            ("GetBucketTagging", 200 | 404) => {
                if let Some(tags) = self.tag_histories.locked().get(&call.bucket).and_then(|it| rough.stale(it)) {
                    return tags_reply(&tags);
                }
            }
            _ => {}
        }
        fresh
    }

    fn note_tags(&self, bucket: &str) {
        if self.rough.is_none() {
            return;
        }
        // Reading MinIO blocks, so the lock is taken only after it.
        let tags = self.s3.backend().tags(bucket);
        self.tag_histories.locked().entry(bucket.to_owned()).or_insert_with(|| History::new(Tags::new())).set(tags);
    }
}

fn tags_reply(tags: &Tags) -> Reply {
    if tags.is_empty() {
        return error_reply(Service::S3, 404, "NoSuchTagSet", "The TagSet does not exist");
    }
    let tag =
        |(key, value): (&String, &String)| format!("<Tag>{}{}</Tag>", element("Key", key), element("Value", value));
    let set: String = tags.iter().map(tag).collect();
    reply(200, "application/xml", format!("<Tagging><TagSet>{set}</TagSet></Tagging>"))
}
