//! S3 and CloudFormation as one process sees them. Each call takes a seeded time before and after its effect, so
//! that requests interleave at every call.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bucket_deployer::cloud::*;
use bucket_deployer::lock;
use bytes::Bytes;
use fastrand::Rng;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::allowance::Allowance;
use crate::live_files::Actor;
use crate::spec::archive;
use crate::world::{EPOCH, Object, Sight, State, TagApi, Trouble, World, tag_count};
use crate::{rough, safety};

/// A holder may begin a write for this long after it has renewed its lease.
const LEASE: Duration = Duration::from_secs(12);

#[derive(Clone)]
pub struct Aws {
    pub world: World,
    pub request: usize,
    pub trouble: Trouble,
    pub process: Arc<Process>,
}

pub struct Process {
    salt: u64,
    began: Instant,
    calls: AtomicU32,
    changes: AtomicU32,
    wakes_at: Mutex<Instant>,
    is_dead: AtomicBool,
    pub death: Notify,
    /// The bucket's tags as it last read them.
    tags_read: Mutex<Tags>,
}

fn error(operation: &'static str, fault: Fault) -> CallError {
    CallError::new((operation, operation), "the model", fault, format!("{fault:?}"), "")
}

impl Aws {
    /// A new process that works for a request.
    pub fn new(world: &World, request: usize, trouble: Trouble) -> Self {
        let (calls, changes, is_dead, death, tags_read) = Default::default();
        let (salt, began) = (world.random(|rng| rng.u64(..)), Instant::now());
        let process = Process { salt, began, calls, changes, wakes_at: Mutex::new(began), is_dead, death, tags_read };
        Self { world: world.clone(), request, trouble, process: Arc::new(process) }
    }

    pub async fn call<T>(
        &self,
        operation: &'static str,
        target: &str,
        effect: impl FnOnce(&mut State) -> Result<T, Fault>,
    ) -> CallResult<T> {
        let (process, number) = (&self.process, self.process.calls.fetch_add(1, Ordering::Relaxed));
        let (mut rng, is_rough) = {
            let state = self.world.state();
            (self.rng(&state, (operation, target)), state.is_rough)
        };
        match self.trouble {
            Trouble::Stall { call, millis } if call == number => {
                *lock(&process.wakes_at) = Instant::now() + Duration::from_millis(millis)
            }
            Trouble::Crash { call, .. } if call == number => {
                process.is_dead.store(true, Ordering::Relaxed);
                process.death.notify_one();
            }
            _ => {}
        }
        self.be_awake().await;
        let delay = if is_rough {
            rough::delay(&mut rng, process.salt, operation, process.began.elapsed())
        } else {
            Duration::ZERO
        };
        sleep(delay.max(Duration::from_millis(rng.u64(1..40)))).await;
        let result = match self.trouble == Trouble::Outage(number) {
            true if operation.contains("Stack") => {
                let state = &mut *self.world.state();
                let is_deleted = state.stacks.iter().any(|it| it.id == target && it.status == "DELETE_COMPLETE");
                state.requests[self.request].missed_a_deletion = is_deleted;
                Err(Fault::Throttled)
            }
            true => Err(Fault::Transient),
            false => effect(&mut self.world.state()),
        };
        sleep(Duration::from_millis(rng.u64(1..20))).await;
        self.be_awake().await;
        result.map_err(|fault| error(operation, fault))
    }

    async fn be_awake(&self) {
        let wakes_at = *lock(&self.process.wakes_at);
        if self.process.is_dead.load(Ordering::Relaxed) {
            std::future::pending().await
        } else if wakes_at > Instant::now() {
            sleep_until(wakes_at).await
        }
    }

    /// A write or a delete of files. One that S3 holds lands later, whatever has become of its sender.
    async fn change<T: Send + 'static>(
        &self,
        operation: &'static str,
        target: &str,
        effect: impl FnOnce(&Self, &mut State) -> Result<T, Fault> + Send + 'static,
    ) -> CallResult<T> {
        let number = self.process.changes.fetch_add(1, Ordering::Relaxed);
        let held = match self.trouble {
            Trouble::Held { change, millis } if change == number => Duration::from_millis(millis),
            _ => return self.call(operation, target, |state| effect(self, state)).await,
        };
        let this = self.clone();
        this.world.state().in_flight += 1;
        let landing = tokio::spawn(async move {
            sleep(held).await;
            let state = &mut *this.world.state();
            state.in_flight -= 1;
            state.requests[this.request].is_overdue |= held > LEASE;
            effect(&this, state)
        });
        landing.await.unwrap().map_err(|fault| error(operation, fault))
    }

    /// Nothing is drawn from one sequence, since tokio wakes the tasks of one instant in an order of its own.
    fn rng(&self, state: &State, call: (&str, &str)) -> Rng {
        let mut hasher = DefaultHasher::new();
        (self.process.salt, call, state.epoch.elapsed()).hash(&mut hasher);
        Rng::with_seed(hasher.finish())
    }

    fn stale<T: Clone>(&self, state: &State, past: &rough::Past<T>, what: &str) -> Option<T> {
        if state.is_rough { past.stale(&mut self.rng(state, ("stale", what))) } else { None }
    }

    fn denies(&self, key: &str) -> bool {
        matches!(self.trouble, Trouble::Denied(end) if key.ends_with(end))
    }

    fn find_stack<'a>(&self, state: &'a State, id: &str) -> Result<&'a crate::world::Stack, Fault> {
        let is_own = state.requests[self.request].event.stack_id == id;
        let allowed = state.sight == Sight::All || (state.sight == Sight::Own && is_own);
        state.stacks.iter().find(|stack| allowed && stack.id == id).ok_or(Fault::Denied)
    }

    fn set_tags(&self, state: &mut State, tags: Tags) -> Result<(), Fault> {
        if tag_count(&tags) > tag_count(&state.tags).max(50) {
            return Err(Fault::Refused);
        }
        let changes = tags.iter().filter(|(key, value)| state.tags.get(*key) != Some(value));
        let mut changes: Vec<_> = changes.map(|(key, value)| format!("+{key}={value}")).collect();
        changes.extend(state.tags.keys().filter(|key| !tags.contains_key(*key)).map(|key| format!("-{key}")));
        state.note_with(|| format!("  #{} tags {changes:?}", self.request));
        let (tenant, old_tenant) = (state.requests[self.request].tenant, state.requests[self.request].old_tenant);
        for (key, _) in tags.iter().filter(|(key, value)| key.contains("cr-owned:") && value.starts_with("v1 ")) {
            let is_of_old_place = old_tenant != tenant && state.claimed_prefix_is(key, old_tenant);
            state.claims.entry(key.clone()).or_insert(if is_of_old_place { old_tenant } else { tenant });
        }
        // `PutBucketTagging` takes no condition, so it undoes what its caller has not read.
        let was_outdated = state.tag_api == TagApi::WholeSet && *lock(&self.process.tags_read) != state.tags;
        state.were_tags_undone |= was_outdated;
        let breach = safety::tag_breach(state, &tags);
        state.check_unless("foreign tags stay", breach, was_outdated.then_some(Allowance::RightDenied));
        state.edit_tags(|present| *present = tags);
        Ok(())
    }
}

#[async_trait]
impl Cloud for Aws {
    fn bucket(&self, _: &BucketAccess) -> Arc<dyn Bucket> {
        Arc::new(self.clone())
    }

    fn store(&self, _: &BucketAccess, _: Headers) -> Arc<dyn Store> {
        Arc::new(self.clone())
    }

    async fn open_object(&self, object: &ObjectName, _: u64) -> CallResult<Opened> {
        let bytes = self.call("Get", &object.key, |_| Ok(archive(&object.key))).await?;
        let source = InMemory { name: object.to_string(), etag: object.key.clone(), bytes: bytes.clone() };
        Ok(Opened { source: Arc::new(source), tail: bytes })
    }

    fn workers(&self) -> Option<Arc<dyn Workers>> {
        self.world.state().has_workers.then(|| Arc::new(self.clone()) as _)
    }

    fn now(&self) -> SystemTime {
        UNIX_EPOCH + EPOCH + self.world.epoch.elapsed()
    }

    async fn stack(&self, id: &str) -> CallResult<Option<Stack>> {
        self.call("DescribeStacks", id, |state| {
            let stack = self.find_stack(state, id)?;
            let (status, updated) =
                self.stale(state, &stack.past_statuses, id).unwrap_or((stack.status, stack.updated));
            Ok(Some(Stack {
                status: status.to_owned(),
                root: stack.root.map(|root| state.stacks[root].id.clone()),
                updated,
            }))
        })
        .await
    }

    async fn stack_resources(&self, id: &str) -> CallResult<Vec<StackResource>> {
        self.call("ListStackResources", id, |state| {
            let stack = self.find_stack(state, id)?;
            let rows = self.stale(state, &stack.past_rows, "rows").unwrap_or_else(|| stack.rows.clone());
            Ok(rows.values().cloned().collect())
        })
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

fn listed(key: &str, object: &Object) -> Listed {
    Listed {
        key: key.to_owned(),
        size: object.text.len() as u64,
        etag: Some(object.etag),
        modified: Some(object.write as i64),
        archived_in: None,
    }
}

#[async_trait]
impl Bucket for Aws {
    async fn list(&self, prefix: &str, after: Option<&str>, most: Option<u16>) -> CallResult<Page> {
        self.call("List", prefix, |state| {
            let rest = state.objects.iter().filter(|(key, _)| key.starts_with(prefix) && Some(key.as_str()) > after);
            let mut rest = rest.map(|(key, object)| listed(key, object));
            let objects: Vec<_> = rest.by_ref().take(state.page_size.min(most.map_or(1_000, usize::from))).collect();
            Ok(Page { objects, truncated: rest.next().is_some() })
        })
        .await
    }

    async fn head(&self, key: &str) -> CallResult<Option<Head>> {
        let head = |it: &Object| Head {
            size: it.text.len() as u64,
            etag: Some(it.etag),
            headers: it.headers.clone(),
            ..Head::default()
        };
        self.call("Head", key, |state| Ok(state.objects.get(key).map(head))).await
    }

    async fn put(&self, key: &str, body: Bytes, _: Checksum, headers: &Headers) -> CallResult<Written> {
        let (own_key, headers) = (key.to_owned(), headers.clone());
        let put = move |this: &Self, state: &mut State| {
            if this.denies(&own_key) {
                state.requests[this.request].write_was_denied = true;
                return Err(Fault::Denied);
            }
            let text = String::from_utf8_lossy(&body).into_owned();
            state.note_with(|| format!("  #{} puts {own_key} ({text})", this.request));
            safety::check_write(state, this.request, &own_key);
            state.write(&own_key, text, headers, Actor::Request(this.request));
            Ok(Written::default())
        };
        self.change("Put", key, put).await
    }

    async fn delete_unchanged(&self, objects: &[Listed]) -> CallResult<Vec<(String, CallError)>> {
        let objects = objects.to_vec();
        let delete = move |this: &Self, state: &mut State| {
            let mut failures = Vec::new();
            for Listed { key, etag, .. } in objects {
                match state.objects.get(&key) {
                    _ if this.denies(&key) => failures.push((key, error("Delete", Fault::Denied))),
                    Some(object) if Some(object.etag) != etag => failures.push((key, error("Delete", Fault::Changed))),
                    Some(_) => {
                        state.note_with(|| format!("  #{} deletes {key}", this.request));
                        safety::check_delete(state, this.request, &key);
                        state.remove(&key, this.request);
                    }
                    None => {}
                }
            }
            Ok(failures)
        };
        self.change("Delete", "", delete).await
    }

    async fn tags(&self) -> CallResult<Tags> {
        self.call("GetTags", "", |state| {
            if state.tag_api == TagApi::Denied {
                return Err(Fault::Denied);
            }
            let tags =
                self.stale(state, &state.past_tags, "tags").map_or_else(|| state.tags.clone(), |tags| (*tags).clone());
            state.note_tags_shown(self.request, &tags);
            lock(&self.process.tags_read).clone_from(&tags);
            Ok(tags)
        })
        .await
    }

    async fn replace_tags(&self, tags: &Tags) -> CallResult<()> {
        // With per-key tags on offer, this is a bucket under ABAC.
        let replace = |state: &mut State| {
            if state.tag_api == TagApi::WholeSet { self.set_tags(state, tags.clone()) } else { Err(Fault::Denied) }
        };
        self.call("PutTags", "", replace).await
    }

    async fn change_tag(&self, _: &str, key: &str, value: Option<&str>) -> CallResult<()> {
        self.call("TagResource", key, |state| {
            let mut tags = state.tags.clone();
            match value {
                Some(value) => tags.insert(key.to_owned(), value.to_owned()),
                None => tags.remove(key),
            };
            if state.tag_api == TagApi::PerKey { self.set_tags(state, tags) } else { Err(Fault::Denied) }
        })
        .await
    }

    async fn object_tags(&self, key: &str) -> CallResult<Tags> {
        self.call("GetObjectTags", key, |state| state.objects.get(key).map(|_| Tags::new()).ok_or(Fault::Missing)).await
    }

    async fn open_uploads(&self, prefix: &str, _: u64) -> CallResult<Vec<(String, String)>> {
        self.call("ListUploads", prefix, |_| Ok(Vec::new())).await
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
}
