//! Prints what a step did, as the store saw it.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use testbed::{Bucket, Outcome, Testbed, paths};

const KEYS_SHOWN: usize = 6;

pub struct Reporter {
    bucket: Bucket,
    steps: usize,
}

pub struct Changes {
    pub written: Vec<String>,
    pub removed: Vec<String>,
}

impl Reporter {
    pub fn new(bucket: Bucket) -> Self {
        Self { bucket, steps: 0 }
    }

    pub fn step(&mut self, title: &str, operation: impl FnOnce() -> Outcome) -> Result<Changes> {
        self.begin(title);
        let before = self.keys();
        let started = Instant::now();
        let outcome = operation();
        let seconds = started.elapsed().as_secs_f64();

        let mut answers = Vec::new();
        for (event, exchange) in outcome.events().iter().zip(&outcome.exchanges) {
            if !exchange.response.is_success() {
                bail!("{event} answered FAILED: {}", exchange.response.reason());
            }
            answers.push(format!("{event}: SUCCESS"));
        }
        let after = self.keys();
        let written: BTreeSet<String> = outcome.written().into_iter().collect();
        let kept: Vec<String> = after.difference(&written).cloned().collect();
        let changes =
            Changes { written: written.into_iter().collect(), removed: before.difference(&after).cloned().collect() };

        println!("   {} ({} requests, {seconds:.2} s)", answers.join(", "), outcome.calls.len());
        if let count @ 1.. = outcome.calls_to("StartExecution").len() {
            println!("   fanned out in {count} execution(s) of the state machine");
        }
        print_row("written", &changes.written);
        print_row("kept", &kept);
        print_row("removed", &changes.removed);
        print_row("markers", &self.bucket.markers().into_keys().collect::<Vec<_>>());
        Ok(changes)
    }

    /// Runs the command line on the demo's stack. Each line comes with the exit code that it must end with.
    pub fn commands(&mut self, title: &str, aws: &Testbed, lines: &[(&str, i32)]) -> Result<()> {
        self.begin(title);
        for (line, code) in lines {
            println!("   $ bucket-deployer {line} --stack demo");
            let mut command = Command::new(paths::cli_binary());
            let output =
                command.args(line.split(' ')).args(["--stack", "demo"]).env_clear().envs(aws.client_env()).output()?;
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
                .lines()
                .for_each(|line| println!("   {line}"));
            ensure!(
                output.status.code() == Some(*code),
                "it ended with {}, and should have with {code}",
                output.status
            );
        }
        Ok(())
    }

    fn begin(&mut self, title: &str) {
        self.steps += 1;
        println!("\n{}. {title}", self.steps);
    }

    fn keys(&self) -> BTreeSet<String> {
        self.bucket.keys().into_iter().collect()
    }
}

fn print_row(label: &str, keys: &[String]) {
    let mut lines: Vec<String> = keys.iter().take(KEYS_SHOWN).map(|key| key.escape_debug().to_string()).collect();
    if keys.len() > KEYS_SHOWN {
        lines.push(format!("and {} more", keys.len() - KEYS_SHOWN));
    }
    let head = format!("   {label:<8}{:>6}  ", keys.len());
    let row = format!("{head}{}", lines.join(&format!("\n{}", " ".repeat(head.len()))));
    println!("{}", row.trim_end());
}
