//! An Update that a person runs in the name of a deployed resource, while its stack is idle. It takes the same steps
//! as one that CloudFormation sends, and gives way to any that does.

use std::sync::Arc;

use serde_json::Value;

use crate::cloud::{CDK_TYPE, Invalidation, PLAIN_TYPE, StackResource, WAIT_TYPE};
use crate::ledger::{Direction, Kind, Reading, Record, Resource, RolledBack};
use crate::owners::{Identity, OwnStack, PhysicalId};
use crate::properties::{Deployment, Location, SourceSpec, Strictness};
use crate::publish::{
    Before, Cursor, Errand, History, Job, Note, Place, Purpose, Turn, Whereabouts, by_hand, read_plan,
};
use crate::release::Plan;
use crate::resource::{adapt, etag_of, name_of, names_of};
use crate::run::{Context, Error, Notice, Observer, Result, Warnings};
use crate::sync::Comparison;

/// A deployment in a stack.
pub struct AsOwner {
    resource: Resource,
    /// A resource that is yet to be created has none.
    id: Option<PhysicalId>,
    is_cdk_type: bool,
    /// The properties of the present release, and the time of the resource's last change.
    present: Value,
    changed: Option<u64>,
    history: History,
    /// What the history is to say of a rollback.
    record: Record,
}

impl AsOwner {
    /// Whether `resource` deploys files, by this handler or by the CDK's.
    pub fn is_deployment(resource: &StackResource) -> bool {
        let kind = resource.resource_type.as_str();
        let is_issued = matches!(resource.id(), Some(PhysicalId::Own(_) | PhysicalId::Cdk(_)));
        !resource.is_deleted() && kind != WAIT_TYPE && (is_issued || [CDK_TYPE, PLAIN_TYPE].contains(&kind))
    }

    /// `properties` are those of the resource's present release.
    pub fn new(stack_id: &str, resource: &StackResource, properties: Value) -> Self {
        Self {
            resource: Resource { stack: stack_id.to_owned(), logical_id: resource.logical_id.clone() },
            id: Some(PhysicalId::parse(resource.physical_id.as_deref().unwrap_or_default())),
            is_cdk_type: resource.resource_type == CDK_TYPE,
            present: properties,
            changed: resource.updated.map(i64::unsigned_abs),
            history: History::default(),
            record: Record::default(),
        }
    }

    /// Reads the history of a resource that has had these logical ids, from the first to the present one.
    pub async fn history(
        cx: &Context,
        stack_id: &str,
        logical_ids: &[String],
        present: &Deployment,
    ) -> Result<History> {
        let key = |id: &String| Resource { stack: stack_id.to_owned(), logical_id: id.clone() }.key();
        History::read(cx, &present.access, present.state_location.clone(), logical_ids.iter().map(key).collect()).await
    }

    /// The release has been chosen by `history`. It is called `name`, and the stack's events show `releases`.
    pub fn choosing(self, history: &History, name: &str, releases: usize) -> Self {
        let record = Record { to: name.to_owned(), follows: Some(releases), ..Record::default() };
        Self { history: history.clone(), record, ..self }
    }

    /// The resource that takes this one's place under another logical id. It can only be previewed.
    pub fn renamed(mut self, logical_id: &str) -> Self {
        (self.resource.logical_id, self.id, self.is_cdk_type) = (logical_id.to_owned(), None, false);
        self
    }

    /// Whether the CDK's handler made the resource. It may have been switched to this one since.
    pub fn has_cdk_id(&self) -> bool {
        matches!(self.id, Some(PhysicalId::Cdk(_)))
    }

    /// Makes the destination match `release`, or in a dry run tells the observer what that would take. A preview is
    /// always a dry run. Returns the invalidations that it has made.
    pub async fn run(
        &self,
        cx: &Context,
        release: &Deployment,
        purpose: Purpose,
        dry_run: bool,
    ) -> Result<Vec<Invalidation>> {
        let dry_run = dry_run || purpose == Purpose::Preview;
        let present = Deployment::parse(&self.present, Strictness::Lenient)?;
        let release = adapt(release.clone(), &present, purpose, dry_run)?;
        let (cx, warnings) = Warnings::collect(cx, Vec::new());
        let (at, cursor) = (Whereabouts::of(&release), Cursor::default());
        let stack = OwnStack::read(cx.cloud.as_ref(), &self.resource.stack);
        let (plan, place, stack) = tokio::try_join!(read_plan(&cx, &release), Place::look(&cx, &at), stack)?;
        let is_update = self.id.is_some();
        let is_in_place = is_update && release.destination == present.destination;
        let me = self.identity(&release, &place, is_in_place);
        let mut note = None;
        if purpose == Purpose::Rollback && !dry_run {
            let Record { to, follows, .. } = self.record.clone();
            let record = Record { to, follows, ..Record::of(Kind::Rollback, &release, &plan) };
            let rolled_back = withdrawal(&cx, &release, &present).await;
            note = Some(Note { resource: Some(self.resource.clone()), record, rolled_back });
        }
        let turn = match dry_run {
            true => Turn::only_looking(&cx, place, me),
            false => {
                let command = if purpose == Purpose::Check { "check --repair" } else { "rollback" };
                let errand = Errand { gives_way: true, ..Errand::of_command(command, &release) };
                Turn::take(&cx, place, me, errand, |reading| self.refuse_if_overtaken(reading), |_| {}).await?
            }
        };
        let before =
            if is_in_place { Before::Release(&present) } else { Before::Nothing(is_update.then_some(&present)) };
        let direction = if purpose == Purpose::Rollback { Direction::Rollback } else { Direction::Forward };
        let comparison = match (purpose, self.has_cdk_id()) {
            (Purpose::Check, true) => Comparison::AfterCdk,
            (Purpose::Check, false) => Comparison::NoContradiction,
            _ => Comparison::Proof,
        };
        let job = Job::new((&cx, &warnings), &release, &stack, &cursor);
        let job = Job { before, direction, purpose, dry_run, comparison, ..job };
        let result = Box::pin(by_hand(job, &turn, plan.into(), note, async |release| release.review().await)).await;
        if let (Err(Error::LeaseLost), Some(ledger)) = (&result, turn.ledger()) {
            // The process may have stood still while an update took over.
            self.refuse_if_overtaken(&ledger.read().await?)?;
        }
        result
    }

    /// A resource that the ledger does not know gets no entry from here, since its function would not keep that up to date.
    fn identity(&self, release: &Deployment, place: &Place, is_in_place: bool) -> Identity {
        let id = self.id.clone().unwrap_or(PhysicalId::parse(""));
        let me = Identity::of_resource(self.resource.clone(), &id, release.destination.clone());
        let me = me.with_declared(self.is_cdk_type, release.owner_tag.as_deref(), &place.tags, &place.index);
        if is_in_place && place.index.owners.contains_key(&me.hash) {
            return me;
        }
        // What it writes is that resource's, so it shares no entry with a plain deploy to the same prefix.
        Identity { hash: format!("cli-{}", me.hash), resource: None, stands_for: Some(me.hash), ..me }
    }

    /// The stack has the last word, also where its request has come and gone since the stack was read.
    fn refuse_if_overtaken(&self, reading: &Reading) -> Result<()> {
        let requests = reading.index.requests.get(&self.resource.key());
        match requests.filter(|it| it.newest.is_some() && self.changed.is_some_and(|seen| it.newest_sent > seen)) {
            Some(_) => Err(Error::GaveWay("an update of the stack".to_owned())),
            None => self.history.refuse_if_outdated(&reading.index),
        }
    }
}

struct Unobserved;

impl Observer for Unobserved {
    fn notice(&self, _: Notice<'_>) {}
}

/// What is to be known of a rollback to `release` while the template names `present`. Of the sources that it takes away,
/// the largest is taken for the build, and the others for its configuration.
async fn withdrawal(cx: &Context, release: &Deployment, present: &Deployment) -> Option<RolledBack> {
    if release.recipe == present.recipe {
        return None;
    }
    let is_kept = |spec: &SourceSpec| release.sources.iter().any(|own| name_of(own) == name_of(spec));
    let taken: Vec<_> = present.sources.iter().enumerate().filter(|(_, spec)| !is_kept(spec)).collect();
    let plan = match taken[..] {
        [] => None,
        [(_, only)] if !may_be_overwritten(only) => None,
        _ => Plan::read(&Context { observer: Arc::new(Unobserved), ..cx.clone() }, present).await.ok(),
    };
    let source = |at: usize| plan.as_ref().and_then(|plan| plan.sources.get(at));
    let build = taken.iter().rev().max_by_key(|(at, spec)| (spec.folder().is_some(), source(*at).map(|it| it.size())));
    let withdrawn =
        build.map(|&(at, spec)| (name_of(spec), source(at).filter(|_| may_be_overwritten(spec)).map(etag_of)));
    Some(RolledBack { template: names_of(present), withdrawn, undone_by: None })
}

fn may_be_overwritten(spec: &SourceSpec) -> bool {
    matches!(&spec.location, Location::Object(object) if object.may_be_overwritten())
}
