//! Removes what a release no longer names.

use std::sync::{Arc, Mutex};

use super::Step;
use super::tenure::Tenure;
use crate::cloud::{Bucket, Listed};
use crate::context::{Context, Notice, Observer, Phase, lock};
use crate::error::Result;
use crate::ownership::{Owners, Pruning, Spared, Witness, may_prune};
use crate::plan::{HeaderProof, Plan, Previous};
use crate::request::Prune;
use crate::survey::{Area, Stale, next_stale, present};
use crate::transfer::{Options, Outcome, Transfer, Work};

pub struct Pruner<'a> {
    pub tenure: &'a Tenure<'a>,
    pub bucket: &'a Arc<dyn Bucket>,
    pub plan: &'a Plan,
    pub previous: Previous,
}

impl Pruner<'_> {
    /// Returns the last reading of the witnesses, if nothing was deleted after it.
    pub async fn prune(&self, mut stale: Stale) -> Result<Option<Witness>> {
        let (run, deployment) = (self.tenure.run, self.tenure.deployment);
        if deployment.prune == Prune::Off {
            return Ok(None);
        }
        let remover = run.remover(self.bucket.as_ref(), deployment.continue_on_error);
        run.cx.tell(Notice::Phase(Phase::Deleting));
        let last = loop {
            // Each round lists first and reads the markers afterwards: whoever wrote a listed key has claimed by now.
            let witness = self.tenure.witness().await?;
            let owners = Owners::of(&witness, &self.tenure.me);
            if let Pruning::Previous { check_bytes, because } = may_prune(deployment, &witness, &owners) {
                break self.prune_previous(check_bytes, because).await?.then_some(witness);
            }
            let sparing = self.tenure.sparing(&owners);
            let spare = |key: &str| sparing.spares(key).or_else(|| self.kept_as_previous(key));
            let idle = stale.keys.iter().all(|key| spare(key).is_some());
            if !idle {
                self.before_deleting(&witness).await?;
            }
            remover.remove(stale.keys, spare).await?;
            let Some(after) = stale.more_after else { break idle.then_some(witness) };
            run.set_step(Step::Delete(after.clone()));
            run.cx.deadline.check()?;
            let foreign = |key: &str| sparing.spares(key).is_some();
            let is_stale =
                |object: &Listed| !object.is_folder() && self.plan.entries.find(self.name(&object.key)).is_err();
            stale = next_stale(self.bucket.as_ref(), self.area(&foreign), after, is_stale).await?;
        };
        remover.conclude()?;
        Ok(last)
    }

    /// Returns whether there was nothing to look at.
    async fn prune_previous(&self, check_bytes: bool, because: Option<String>) -> Result<bool> {
        let (run, deployment) = (self.tenure.run, self.tenure.deployment);
        if let Some(because) = because {
            run.cx.warn(format!("Only files of the previous release are pruned, because {because}"));
        }
        if deployment.rules.any_keeps_previous() {
            run.cx.warn(
                "KeepPrevious spares files that no later release will remove: that takes a sole owner's Prune: true",
            );
        }
        let dropped = match &self.previous {
            Previous::Dropped(dropped) if !dropped.entries.is_empty() => dropped,
            Previous::Unknown(reason) => {
                run.cx.warn(format!("Nothing is pruned, because the previous release cannot be read: {reason}"));
                return Ok(true);
            }
            _ => return Ok(true),
        };
        let (remote, keys) = present(self.bucket.as_ref(), self.area(&|_| false), dropped, run.cx.memory).await?;
        let intact = match check_bytes {
            true => Some(
                self.intact(Work { proofs: vec![HeaderProof::Vouched; remote.len()], plan: dropped.clone(), remote })
                    .await?,
            ),
            false => None,
        };

        let witness = self.tenure.witness().await?;
        let owners = Owners::of(&witness, &self.tenure.me);
        if !check_bytes
            && matches!(may_prune(deployment, &witness, &owners), Pruning::Previous { check_bytes: true, .. })
        {
            return Box::pin(self.prune_previous(true, None)).await;
        }
        let sparing = self.tenure.sparing(&owners);
        let rewritten = |key: &str| {
            intact.as_ref().is_some_and(|intact| intact.binary_search_by(|own| own.as_str().cmp(key)).is_err())
        };
        let spare = |key: &str| {
            sparing.spares(key).or_else(|| self.kept_as_previous(key)).or(rewritten(key).then_some(Spared::Rewritten))
        };
        if keys.iter().any(|key| spare(key).is_none()) {
            self.before_deleting(&witness).await?;
        }
        run.remover(self.bucket.as_ref(), deployment.continue_on_error).remove(keys, spare).await?;
        Ok(false)
    }

    /// The sorted keys that are proven to hold the bytes that `work` plans for them.
    async fn intact(&self, work: Work) -> Result<Vec<String>> {
        #[derive(Default)]
        struct Findings(Mutex<(Vec<String>, Option<crate::error::Error>)>);

        impl Observer for Findings {
            fn notice(&self, notice: Notice<'_>) {
                match notice {
                    Notice::File { key, outcome: Outcome::Unchanged, .. } => lock(&self.0).0.push(key.to_owned()),
                    Notice::File { outcome: Outcome::Failed(error), .. } if error.is_transient() => {
                        lock(&self.0).1 = Some(error.clone());
                    }
                    _ => {}
                }
            }
        }

        let findings = Arc::new(Findings::default());
        let cx = Context { observer: findings.clone(), ..self.tenure.run.cx.clone() };
        let options = Options { dry_run: true, continue_on_error: true, rewrite_always: false };
        let compared =
            Transfer::new(cx, self.bucket.clone(), work, options, Arc::default()).run(|| async { Ok(()) }).await;
        let (mut intact, transient) = std::mem::take(&mut *lock(&findings.0));
        if let Some(error) = transient.or(compared.err().filter(|error| error.is_transient())) {
            return Err(error);
        }
        intact.sort_unstable();
        Ok(intact)
    }

    async fn before_deleting(&self, witness: &Witness) -> Result<()> {
        self.tenure.still_wanted(witness)?;
        self.tenure.check_claim(witness).await
    }

    fn kept_as_previous(&self, key: &str) -> Option<Spared> {
        let name = self.name(key);
        let was_previous = match &self.previous {
            Previous::None => false,
            Previous::Unknown(_) => true,
            Previous::Dropped(dropped) => dropped.entries.find(name).is_ok(),
        };
        (was_previous && self.tenure.deployment.rules.keeps_previous(name)).then_some(Spared::KeepPrevious)
    }

    fn name<'k>(&self, key: &'k str) -> &'k str {
        self.area(&|_| false).name(key)
    }

    fn area<'b>(&'b self, foreign: &'b (dyn Fn(&str) -> bool + Sync)) -> Area<'b> {
        let deployment = self.tenure.deployment;
        Area { destination: &deployment.destination, filter: &deployment.filter, foreign }
    }
}
