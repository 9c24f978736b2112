//! Delete. What is kept out of doubt is a warning: only a transient error, or a refused delete at the resource's
//! present destination, fails.

use super::run::Run;
use super::{Step, given_id};
use crate::cloud::{Bucket, Fault};
use crate::context::{Notice, Phase, lock};
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::ownership::{Claimant, Deletion, Identity, Owners, PhysicalId, Sparing, Witness, may_delete, spared_owners};
use crate::plan::Plan;
use crate::prefix::Destination;
use crate::request::{Deployment, Reading, bucket_of, destination_of};
use crate::response::Attributes;
use crate::survey::{Area, Stale, next_stale, present};

pub async fn delete(run: &Run<'_>) -> Result<Attributes> {
    let properties = &run.event.resource_properties;
    let deployment = Deployment::parse(properties, Reading::Lenient);
    if let Err(error) = &deployment {
        run.cx.warn(format!("The files are kept, because the properties cannot be understood. {error}"));
    }
    let deployment = deployment.ok();
    if let Some(access) = bucket_of(properties).filter(|_| run.step() != Step::Invalidate) {
        let bucket = run.cx.cloud.bucket(&access);
        let id = PhysicalId::parse(given_id(run.event).unwrap_or_default());
        let destination =
            destination_of(properties).unwrap_or(Destination { bucket: access.name, prefix: Default::default() });
        let me = Identity::new(run.event, &id, destination, None);
        Departure { run, bucket: bucket.as_ref(), id, me }.depart(deployment.as_ref()).await?;
        run.set_step(Step::Invalidate);
    }
    match deployment {
        Some(deployment) => run.finish_deletion(&deployment).await,
        None => Ok(Attributes::new()),
    }
}

struct Departure<'a> {
    run: &'a Run<'a>,
    bucket: &'a dyn Bucket,
    id: PhysicalId,
    me: Identity,
}

impl Departure<'_> {
    async fn depart(&self, deployment: Option<&Deployment>) -> Result<()> {
        let cx = self.run.cx;
        let mut witness = self.witness().await?;
        if witness.tags.as_ref().is_err_and(|error| error.fault() == Fault::NoBucket) {
            return Ok(());
        }
        let mut retains = true;
        if let Some(deployment) = deployment {
            let mut verdict = self.verdict(deployment, &witness);
            if let (Deletion::Contested(_), Some(own)) = (&verdict, Owners::of(&witness, &self.me).own_claim) {
                // Two that leave at once must not each leave the files to the other: say so first, then look again.
                self.claimant().amend(&own, |claim| (claim.leaving, claim.retain) = (true, false)).await?;
                witness = self.witness().await?;
                verdict = self.verdict(deployment, &witness);
            }
            retains = verdict == Deletion::Retained;
            match verdict {
                Deletion::Retained => {}
                Deletion::Kept(reason) | Deletion::Contested(reason) => self.keep(&reason),
                scope => match self.remove(deployment, scope, &witness).await {
                    Err(Error::Call(error)) if error.fault() == Fault::NoBucket => return Ok(()),
                    Err(error) if !error.is_transient() && self.is_replaced(&witness) => self.keep(&error.to_string()),
                    result => result?,
                },
            }
        }
        // A late copy of a Delete must not take the claim of a resource that lives on.
        let holder = witness.stack.as_ref().and_then(|stack| stack.holder(&self.me.hash));
        if self.run.still_wanted(&witness).is_err() && holder.is_some_and(|holder| !holder.status.starts_with("DELETE"))
        {
            return Ok(());
        }
        if let Some(refusal) = self.claimant().release(&witness, retains).await? {
            cx.warn(format!("The claim on {} could not be removed: {refusal}", self.me.destination));
        }
        Ok(())
    }

    async fn remove(&self, deployment: &Deployment, scope: Deletion, first: &Witness) -> Result<()> {
        let (run, destination) = (self.run, &deployment.destination);
        run.cx.tell(Notice::Phase(Phase::Deleting));
        let remover = run.remover(self.bucket, deployment.continue_on_error);
        let no_filter = Filter::default();
        let filter = if scope == Deletion::Everything { &no_filter } else { &deployment.filter };
        let mut owners = spared_owners(&scope, first, &self.me);
        let mut after = Some(if let Step::Delete(after) = run.step() { after } else { String::new() });
        while let Some(from) = after {
            run.cx.deadline.check()?;
            let sparing = Sparing { prefix: &destination.prefix, owners: &owners, leaving: None };
            let area = Area { destination, filter, foreign: &|key| sparing.spares(key).is_some() };
            let doomed = match scope {
                Deletion::Named => Stale { keys: self.named(deployment, area).await?, more_after: None },
                _ => next_stale(self.bucket, area, from, |_| true).await?,
            };
            if !doomed.keys.is_empty() {
                // Whoever wrote a listed key has claimed by now.
                let witness = self.witness().await?;
                match self.verdict(deployment, &witness) {
                    Deletion::Retained => break,
                    Deletion::Kept(reason) | Deletion::Contested(reason) => {
                        self.keep(&reason);
                        break;
                    }
                    _ => owners = spared_owners(&scope, &witness, &self.me),
                }
                let sparing = Sparing { prefix: &destination.prefix, owners: &owners, leaving: None };
                remover.remove(doomed.keys, |key| sparing.spares(key)).await?;
            }
            after = doomed.more_after.inspect(|after| run.set_step(Step::Delete(after.clone())));
        }
        remover.conclude()
    }

    /// The keys that the sources name and the bucket holds.
    async fn named(&self, deployment: &Deployment, area: Area<'_>) -> Result<Vec<String>> {
        match Plan::read(self.run.cx, deployment).await {
            Ok(plan) => Ok(present(self.bucket, area, &plan, self.run.cx.memory).await?.1),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => {
                self.keep(&format!("the sources that name them cannot be read: {error}"));
                Ok(Vec::new())
            }
        }
    }

    fn verdict(&self, deployment: &Deployment, witness: &Witness) -> Deletion {
        match (
            may_delete(deployment, &self.id, &self.me, witness, &Owners::of(witness, &self.me)),
            self.run.still_wanted(witness),
        ) {
            (verdict @ Deletion::Retained, _) | (verdict, Ok(())) => verdict,
            (_, Err(_)) => Deletion::Kept("the stack no longer waits for this Delete".to_owned()),
        }
    }

    /// Whether the resource lives on at another destination, to which its rights have moved.
    fn is_replaced(&self, witness: &Witness) -> bool {
        let mut resources = witness.stack.iter().flat_map(|stack| stack.resources.iter().flatten());
        let listed = resources.find(|resource| resource.logical_id == self.me.logical_id);
        listed.is_some_and(|resource| resource.id().is_some_and(|id| id.hash() != self.me.hash))
    }

    fn keep(&self, reason: &str) {
        let rest = if lock(&self.run.ledger).deleted > 0 { "remaining " } else { "" };
        self.run.cx.warn(format!("The {rest}files at {} are kept: {reason}", self.me.destination));
    }

    async fn witness(&self) -> Result<Witness> {
        Witness::read(self.run.cx.cloud.as_ref(), self.bucket, &self.me).await
    }

    fn claimant(&self) -> Claimant<'_> {
        Claimant { bucket: self.bucket, me: &self.me }
    }
}
