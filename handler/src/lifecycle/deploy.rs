//! Create and Update.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::Step;
use super::prune::Pruner;
use super::run::Run;
use super::tenure::Tenure;
use crate::cloud::Bucket;
use crate::context::{Notice, Phase};
use crate::error::{Error, Result};
use crate::ownership::{Owners, Pruning, Witness, may_prune};
use crate::plan::{HeaderProof, Plan, Previous};
use crate::request::{Deployment, Reading, Rewrite, destination_of};
use crate::response::Attributes;
use crate::survey::{Area, Stale, survey};
use crate::transfer::{Options, Transfer, Work};

/// How long a look at the stack's status holds.
const FRESH_FOR: Duration = Duration::from_millis(500);

pub async fn deploy(run: &Run<'_>) -> Result<Attributes> {
    let deployment = Deployment::parse(&run.event.resource_properties, Reading::Strict)?;
    let bucket = run.cx.cloud.bucket(&deployment.access);
    if run.step() != Step::Invalidate {
        let mut tenure = Tenure::new(run, &deployment, bucket.as_ref()).await;
        if let Err(error) = publish(&mut tenure, &bucket).await {
            if !matches!(error, Error::OutOfTime) {
                let limit = Instant::now() + (run.cx.deadline.drop_at - Instant::now()) / 2;
                if !matches!(tokio::time::timeout_at(limit, tenure.abandon(&error)).await, Ok(Ok(()))) {
                    run.cx.warn("The claim at the new destination could not be withdrawn");
                }
            }
            return Err(error);
        }
        run.set_step(Step::Invalidate);
    }
    run.finish_deployment(&deployment, bucket.as_ref()).await
}

async fn publish(tenure: &mut Tenure<'_>, bucket: &Arc<dyn Bucket>) -> Result<()> {
    let (run, deployment) = (tenure.run, tenure.deployment);
    let (cx, destination) = (run.cx, &deployment.destination);
    cx.tell(Notice::Phase(Phase::Planning));
    let is_in_place =
        !tenure.is_new && destination_of(&run.event.old_resource_properties).as_ref() == Some(destination);
    let old = is_in_place.then(|| Deployment::parse(&run.event.old_resource_properties, Reading::Lenient));
    let (plan, old_plan, first_page, witness) = tokio::try_join!(
        Plan::read(cx, deployment),
        read_previous(run, old.as_ref()),
        async { Ok(bucket.list(destination.prefix.as_str(), None).await?) },
        tenure.witness(),
    )?;
    let plan = Arc::new(check(run, deployment, plan)?);
    tenure.move_in(&witness, &first_page).await?;
    let tenure = &*tenure;

    let proofs = match old.as_ref().and_then(|old| old.as_ref().ok()) {
        Some(old) => {
            // The CDK's handler gives some files other content types, so what it wrote is looked at.
            let trusted = tenure.id.own().is_some() && !old.may_be_overwritten_by(deployment);
            plan.header_proofs(&old.rules, old_plan.as_ref().and_then(|old| old.as_ref().ok()).filter(|_| trusted))
        }
        None => vec![HeaderProof::Look; plan.entries.len()],
    };
    let previous = match old_plan {
        None => Previous::None,
        Some(Err(error)) => Previous::Unknown(error.to_string()),
        Some(Ok(old)) => Previous::Dropped(Arc::new(
            old.narrowed(|name| plan.entries.find(name).is_err() && deployment.filter.includes(name)),
        )),
    };

    let stale = match run.step() {
        Step::Delete(after) => {
            tenure.hold(&witness).await?;
            Stale { keys: Vec::new(), more_after: Some(after) }
        }
        _ => {
            let owners = Owners::of(&witness, &tenure.me);
            let sparing = tenure.sparing(&owners);
            let area = Area { destination, filter: &deployment.filter, foreign: &|key| sparing.spares(key).is_some() };
            let sweep = may_prune(deployment, &witness, &owners) == Pruning::Stale;
            let survey = survey(bucket.as_ref(), area, &plan, first_page, sweep).await?;
            transfer(tenure, bucket, &witness, Work { plan: plan.clone(), remote: survey.remote, proofs }).await?;
            run.set_step(Step::Delete(String::new()));
            survey.stale
        }
    };
    let last_witness = Pruner { tenure, bucket, plan: &plan, previous }.prune(stale).await?;

    let witness = match last_witness {
        Some(witness) => witness,
        None => tenure.witness().await?,
    };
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

/// The previous release's files. That they cannot be read is no failure, unless a retry may mend it.
async fn read_previous(run: &Run<'_>, old: Option<&Result<Deployment>>) -> Result<Option<Result<Plan>>> {
    let plan = match old {
        None => return Ok(None),
        Some(Ok(old)) => Plan::read(run.cx, old).await,
        Some(Err(error)) => Err(error.clone()),
    };
    match plan {
        Err(error) if error.is_transient() => Err(error),
        plan => Ok(Some(plan)),
    }
}

fn check(run: &Run<'_>, deployment: &Deployment, plan: Plan) -> Result<Plan> {
    if !plan.has_files && !deployment.allow_empty {
        return Err(Error::Empty);
    }
    let fingerprint = plan.fingerprint();
    match run.with_cursor(|cursor| cursor.sources.replace(fingerprint.clone())) {
        Some(earlier) if earlier != fingerprint => return Err(Error::SourceChanged("A source".to_owned())),
        Some(_) => {}
        None => plan.warnings.iter().for_each(|warning| run.cx.warn(warning)),
    }
    Ok(plan)
}

async fn transfer(tenure: &Tenure<'_>, bucket: &Arc<dyn Bucket>, witness: &Witness, work: Work) -> Result<()> {
    let (run, deployment) = (tenure.run, tenure.deployment);
    let options = Options {
        dry_run: false,
        rewrite_always: deployment.rewrite == Rewrite::Always,
        continue_on_error: deployment.continue_on_error,
    };
    // The claim is written while the first files are being read.
    let held = tenure.hold(witness).shared();
    let gate = || async {
        tenure.still_wanted(witness)?;
        let asked = async { run.ask_if_wanted().await.map(|()| Instant::now()) };
        let ((), asked) = tokio::try_join!(held.clone(), asked)?;
        // A claim can take seconds where several writers contend for the tags.
        if asked.elapsed() > FRESH_FOR { run.ask_if_wanted().await } else { Ok(()) }
    };
    let transfer = Transfer::new(run.cx.clone(), bucket.clone(), work, options, run.ledger.clone());
    let (held, transferred) = tokio::join!(held.clone(), transfer.run(gate));
    held.and(transferred)
}
