//! What a stack should hold.

use serde_json::Value;

use crate::lambda::Function;
use crate::props::Props;

#[derive(Clone)]
pub struct Resource {
    pub logical_id: String,
    pub kind: String,
    pub properties: Value,
    /// `None` for the stack's own function.
    pub function: Option<Function>,
}

impl Resource {
    /// A `Custom::BucketDeployment`.
    pub fn new(logical_id: &str, properties: impl Into<Value>) -> Self {
        let kind = "Custom::BucketDeployment".into();
        Self { logical_id: logical_id.to_owned(), kind, properties: properties.into(), function: None }
    }

    pub fn of_type(self, kind: &str) -> Self {
        Self { kind: kind.to_owned(), ..self }
    }

    pub fn served_by(self, function: &Function) -> Self {
        Self { function: Some(function.clone()), ..self }
    }
}

/// Each resource depends on the one before it, and all on the buckets, unless `in_parallel` is set.
#[derive(Clone, Default)]
pub struct Template {
    pub(super) resources: Vec<Resource>,
    /// Bucket, key and value.
    pub(super) tags: Vec<(String, String, String)>,
    pub(super) own_buckets: Vec<String>,
    pub(super) parallel: bool,
    pub(super) sibling_fails: bool,
    pub(super) updates_replaced: bool,
}

impl Template {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `Custom::BucketDeployment`.
    pub fn site(self, logical_id: &str, properties: impl Into<Value>) -> Self {
        self.resource(Resource::new(logical_id, properties))
    }

    pub fn resource(mut self, resource: Resource) -> Self {
        self.resources.push(resource);
        self
    }

    /// Declares a marker, a tag with the value `true`, on a bucket.
    pub fn marker(mut self, bucket: &str, key: &str) -> Self {
        self.tags.push((bucket.to_owned(), key.to_owned(), "true".to_owned()));
        self
    }

    /// Makes the bucket this stack's, which gives it the `aws:cloudformation:` tags. It is retained on deletion.
    pub fn owns_bucket(mut self, bucket: &str) -> Self {
        self.own_buckets.push(bucket.to_owned());
        self
    }

    /// Sends the events of each phase at once.
    pub fn in_parallel(self) -> Self {
        Self { parallel: true, ..self }
    }

    /// Some other resource fails after all of these have succeeded, so the stack rolls back.
    pub fn then_a_sibling_fails(self) -> Self {
        Self { sibling_fails: true, ..self }
    }

    /// In a rollback, a resource that was replaced also gets an Update for its old id. AWS does not say whether it does.
    pub fn rollback_updates_replaced(self) -> Self {
        Self { updates_replaced: true, ..self }
    }
}

/// A template with the one resource `Site`.
impl From<Props> for Template {
    fn from(properties: Props) -> Self {
        Self::new().site("Site", properties)
    }
}

impl From<&Props> for Template {
    fn from(properties: &Props) -> Self {
        properties.clone().into()
    }
}

impl From<Resource> for Template {
    fn from(resource: Resource) -> Self {
        Self::new().resource(resource)
    }
}
