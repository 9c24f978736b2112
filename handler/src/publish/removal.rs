//! Removes an owner's files: the publishing of nothing.

use std::sync::Mutex;

use super::draft::Draft;
use super::judge::KeyJudge;
use super::{Job, Turn};
use crate::ledger::Parts;
use crate::owners::{Neighbour, ResourceState, StackPhase};
use crate::properties::DeleteScope;
use crate::run::{Error, Result, lock};
use crate::sync::Candidates;

/// Returns the reason if the files are kept.
pub async fn remove(job: Job<'_>, turn: &Turn<'_>) -> Result<Option<String>> {
    let mut neighbours = turn.neighbours(job, true);
    let empties = job.deployment.delete_scope == DeleteScope::Prefix;
    turn.leave_out_the_dead(job, &mut neighbours, |_| true).await;
    let goes_too = |neighbour: &Neighbour| {
        let stack = job.stack.filter(|stack| stack.phase() == StackPhase::Deleting && turn.ledger().is_some());
        let row = stack.zip(neighbour.tenant.as_ref()).and_then(|(stack, tenant)| stack.holder(&tenant.hash));
        neighbour.is_disposable && row.is_some_and(|row| row.state() != ResourceState::DeleteSkipped)
    };
    // The order of a stack's Deletes must not matter, so what another would remove later may go now.
    neighbours.list.iter_mut().for_each(|neighbour| neighbour.goes_too = goes_too(neighbour));
    neighbours.list.retain(|neighbour| !neighbour.goes_too || !(empties || neighbour.manifest.is_none()));
    if let Some(doubt) = neighbours.unreadable.clone().or_else(|| neighbours.veto(&turn.me.destination.prefix)) {
        return Ok(Some(doubt));
    }
    let draft = match Draft::open(job, turn, None).await {
        Err(error @ Error::TooLarge { .. }) => return Ok(Some(error.to_string())),
        draft => Mutex::new(draft?),
    };
    let judge = KeyJudge::new(job, turn, &neighbours, &draft, None);
    let unknown = lock(&draft).unknown.clone().filter(|_| !judge.sweeps || !neighbours.list.is_empty());
    let findings = judge.prune(Candidates::after(String::new()), &job.cursor.step).await?;
    if let Some(cause) = unknown {
        return Ok(Some(format!("the sources that name them cannot be read: {cause}")));
    }
    // The manifest goes on naming what the filter has kept, so that the stack's other Deletes spare it in any order.
    let leftovers = findings.unlisted(&mut lock(&draft));
    match leftovers {
        Some(manifest) => match Draft::save(manifest, turn).await.1 {
            Err(error) if error.is_transient() => return Err(error),
            // If this is refused, the earlier manifest stays, and that names those files too.
            _ => {}
        },
        None => lock(&turn.entry).manifest = Some(Parts::default()),
    }
    Ok(None)
}
