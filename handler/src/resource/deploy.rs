//! Create and Update, in three steps.
//!
//! [`prepare`] reads and checks everything, and decides whether the deployment may go there at all. [`write`] makes the
//! files exist, and knows nothing of ownership. [`finish`] records shared keys and prunes.

use std::sync::Arc;

use futures::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::destination::DestinationClaim;
use super::finish::finish;
use super::lost_source::roll_back_without_source;
use super::prepare::{Prepared, prepare};
use super::run::Run;
use super::{Attributes, Step};
use crate::cloud::Bucket;
use crate::properties::{Deployment, Strictness};
use crate::run::{Error, Result};
use crate::sync::Work;

pub async fn deploy(run: &Run<'_>) -> Result<Attributes> {
    let deployment = Deployment::parse(&run.event.resource_properties, Strictness::Strict)?;
    let bucket = run.cx.cloud.bucket(&deployment.access);
    if let Err(error) = synchronize(run, &deployment, &bucket).await {
        roll_back_without_source(run, &deployment, &bucket, error).await?;
    }
    run.conclude_deployment(&deployment, bucket.as_ref()).await
}

/// Makes the destination match `deployment`.
pub async fn synchronize(run: &Run<'_>, deployment: &Deployment, bucket: &Arc<dyn Bucket>) -> Result<()> {
    while run.step() != Step::Invalidate {
        let mut claim = DestinationClaim::new(run, deployment, bucket.clone()).await?;
        let result = async {
            let (prepared, work, stale) = prepare(&mut claim).await?;
            write(&prepared, work).await?;
            prepared.rule_out_rollback().await?;
            finish(&prepared, stale).await
        };
        let result = result.await;
        match result {
            _ if run.stack().take_turn() => run.start_over(),
            Ok(()) => run.set_step(Step::Invalidate),
            Err(Error::OutOfTime) => return Err(Error::OutOfTime),
            Err(error) => {
                let limit = Instant::now() + (run.cx.deadline.drop_at - Instant::now()) / 2;
                if !matches!(timeout_at(limit, claim.withdraw_claim(&error)).await, Ok(Ok(()))) {
                    run.cx.warn("The claim at the new destination could not be withdrawn");
                }
                return Err(error);
            }
        }
    }
    Ok(())
}

/// Writes the files that differ. There is no `work` where an earlier invocation has written them all.
async fn write(prepared: &Prepared<'_>, work: Option<Work>) -> Result<()> {
    // The first files are read while the way is being cleared for them.
    let opened = prepared.open().shared();
    let Some(work) = work else { return opened.await };
    let transfer = prepared.transfer(work, prepared.claim.run.progress.clone()).fanning_out(prepared.fan_out());
    let (opened, written) = tokio::join!(opened.clone(), transfer.run(|| prepared.may_write(opened.clone())));
    opened.and(written)
}
