//! Asks before files are written where a stack may overwrite or delete them, or lose its own.

use std::io::IsTerminal;
use std::sync::Arc;

use bucket_deployer::cloud::Fault;
use bucket_deployer::ownership::Marker;
use bucket_deployer::plan::Plan;
use bucket_deployer::standalone::Standalone;

use crate::failure::{Failure, Result};
use crate::output;
use crate::report::Report;

/// Warns of each owner of the plan's keys, and returns whether there is or may be one.
pub async fn is_needed(work: &Standalone<'_>, plan: &Plan) -> Result<bool> {
    let bucket = &work.deployment.destination.bucket;
    let concerns = match work.owners(plan).await {
        Ok(owners) => owners.iter().map(|marker| describe(bucket, marker)).collect(),
        // A store without bucket tags has no markers.
        Err(error) if error.fault() == Fault::Unsupported => Vec::new(),
        Err(error) if error.fault() == Fault::Denied => {
            vec![format!("A stack may own {}, whose markers cannot be read: {error}", work.deployment.destination)]
        }
        Err(error) => return Err(error.into()),
    };
    concerns.iter().for_each(|concern| work.cx.warn(concern));
    Ok(!concerns.is_empty())
}

fn describe(bucket: &str, marker: &Marker) -> String {
    let owner = match &marker.claim {
        Some(claim) => format!("the stack {}", super::owners::stack_name(&claim.stack)),
        None => "a template".to_owned(),
    };
    format!(
        "s3://{bucket}/{} belongs to {owner} (marker {}), whose next deployment may overwrite or delete these files",
        marker.key.scope, marker.tag
    )
}

pub async fn ask(report: Arc<Report>) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Err(Failure::declined(
            "Nothing was written: a stack may own the destination. Pass --yes to write there",
        ));
    }
    report.progress().pause();
    output::note("Write there anyway? [y/N] ");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?;
    report.progress().resume();
    match answer.and_then(|line| line.ok()).unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::declined("Nothing was written")),
    }
}
