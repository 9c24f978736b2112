//! Deploys a real site to MinIO in a 128 MB function, reads it back, and reports time and peak memory.
//!
//! `TESTBED_HANDLER=target/release/bucket-deployer-lambda cargo run --workspace --example deploy_to_minio -- ZIP FOLDER`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use testbed::{Bucket, FunctionConfig, Options, Outcome, Props, Stack, StoreKind, Testbed};
use walkdir::WalkDir;

#[derive(Parser)]
struct Arguments {
    /// The archive to deploy
    zip: PathBuf,
    /// The folder that it was made from
    folder: PathBuf,
}

fn main() -> Result<()> {
    let Arguments { zip, folder } = Arguments::parse();
    let archive = std::fs::read(&zip).with_context(|| format!("cannot read {}", zip.display()))?;
    let aws = Testbed::with(Options { store: StoreKind::Minio, lean_log: true, ..Options::default() });
    let props = Props::from_keys(&[aws.upload(archive)]).disposable();
    let timeout = Duration::from_secs(900);
    let function = aws.function(FunctionConfig { memory_mb: 128, timeout, measure_memory: true, ..Default::default() });
    let mut stack = aws.stack_with("site", &function);

    measure("create", &mut stack, |stack| stack.deploy(&props));
    compare(&aws.site(), &folder)?;
    measure("update without a change", &mut stack, |stack| stack.deploy(props.set("ServiceTimeout", 3600)));
    measure("delete", &mut stack, Stack::delete);
    ensure!(aws.site().keys().is_empty(), "the delete left files behind");
    Ok(())
}

fn measure(name: &str, stack: &mut Stack, operation: impl FnOnce(&mut Stack) -> Outcome) {
    let earlier = stack.function().invocations().len();
    let outcome = operation(stack).assert_success();
    let invocations = stack.function().invocations().split_off(earlier);
    let seconds: f64 = invocations.iter().map(|it| (it.ended - it.started).as_secs_f64()).sum();
    let peak = invocations.iter().map(|it| it.peak_pss).max().unwrap_or(0) as f64 / f64::from(1 << 20);
    let (uploaded, unchanged, deleted) = outcome.response().counts();
    println!(
        "{name}: {seconds:.1} s, peak PSS {peak:.1} MiB, {} requests; {uploaded} uploaded, {unchanged} unchanged, {deleted} deleted",
        outcome.calls.len()
    );
}

fn compare(bucket: &Bucket, folder: &Path) -> Result<()> {
    let (mut files, mut bytes) = (0, 0);
    for entry in WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let key = entry.path().strip_prefix(folder)?.to_string_lossy();
            let expected = std::fs::read(entry.path())?;
            ensure!(bucket.object(&key).body.to_bytes() == expected, "{key} differs");
            (files, bytes) = (files + 1, bytes + expected.len());
        }
    }
    ensure!(bucket.keys().len() == files, "the bucket holds keys that the folder does not");
    println!("read back: {files} files and {bytes} bytes are equal");
    Ok(())
}
