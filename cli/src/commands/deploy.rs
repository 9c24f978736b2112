//! `plan` and `deploy`: one path through the engine, so that they cannot disagree.

use std::sync::Arc;

use bucket_deployer::cloud::{Destination, Prefix};
use indicatif::DecimalBytes;
use serde::Serialize;
use serde_json::json;

use super::{Done, consent};
use crate::args::{Global, Release};
use crate::engine::Engine;
use crate::failure::{Failure, Result};
use crate::output::{self, printable};
use crate::progress::Progress;
use crate::report::{Action, Entry, Record, Report};
use crate::request;
use crate::signals::unless_interrupted;

#[derive(Serialize)]
struct Invalidation {
    distribution: String,
    paths: Vec<String>,
    /// A plan has made no invalidation, and so has no id.
    id: Option<String>,
    status: &'static str,
}

#[derive(Serialize)]
struct Summary {
    added: usize,
    changed: usize,
    deleted: usize,
    spared: usize,
    failed: usize,
    unchanged: u64,
    /// This counts the added and changed files, before substitution.
    bytes: u64,
}

pub async fn run(args: &Release, global: &Global, dry_run: bool) -> Done {
    let lines = !global.json && !args.quiet;
    let report = Report::start(Progress::new(!args.quiet), lines && !dry_run);
    let (invalidations, failure) = match execute(args, global, dry_run, &report).await {
        Ok(invalidations) => (invalidations, None),
        Err(failure) => (Vec::new(), Some(failure)),
    };
    let record = report.finish();
    let summary = Summary::of(&record);
    let url = &args.destination;
    let destination = Destination { bucket: url.bucket.clone(), prefix: Prefix::new(&url.key) }.to_string();

    // Half a plan would pass for a whole one, but what a failed deployment has done is worth knowing.
    if !global.json && (failure.is_none() || (!dry_run && !record.entries.is_empty())) {
        let mut text: String = record.entries.iter().filter(|_| lines && dry_run).map(Entry::line).collect();
        text.extend(invalidations.iter().map(Invalidation::line));
        let start = match (dry_run, &failure) {
            (true, _) => "Plan for",
            (false, None) => "Deployed to",
            (false, Some(_)) => "Stopped at",
        };
        text += &format!("{start} {}: {}\n", printable(&destination), summary.text(dry_run));
        if dry_run && !args.prune {
            text += "Nothing is deleted without --prune.\n";
        }
        output::print(&text);
    }
    let json = json!({
        "destination": destination,
        "summary": summary,
        "files": if global.json { &record.entries[..] } else { &[] },
        "invalidations": invalidations,
        "warnings": record.warnings,
    });
    Done { json, failure }
}

async fn execute(args: &Release, global: &Global, dry_run: bool, report: &Arc<Report>) -> Result<Vec<Invalidation>> {
    let (deployment, engine) = unless_interrupted(async {
        let (args, reporting) = (args.clone(), report.clone());
        let deployment = tokio::task::spawn_blocking(move || request::deployment(&args, &reporting)).await??;
        Ok((deployment, Engine::connect(global, report.clone()).await?))
    })
    .await?;

    let work = async {
        let work = engine.standalone(&deployment, dry_run);
        let plan = work.plan().await.map_err(Failure::of_planning)?;
        // That a stack owns the destination is answered by consent, so `--strict` comes first.
        if deployment.guards.strict && !report.warnings().is_empty() {
            return Err(Failure::input(format!(
                "Strict is set, so nothing was written after this warning: {}",
                report.warnings().join(" | ")
            )));
        }
        if consent::is_needed(&work, &plan).await? && !dry_run && !args.yes {
            consent::ask_to_write(report).await?;
        }
        if !dry_run && !args.yes {
            consent::ask_before_deleting_most(&work, &plan, report).await?;
        }
        work.run(plan).await.map_err(Failure::of_running)
    };
    let mut made = engine.supervise(&deployment.access, work).await?.into_iter().map(|(_, made)| made);
    let invalidations = deployment.invalidations.iter().map(|spec| {
        let (id, status) = match made.next() {
            Some(made) => (Some(made.id), if made.completed { "Completed" } else { "InProgress" }),
            None => (None, "Planned"),
        };
        Invalidation { distribution: spec.distribution.clone(), paths: spec.paths.clone(), id, status }
    });
    Ok(invalidations.collect())
}

impl Invalidation {
    fn line(&self) -> String {
        let state = self.id.as_ref().map(|id| format!("  ({id}, {})", self.status)).unwrap_or_default();
        printable(&format!("invalidate {} {}{state}", self.distribution, self.paths.join(" "))) + "\n"
    }
}

impl Summary {
    fn of(record: &Record) -> Self {
        let with = |action| record.entries.iter().filter(move |entry| entry.action == action);
        Self {
            added: with(Action::Add).count(),
            changed: with(Action::Change).count(),
            deleted: with(Action::Delete).count(),
            spared: with(Action::Spare).count(),
            failed: with(Action::Fail).count(),
            unchanged: record.unchanged,
            bytes: with(Action::Add)
                .chain(with(Action::Change))
                .filter_map(|entry| entry.size)
                .fold(0, u64::saturating_add),
        }
    }

    fn text(&self, dry_run: bool) -> String {
        let Self { added, changed, deleted, spared, failed, unchanged, bytes } = *self;
        let [add, change, delete, write] = if dry_run {
            ["to add", "to change", "to delete", "to write"]
        } else {
            ["added", "changed", "deleted", "written"]
        };
        let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
        format!(
            "{added} {add}, {changed} {change}, {deleted} {delete}, {spared} spared, {unchanged} unchanged{failed}; \
             {} {write}",
            DecimalBytes(bytes)
        )
    }
}
