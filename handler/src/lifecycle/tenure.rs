//! A Create's or an Update's hold on its destination: its id, its claim, and whether it may move in at all.

use super::given_id;
use super::run::Run;
use crate::cloud::{Bucket, Page};
use crate::error::{Error, Result};
use crate::event::RequestType;
use crate::filter::Filter;
use crate::ownership::{Claim, Claimant, Identity, OwnId, Owners, PhysicalId, Sparing, Staked, Standing, Witness};
use crate::prefix::Destination;
use crate::request::{Deployment, OnExisting, bucket_of, destination_of};
use crate::survey::{Area, is_empty, next_stale};

pub struct Tenure<'a> {
    pub run: &'a Run<'a>,
    pub deployment: &'a Deployment,
    pub bucket: &'a dyn Bucket,
    pub me: Identity,
    pub id: PhysicalId,
    /// Whether this request makes the id: a Create, or an Update to a new destination.
    pub is_new: bool,
    /// Where an Update's old properties point, if that is elsewhere.
    pub left: Option<Destination>,
}

impl<'a> Tenure<'a> {
    pub async fn new(run: &'a Run<'a>, deployment: &'a Deployment, bucket: &'a dyn Bucket) -> Self {
        let (event, destination) = (run.event, &deployment.destination);
        let left = destination_of(&event.old_resource_properties).filter(|old| old != destination);
        let given = given_id(event).map(PhysicalId::parse);
        let is_new = match &given {
            None => true,
            Some(_) if event.is_direct() => false,
            Some(PhysicalId::Own(id)) => !id.is_at(destination),
            // Such an id does not tell its destination. In a rollback it is back where it was, since the move failed.
            Some(_) if left.is_some() => {
                let _ = run.ask_if_wanted().await;
                run.with_cursor(|cursor| cursor.began_in_rollback != Some(true)) || has_moved(run, destination).await
            }
            Some(_) => false,
        };
        let id = given.filter(|_| !is_new).unwrap_or_else(|| PhysicalId::Own(OwnId::new(event, destination)));
        let me = Identity::new(event, &id, destination.clone(), deployment.owner_tag.clone());
        Self { run, deployment, bucket, me, id, is_new, left }
    }

    pub async fn witness(&self) -> Result<Witness> {
        Witness::read(self.run.cx.cloud.as_ref(), self.bucket, &self.me).await
    }

    pub fn sparing<'b>(&'b self, owners: &'b Owners) -> Sparing<'b> {
        let leaving = self.left.as_ref().filter(|left| left.bucket == self.deployment.destination.bucket);
        Sparing {
            prefix: &self.deployment.destination.prefix,
            owners: &owners.others,
            leaving: leaving.map(|left| &left.prefix),
        }
    }

    /// Fails if CloudFormation no longer waits for the request, as when it already lists the id that this would make.
    pub fn still_wanted(&self, witness: &Witness) -> Result<()> {
        self.run.still_wanted(witness)?;
        let holder = witness.stack.as_ref().and_then(|stack| stack.holder(&self.me.hash)).filter(|_| self.is_new);
        match holder {
            Some(holder) if holder.status.ends_with("_COMPLETE") => {
                Err(Error::Cancelled(format!("past this request (the resource is {})", holder.status)))
            }
            _ => Ok(()),
        }
    }

    /// Settles what a new id records, and refuses a destination that `OnExisting: Fail` must not move into.
    pub async fn move_in(&mut self, witness: &Witness, first_page: &Page) -> Result<()> {
        let (PhysicalId::Own(id), true) = (&self.id, self.is_new) else { return Ok(()) };
        let owners = Owners::of(witness, &self.me);
        // An earlier invocation, or an earlier copy of this event, saw the destination before anything was written.
        let continued = self.run.with_cursor(|cursor| cursor.id.as_deref().map(PhysicalId::parse));
        let listed = witness.stack.as_ref().and_then(|stack| stack.holder(&self.me.hash)?.id());
        let by_id = continued.or(listed).and_then(|earlier| earlier.own().map(|id| id.found_empty));
        let earlier = by_id.or(owners.own_claim.as_ref().and_then(|own| Some(own.claim.as_ref()?.found_empty)));
        let found_empty = earlier.unwrap_or_else(|| is_empty(first_page));
        if earlier.is_none() && !found_empty && self.deployment.on_existing == Some(OnExisting::Fail) {
            self.refuse_strays(&owners).await?;
        }
        self.id = PhysicalId::Own(OwnId { found_empty, claimed: owners.own_claim.is_some(), ..id.clone() });
        Ok(())
    }

    async fn refuse_strays(&self, owners: &Owners) -> Result<()> {
        let destination = &self.deployment.destination;
        if owners.others.iter().any(|owner| owner.scope.is(&destination.prefix) && owner.standing != Standing::Untold) {
            return Ok(());
        }
        let sparing = self.sparing(owners);
        let is_foreign = |key: &str| sparing.spares(key).is_some();
        let area = Area { destination, filter: &Filter::default(), foreign: &is_foreign };
        let mut after = Some(String::new());
        while let Some(from) = after {
            let strays =
                next_stale(self.bucket, area, from, |object| !object.is_folder() && !is_foreign(&object.key)).await?;
            if !strays.keys.is_empty() {
                let examples: Vec<_> = strays.keys.iter().take(3).map(|key| format!("{key:?}")).collect();
                return Err(Error::Occupied { destination: destination.to_string(), examples: examples.join(", ") });
            }
            after = strays.more_after;
        }
        Ok(())
    }

    /// Makes sure of a marker before the first write, and fixes the id. A request that is not wanted claims nothing.
    pub async fn hold(&self, witness: &Witness) -> Result<()> {
        let owners = Owners::of(witness, &self.me);
        let mut claimed = owners.own_claim.is_some();
        if self.still_wanted(witness).is_ok() && !self.me.direct {
            if let (Some(tag), None, Ok(_)) = (&self.me.owner_tag, &owners.own_declared, &witness.tags) {
                self.run
                    .cx
                    .warn(format!("OwnerTag {tag:?} is not among the bucket's tags, so the prefix is claimed instead"));
            }
            let departing_cdk = self.departing_cdk(witness);
            let staked = self.stake(witness, &owners, departing_cdk.is_some()).await?;
            claimed |= matches!(staked, Some(Staked::Claimed(_)));
            let cause = match staked {
                Some(Staked::Refused(cause)) => {
                    self.run.cx.warn(format!("No ownership marker could be written: {cause}"));
                    Some(cause)
                }
                Some(Staked::Claimed(key)) if !key.stops_cdk_handler() => {
                    Some("the prefix does not fit in a tag".to_owned())
                }
                _ => None,
            };
            if let (Some(resource), Some(cause)) = (departing_cdk, cause)
                && self.deployment.on_existing != Some(OnExisting::Adopt)
            {
                return Err(Error::Unprotected {
                    destination: self.deployment.destination.to_string(),
                    resource,
                    cause,
                });
            }
        }
        self.run.set_id(&match &self.id {
            PhysicalId::Own(id) if self.is_new => PhysicalId::Own(OwnId { claimed, ..id.clone() }),
            id => id.clone(),
        });
        Ok(())
    }

    /// Writes the claim again if another writer of the bucket's tags has lost it.
    pub async fn check_claim(&self, witness: &Witness) -> Result<()> {
        if !self.me.direct {
            self.stake(witness, &Owners::of(witness, &self.me), self.departing_cdk(witness).is_some()).await?;
        }
        Ok(())
    }

    /// `None` if a declared marker does the job.
    async fn stake(&self, witness: &Witness, owners: &Owners, for_cdk: bool) -> Result<Option<Staked>> {
        let declared = owners.own_declared.as_ref().is_some_and(|own| !for_cdk || own.key.stops_cdk_handler());
        if declared && owners.own_claim.is_none() {
            return Ok(None);
        }
        let claim = Claim {
            retain: self.deployment.retain,
            found_empty: self.found_empty(),
            sweeps: self.deployment.sweeps_prefix(),
            leaving: false,
            moved: false,
            resource: Claim::resource_digest(&self.me.logical_id),
            stack: self.me.stack.clone(),
        };
        // `witness` may be as old as a slow source, and nothing would undo this on an id that outlives the request.
        if !self.is_new
            && witness.tags.is_ok()
            && owners.own_claim.as_ref().is_none_or(|own| own.claim.as_ref() != Some(&claim))
        {
            self.run.ask_if_wanted().await?;
        }
        self.run.with_cursor(|cursor| cursor.added_claim |= owners.own_claim.is_none());
        Ok(Some(self.claimant().stake(witness, &claim, self.me.cdk_type || for_cdk).await?))
    }

    /// A resource of the CDK's handler whose Delete would empty the prefix that this Create takes over.
    fn departing_cdk(&self, witness: &Witness) -> Option<String> {
        let mut resources = witness.stack.as_ref()?.resources.iter().flatten();
        let resource =
            resources.find(|resource| matches!(resource.id(), Some(PhysicalId::Cdk(_))) && !resource.is_deleted())?;
        (self.me.request == RequestType::Create && !self.found_empty()).then(|| resource.logical_id.clone())
    }

    /// Whether this request added a claim for an id that CloudFormation does not list, and so will never delete.
    pub fn made_orphan(&self, witness: &Witness) -> bool {
        let holder = witness.stack.as_ref().and_then(|stack| stack.holder(&self.me.hash));
        self.added_claim() && holder.is_none_or(|holder| holder.is_deleted())
    }

    /// Withdraws such a claim after `error`. A failed Create is followed by a Delete with its id, but a cancelled one and a
    /// failed move are not.
    pub async fn abandon(&self, error: &Error) -> Result<()> {
        let is_final = self.me.request == RequestType::Update || matches!(error, Error::Cancelled(_));
        if self.added_claim() && (is_final || self.run.ask_if_wanted().await.is_err()) {
            let witness = self.witness().await?;
            let own = Owners::of(&witness, &self.me).own_claim.filter(|_| self.made_orphan(&witness));
            self.claimant().remove(own.map(|own| own.tag).into_iter().collect()).await?;
        }
        Ok(())
    }

    fn added_claim(&self) -> bool {
        self.is_new && self.run.with_cursor(|cursor| cursor.added_claim)
    }

    /// Brings the claims at the destination that an Update has left up to date.
    pub async fn leave(&self) -> Result<()> {
        let (event, cloud) = (self.run.event, self.run.cx.cloud.as_ref());
        let (Some(left), Some(access), Some(id)) =
            (&self.left, bucket_of(&event.old_resource_properties), given_id(event))
        else {
            return Ok(());
        };
        let (bucket, me) = (cloud.bucket(&access), Identity::new(event, &PhysicalId::parse(id), left.clone(), None));
        let (claimant, witness) =
            (Claimant { bucket: bucket.as_ref(), me: &me }, Witness::read(cloud, bucket.as_ref(), &me).await?);
        let refusal = match Owners::of(&witness, &me).own_claim {
            // The cleanup Delete carries the old properties, so only the claim can tell it that the files are now to
            // stay. A claim that retains by those is never weakened: after a rollback they hold again.
            Some(own) if self.is_new => {
                let retain = self.deployment.retain;
                let follow = |claim: &mut Claim| {
                    if claim.moved || !claim.retain {
                        (claim.retain, claim.moved) = (retain, retain);
                    }
                };
                claimant.amend(&own, follow).await?
            }
            // This undoes a move that may have died before it could withdraw its claim.
            _ if !self.is_new && witness.stack.as_ref().is_some_and(|stack| stack.rolls_back()) => {
                let markers = witness.markers().into_iter().filter(|marker| marker.key.scope.is(&left.prefix));
                let orphans = markers.filter(|marker| marker.claim.as_ref().is_some_and(|claim| me.made(claim)));
                claimant.remove(orphans.map(|marker| marker.tag).collect()).await?
            }
            _ => None,
        };
        refusal
            .into_iter()
            .for_each(|refusal| self.run.cx.warn(format!("The claim at {left} was not updated: {refusal}")));
        Ok(())
    }

    fn found_empty(&self) -> bool {
        self.id.own().is_some_and(|id| id.found_empty)
    }

    fn claimant(&self) -> Claimant<'_> {
        Claimant { bucket: self.bucket, me: &self.me }
    }
}

/// Whether the stack lists the id that this very request makes at `destination`. Then this is a late copy of a move, and not
/// the Update that rolls one back.
async fn has_moved(run: &Run<'_>, destination: &Destination) -> bool {
    let hash = PhysicalId::Own(OwnId::new(run.event, destination)).hash();
    let resources = run.cx.cloud.stack_resources(&run.event.stack_id).await.unwrap_or_default();
    resources.iter().any(|resource| resource.has_hash(&hash))
}
