//! S3 and CloudFormation as one invocation sees them. Each call takes a seeded time before and after its effect, so
//! that requests interleave at every call.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bucket_deployer::cloud::*;
use bucket_deployer::context::lock;
use bucket_deployer::digest::Etag;
use bucket_deployer::event::RequestType;
use bucket_deployer::headers::Headers;
use bytes::Bytes;
use md5::{Digest, Md5};
use tokio::time::sleep;

use crate::safety;
use crate::spec::archive;
use crate::world::{Object, Sight, State, TagApi, Trouble, World};

#[derive(Clone)]
pub struct Aws {
    pub world: World,
    pub request: usize,
    pub salt: u64,
    pub calls: Arc<AtomicU32>,
    pub seen: Arc<Mutex<Seen>>,
}

/// What the invocation has been told.
#[derive(Default)]
pub struct Seen {
    /// Each key as it was last listed or looked at.
    objects: BTreeMap<String, Object>,
    tags: Tags,
    own_stack: bool,
}

fn error(operation: &'static str, fault: Fault) -> CallError {
    CallError::new((operation, operation), "the model", fault, format!("{fault:?}"), "")
}

fn etag(object: &Object) -> Option<Etag> {
    Some(Etag { digest: Md5::digest(&object.text).into(), parts: 0 })
}

impl Aws {
    async fn call<T>(
        &self,
        operation: &'static str,
        target: &str,
        effect: impl FnOnce(&mut State) -> Result<T, Fault>,
    ) -> CallResult<T> {
        // Not drawn from one sequence, since tokio wakes the tasks of one instant in an order of its own.
        let mut hasher = DefaultHasher::new();
        (self.salt, operation, target, self.world.state().epoch.elapsed()).hash(&mut hasher);
        let mut rng = fastrand::Rng::with_seed(hasher.finish());
        let number = self.calls.fetch_add(1, Ordering::Relaxed);
        let trouble = self.world.state().requests[self.request].trouble;

        let stalls = trouble == Trouble::Stall(number) && matches!(operation, "Get" | "List" | "Put");
        sleep(Duration::from_millis(if stalls { rng.u64(1_000..4_000) } else { rng.u64(1..30) })).await;
        let fails = trouble == Trouble::Outage(number) && !operation.contains("Stack");
        let result = if fails { Err(Fault::Transient) } else { effect(&mut self.world.state()) };
        sleep(Duration::from_millis(rng.u64(1..30))).await;
        result.map_err(|fault| error(operation, fault))
    }

    fn see(&self, state: &State, key: &str) {
        lock(&self.seen).objects.extend(state.objects.get(key).map(|object| (key.to_owned(), object.clone())));
    }

    fn denies(&self, state: &State, key: &str) -> bool {
        matches!(state.requests[self.request].trouble, Trouble::Denied(end) if key.ends_with(end))
    }

    fn find_stack<'a>(&self, state: &'a State, id: &str) -> Result<&'a crate::world::Stack, Fault> {
        let is_own = state.requests[self.request].event.stack_id == id;
        let allowed = state.sight == Sight::All || (state.sight == Sight::Own && is_own);
        state.stacks.iter().find(|stack| allowed && stack.id == id).ok_or(Fault::Denied)
    }

    fn set_tags(&self, state: &mut State, tags: Tags) {
        let tenant = state.requests[self.request].tenant;
        let changes = tags.iter().filter(|(key, value)| state.tags.get(*key) != Some(value));
        let mut changes: Vec<_> = changes.map(|(key, value)| format!("+{key}={value}")).collect();
        changes.extend(state.tags.keys().filter(|key| !tags.contains_key(*key)).map(|key| format!("-{key}")));
        state.note(format!("  #{} tags {changes:?}", self.request));
        for key in tags.keys().filter(|key| !state.tags.contains_key(*key)) {
            state.claims.entry(key.clone()).or_insert(tenant);
        }
        // What `PutBucketTagging` brings back or drops without its caller knowing.
        let read = &lock(&self.seen).tags;
        for (tag, &owner) in
            state.claims.iter().filter(|(_, owner)| state.tag_api == TagApi::WholeSet && **owner != tenant)
        {
            let (had, has) = (state.tags.contains_key(tag), tags.contains_key(tag));
            state.tenants[owner].may_leave_claim |= !had && has && read.contains_key(tag);
            state.tenants[owner].claim_overwritten |= had && !has && !read.contains_key(tag);
        }
        // Two copies of a request can undo each other's writes until after its Delete.
        let request = &state.requests[self.request];
        let is_contended = state.tag_api == TagApi::WholeSet && matches!(request.trouble, Trouble::Twice(_));
        let is_over = request.answered || state.stacks[state.tenants[tenant].stack].status.contains("ROLLBACK");
        state.tenants[tenant].may_leave_claim |= is_contended && is_over;
        state.check("foreign tags stay", safety::tag_breach(state, &tags));
        state.tags = tags;
    }
}

#[async_trait]
impl Cloud for Aws {
    fn bucket(&self, _: &BucketAccess) -> Arc<dyn Bucket> {
        Arc::new(self.clone())
    }

    async fn open_object(&self, object: &ObjectName, _: u64) -> CallResult<Opened> {
        let bytes = self.call("Get", &object.key, |_| Ok(Bytes::from(archive(&object.key)))).await?;
        let source = InMemory { name: object.to_string(), etag: object.key.clone(), bytes: bytes.clone() };
        Ok(Opened { source: Arc::new(source), tail: bytes })
    }

    async fn stack(&self, id: &str) -> CallResult<Option<Stack>> {
        self.call("DescribeStacks", id, |state| {
            let &crate::world::Stack { status, updated, .. } = self.find_stack(state, id)?;
            let request = &mut state.requests[self.request];
            let is_first_look =
                request.event.stack_id == id && !std::mem::replace(&mut lock(&self.seen).own_stack, true);
            if is_first_look
                && status == "UPDATE_ROLLBACK_IN_PROGRESS"
                && request.is(RequestType::Update)
                && !request.in_rollback
            {
                state.mistake_for_rollback(self.request);
            }
            Ok(Some(Stack { status: status.to_owned(), root: None, updated }))
        })
        .await
    }

    async fn stack_resources(&self, id: &str) -> CallResult<Vec<StackResource>> {
        self.call("ListStackResources", id, |state| Ok(self.find_stack(state, id)?.rows.values().cloned().collect()))
            .await
    }

    async fn open_layer(&self, _: &str, _: u64) -> CallResult<Opened> {
        unreachable!("no template has a layer")
    }

    async fn invalidate(&self, _: &str, _: &[String], _: &str) -> CallResult<Invalidation> {
        unreachable!("no template has a distribution")
    }

    async fn invalidation(&self, _: &str, _: &str) -> CallResult<Invalidation> {
        unreachable!("no template has a distribution")
    }
}

#[async_trait]
impl Bucket for Aws {
    async fn list(&self, prefix: &str, after: Option<&str>) -> CallResult<Page> {
        self.call("List", prefix, |state| {
            let rest = state.objects.iter().filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
            let mut rest = rest.map(|(key, object)| Listed {
                key: key.clone(),
                size: object.text.len() as u64,
                etag: etag(object),
            });
            let objects: Vec<_> = rest.by_ref().take(state.page_size).collect();
            objects.iter().for_each(|listed| self.see(state, &listed.key));
            Ok(Page { objects, truncated: rest.next().is_some() })
        })
        .await
    }

    async fn head(&self, key: &str) -> CallResult<Option<Head>> {
        let head = |object: &Object| Head {
            size: object.text.len() as u64,
            etag: etag(object),
            headers: object.headers.clone(),
            ..Head::default()
        };
        self.call("Head", key, |state| {
            self.see(state, key);
            Ok(state.objects.get(key).map(head))
        })
        .await
    }

    async fn put(&self, key: &str, body: Bytes, _: Checksum, headers: &Headers) -> CallResult<Written> {
        {
            let state = &mut *self.world.state();
            state.check("only wanted work writes", safety::write_breach(state, self.request, key));
        }
        let result = self.call("Put", key, |state| {
            if self.denies(state, key) {
                return Err(Fault::Denied);
            }
            let text = String::from_utf8_lossy(&body).into_owned();
            state.note(format!("  #{} puts {key} ({text})", self.request));
            state.requests[self.request].writes += 1;
            state.write(key, text, headers.clone(), Some(state.requests[self.request].tenant));
            Ok(Written { opaque: false })
        });
        result.await.inspect_err(|_| self.world.state().requests[self.request].write_failed = true)
    }

    async fn delete(&self, keys: &[String]) -> CallResult<Vec<(String, CallError)>> {
        self.call("Delete", "", |state| {
            let (denied, allowed): (Vec<_>, Vec<_>) = keys.iter().partition(|key| self.denies(state, key));
            state.note(format!("  #{} deletes {allowed:?}", self.request));
            for key in allowed {
                let breach = safety::delete_breach(state, self.request, key, lock(&self.seen).objects.get(key));
                state.check("no file that should live goes", breach);
                state.remove(key);
            }
            Ok(denied.into_iter().map(|key| (key.clone(), error("Delete", Fault::Denied))).collect())
        })
        .await
    }

    async fn tags(&self) -> CallResult<Tags> {
        self.call("GetTags", "", |state| match state.tag_api {
            TagApi::Denied => Err(Fault::Denied),
            _ => {
                let request = &mut state.requests[self.request];
                state.tenants[request.tenant].claim_overwritten &= request.answered;
                for (at, other) in state.tenants.iter().enumerate() {
                    let undeclared =
                        other.spec.declared_tag(&other.logical_id).is_some_and(|tag| !state.tags.contains_key(&tag));
                    request.missed.extend((undeclared || other.claim_overwritten).then_some(at));
                }
                lock(&self.seen).tags = state.tags.clone();
                Ok(state.tags.clone())
            }
        })
        .await
    }

    async fn replace_tags(&self, tags: &Tags) -> CallResult<()> {
        // With per-key tags on offer, this is a bucket under ABAC.
        self.call("PutTags", "", |state| {
            (state.tag_api == TagApi::WholeSet).then(|| self.set_tags(state, tags.clone())).ok_or(Fault::Denied)
        })
        .await
    }

    async fn change_tag(&self, _: &str, key: &str, value: Option<&str>) -> CallResult<()> {
        self.call("TagResource", key, |state| {
            let mut tags = state.tags.clone();
            match value {
                Some(value) => tags.insert(key.to_owned(), value.to_owned()),
                None => tags.remove(key),
            };
            (state.tag_api == TagApi::PerKey).then(|| self.set_tags(state, tags)).ok_or(Fault::Denied)
        })
        .await
    }

    async fn object_tags(&self, _: &str) -> CallResult<Tags> {
        unreachable!("no object has tags")
    }

    async fn copy(&self, _: &str, _: &dyn Source, _: Algorithm, _: &Headers) -> CallResult<Written> {
        unreachable!("every source is extracted")
    }

    async fn start_upload(&self, _: &str, _: Algorithm, _: &Headers) -> CallResult<Started> {
        unreachable!("every file is small")
    }

    async fn put_part(&self, _: &Upload, _: u32, _: Bytes, _: Checksum) -> CallResult<Part> {
        unreachable!("every file is small")
    }

    async fn copy_part(&self, _: &Upload, _: u32, _: &dyn Source, _: Range<u64>) -> CallResult<Part> {
        unreachable!("every file is small")
    }

    async fn parts(&self, _: &Upload) -> CallResult<Vec<Part>> {
        unreachable!("every file is small")
    }

    async fn complete_upload(&self, _: &Upload, _: &[Part], _: Option<u32>) -> CallResult<()> {
        unreachable!("every file is small")
    }

    async fn abort_upload(&self, _: &str, _: &str) -> CallResult<()> {
        unreachable!("every file is small")
    }

    async fn open_uploads(&self, _: &str, _: u64) -> CallResult<Vec<String>> {
        unreachable!("every file is small")
    }
}
