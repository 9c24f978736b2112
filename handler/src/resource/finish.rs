//! The last step of a Create or an Update: record the keys that other owners may name too, prune, and leave the claims
//! as the next request needs them.

use super::Step;
use super::prepare::Prepared;
use super::recording::record_shared_keys;
use crate::owners::{Reach, Witness};
use crate::release::Previous;
use crate::run::{Result, lock};
use crate::sync::Candidates;

/// `stale` is the start of the prune's listing.
pub async fn finish(prepared: &Prepared<'_>, stale: Candidates) -> Result<()> {
    let (tenure, run) = (prepared.tenure, prepared.tenure.run);
    let mut witness = tenure.witness_with_claim().await?;
    let (deleted_before, mut has_waited) = (lock(&run.ledger).deleted, false);
    if run.step() == Step::Transfer {
        has_waited = tenure.still_wanted(&witness).is_ok() && record_shared_keys(prepared, &witness).await?;
        run.set_step(Step::Delete(String::new()));
    }
    if run.with_cursor(|cursor| cursor.passes.may_prune) != Some(false) {
        prune(prepared, &mut witness, stale).await?;
    }
    if has_waited || lock(&run.ledger).deleted > deleted_before {
        witness = tenure.witness(run.timing.fresh()).await?;
    }
    match tenure.still_wanted(&witness) {
        Ok(()) => {
            tenure.check_claim(&witness).await?;
            tenure.leave().await
        }
        // A late copy of a request that succeeded has found nothing to do, and gives the same answer.
        Err(_) if !tenure.made_orphan(&witness) => Ok(()),
        Err(cancelled) => Err(cancelled),
    }
}

async fn prune(prepared: &Prepared<'_>, witness: &mut Witness, stale: Candidates) -> Result<()> {
    let (cx, deployment) = (prepared.tenure.run.cx, prepared.tenure.deployment);
    prepared.check_co_owners(witness).await;
    let judge = prepared.judge(witness, false);
    if judge.rules().reach == Reach::Nothing {
        return Ok(());
    }
    judge.prune(stale).await?;
    let Reach::Own { because } = &judge.rules().reach else { return Ok(()) };
    if let Some(because) = because {
        cx.warn(format!("Only files of the previous release are pruned, because {because}"));
    }
    if deployment.rules.any_keeps_previous() {
        cx.warn("KeepPrevious spares files that no later release will remove: that takes a sole owner's Prune: true");
    }
    if let Previous::Unknown(reason) = &prepared.previous {
        cx.warn(format!("Nothing is pruned, because the previous release cannot be read: {reason}"));
    }
    Ok(())
}
