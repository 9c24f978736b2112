//! One measured deployment, by any of the three tools.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use testbed::{Call, FunctionConfig, Options, Props, SITE, Stack, Testbed, paths};

use crate::meter::{self, Peaks};
use crate::workload::Site;

/// `make bench` keeps this process, and so the store, on core 0. With a bare name, this large process would be forked
/// on the clock.
const PINNED: [&str; 3] = ["/usr/bin/taskset", "--cpu-list", "1"];

pub const LATENCY: Duration = Duration::from_millis(25);

/// The size at which Lambda gives one whole core.
pub const ONE_CORE_MB: u32 = 1_769;

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub wall: f64,
    pub cpu: f64,
    pub store_cpu: f64,
    pub pss_mib: f64,
    pub descriptors: f64,
    pub requests: f64,
    pub throttled: f64,
    pub read_mb: f64,
}

impl Sample {
    fn new(wall: Duration, cpu: f64, store_cpu: f64, peaks: Peaks, calls: &[Call]) -> Self {
        Self {
            wall: wall.as_secs_f64(),
            cpu,
            store_cpu,
            pss_mib: peaks.pss_bytes as f64 / f64::from(1 << 20),
            descriptors: peaks.descriptors as f64,
            requests: calls.len() as f64,
            throttled: calls.iter().filter(|call| call.status == Some(503)).count() as f64,
            read_mb: calls.iter().filter(|call| call.is("GetObject")).map(|call| call.response_bytes).sum::<u64>()
                as f64
                / 1e6,
        }
    }

    /// The median of each figure.
    pub fn median(samples: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| {
            let mut values: Vec<f64> = samples.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
        };
        Self {
            wall: of(|sample| sample.wall),
            cpu: of(|sample| sample.cpu),
            store_cpu: of(|sample| sample.store_cpu),
            pss_mib: of(|sample| sample.pss_mib),
            descriptors: of(|sample| sample.descriptors),
            requests: of(|sample| sample.requests),
            throttled: of(|sample| sample.throttled),
            read_mb: of(|sample| sample.read_mb),
        }
    }
}

pub fn store() -> Options {
    Options { latency: LATENCY, lean_log: true, remember_bodies: true, ..Options::default() }
}

pub fn ours(memory_mb: u32) -> FunctionConfig {
    pinned(FunctionConfig { memory_mb, ..FunctionConfig::default() })
}

pub fn cdk() -> FunctionConfig {
    pinned(FunctionConfig { memory_mb: ONE_CORE_MB, ..FunctionConfig::cdk_handler() })
}

fn pinned(config: FunctionConfig) -> FunctionConfig {
    FunctionConfig { wrapper: PINNED.map(str::to_owned).into(), timeout: Duration::from_secs(900), ..config }
}

/// A store, and one stack that is deployed to it again and again.
pub struct Deployer {
    pub aws: Testbed,
    stack: Stack,
    function: FunctionConfig,
}

impl Deployer {
    pub fn new(store: Options, function: FunctionConfig) -> Self {
        let aws = Testbed::with(store);
        Self { stack: aws.stack("bench"), aws, function }
    }

    /// From the start of a new process to the response.
    pub fn deploy(&mut self, zip: &Bytes) -> Result<Sample> {
        let props = Props::from_keys(&[self.aws.upload(zip.clone())]);
        let function = self.aws.function(self.function.clone());
        self.stack.set_function(&function);
        let store_before = meter::own_cpu().0;
        let (outcome, peaks) = meter::sampling(|| function.supervisor_pids(), || self.stack.deploy(props));
        let store_cpu = meter::own_cpu().0 - store_before;
        let outcome = outcome.assert_success();
        let cpu = function.supervisor_pids().into_iter().map(meter::tree_cpu).sum();
        function.kill_sandboxes();
        let started = function.invocations().first().context("the function was not invoked")?.started;
        if std::env::var_os("BENCH_TIMELINE").is_some() {
            for call in &outcome.calls {
                eprintln!("{:>9.1?} {} {}", call.arrived - started, call.operation, call.key);
            }
        }
        Ok(Sample::new(outcome.response().arrived - started, cpu, store_cpu, peaks, &outcome.calls))
    }

    pub fn deploy_and_check(&mut self, site: &Site, zip: &Bytes) -> Result<Sample> {
        let sample = self.deploy(zip)?;
        site.check(&self.aws.site())?;
        Ok(sample)
    }

    /// Runs the command line's `rollback`, which must bring `site` back.
    pub fn roll_back_to(&self, site: &Site) -> Result<Sample> {
        let mut command = pinned_command(&self.aws, paths::cli_binary());
        command.args(["rollback", "--stack", "bench", "--yes", "--quiet"]).stdout(Stdio::null()).stderr(Stdio::null());
        measure(command, &self.aws, site)
    }
}

/// Uploads the site's files, already unzipped, with s5cmd's defaults.
pub fn s5cmd(store: Options, site: &Site) -> Result<Sample> {
    let aws = Testbed::with(store);
    let mut command = pinned_command(&aws, paths::tool("s5cmd/bin/s5cmd", "tools-s5cmd"));
    command.args(["--endpoint-url", aws.endpoint(), "--log", "error", "cp"]);
    command.arg(site.folder()?.join("*")).arg(format!("s3://{SITE}/"));
    measure(command, &aws, site)
}

fn pinned_command(aws: &Testbed, program: PathBuf) -> Command {
    let mut command = Command::new(PINNED[0]);
    command.args(&PINNED[1..]).arg(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").envs(aws.client_env()).stdin(Stdio::null());
    command
}

/// Runs a command that must leave `site` in the bucket.
fn measure(mut command: Command, aws: &Testbed, site: &Site) -> Result<Sample> {
    let (first_call, before, started) = (aws.call_count(), meter::own_cpu(), Instant::now());
    let mut child = command.spawn()?;
    let pid = child.id();
    let ((status, wall), peaks) = meter::sampling(|| vec![pid], || (child.wait(), started.elapsed()));
    let after = meter::own_cpu();
    ensure!(status?.success(), "{command:?} failed");
    site.check(&aws.site())?;
    Ok(Sample::new(wall, after.1 - before.1, after.0 - before.0, peaks, &aws.calls_since(first_call)))
}
