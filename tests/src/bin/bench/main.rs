//! The benchmark behind `make bench`: the handler beside the CDK's handler and s5cmd.

mod meter;
mod report;
mod run;
mod workload;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use testbed::Options;

use self::report::Table;
use self::run::{Deployer, ONE_CORE_MB, cdk, ours, s5cmd, store};
use self::workload::{MIB, Site, huge, scratch};

const OURS: &str = "bucket-deployer";
const PACKAGED: &str = "bucket-deployer, packaged";
const CDK: &str = "CDK handler";
const S5CMD: &str = "s5cmd";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    /// Three sites, created and edited, by each tool
    Compare,
    /// The same over TLS
    Tls,
    /// One edit among small files, and its rollback by the command line
    Rollback,
    /// A one-file Create without added latency
    Startup,
    /// The three sites in a function of 128 MB
    Memory,
    /// A 6 GiB file, and up to a million files
    Scale,
    /// A store that takes 3,500 writes a second
    Throttle,
}

#[derive(Parser)]
struct Arguments {
    /// Default: all
    parts: Vec<Part>,
    /// The runs that each median is taken from. TLS and scale run once
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Leave out the CDK handler, which takes most of the time
    #[arg(long)]
    quick: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let parts = if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts };
    std::fs::create_dir_all(scratch())?;
    for part in parts {
        let mut table = Table::default();
        let Arguments { rounds, quick, .. } = arguments;
        match part {
            Part::Compare => compare(&mut table, &store(), rounds, quick)?,
            Part::Tls => compare(&mut table, &Options { tls: true, ..store() }, 1, quick)?,
            Part::Rollback => rollback(&mut table, rounds)?,
            Part::Startup => startup(&mut table, rounds, quick)?,
            Part::Memory => memory(&mut table, rounds)?,
            Part::Scale => scale(&mut table)?,
            Part::Throttle => throttle(&mut table, rounds)?,
        }
        println!("\n## {part:?}\n\n{}", table.markdown());
        if *part == Part::Compare {
            std::fs::write(scratch().join("benchmark.svg"), table.svg())?;
        }
    }
    Ok(())
}

type Workload = (&'static str, fn() -> Site);

const SITES: [Workload; 3] =
    [("2,500 small files", Site::small), ("161 files, 133 MB", Site::mixed), ("One 512 MiB file", Site::large)];

fn compare(table: &mut Table, store: &Options, rounds: usize, quick: bool) -> Result<()> {
    for (title, generate) in SITES {
        let site = generate();
        let edited = site.edited();
        let zips = [site.zip()?, edited.zip()?];
        let mut handlers = vec![(OURS, ours(ONE_CORE_MB), zips.clone())];
        if site.name == "mixed" {
            handlers.push((PACKAGED, ours(ONE_CORE_MB), [site.packaged()?, edited.packaged()?]));
        }
        handlers.extend((!quick).then(|| (CDK, cdk(), zips)));
        // The store learns the bodies, and the files get into the page cache.
        let (_, function, [first, second]) = &handlers[0];
        let mut deployer = Deployer::new(store.clone(), function.clone());
        deployer.deploy(first).and_then(|_| deployer.deploy(second)).and_then(|_| s5cmd(store.clone(), &site))?;
        for _ in 0..rounds {
            for (tool, function, [first, second]) in &handlers {
                let mut deployer = Deployer::new(store.clone(), function.clone());
                table.add(format!("{title}: create"), tool, deployer.deploy_and_check(&site, first)?);
                table.add(format!("{title}: one edit"), tool, deployer.deploy_and_check(&edited, second)?);
            }
            table.add(format!("{title}: create"), S5CMD, s5cmd(store.clone(), &site)?);
        }
    }
    Ok(())
}

fn rollback(table: &mut Table, rounds: usize) -> Result<()> {
    let (title, site) = (SITES[0].0, Site::small());
    let edited = site.edited();
    for _ in 0..rounds {
        let mut deployer = Deployer::new(store(), ours(ONE_CORE_MB));
        deployer.deploy(&site.zip()?)?;
        table.add(format!("{title}: one edit"), OURS, deployer.deploy_and_check(&edited, &edited.zip()?)?);
        table.add(format!("{title}: its rollback"), OURS, deployer.roll_back_to(&site)?);
    }
    Ok(())
}

fn startup(table: &mut Table, rounds: usize, quick: bool) -> Result<()> {
    let site = Site::of_texts(1, 2_000..=2_000);
    for _ in 0..3 * rounds {
        for (tool, function) in [(OURS, ours(ONE_CORE_MB))].into_iter().chain((!quick).then(|| (CDK, cdk()))) {
            let mut deployer = Deployer::new(Options { latency: Duration::ZERO, ..store() }, function);
            table.add("One file, no latency", tool, deployer.deploy_and_check(&site, &site.zip()?)?);
        }
    }
    Ok(())
}

fn memory(table: &mut Table, rounds: usize) -> Result<()> {
    SITES.into_iter().try_for_each(|(title, generate)| create_and_edit(table, title, &generate(), 128, rounds))
}

fn scale(table: &mut Table) -> Result<()> {
    let mebibytes = 6 * 1024;
    let (zip, crc32) = huge(mebibytes)?;
    let mut deployer =
        Deployer::new(Options { discard_from: Some(MIB as u64), remember_bodies: false, ..store() }, ours(128));
    table.add("One 6 GiB file at 128 MB: create", OURS, deployer.deploy(&zip)?);
    let object = deployer.aws.site().object("huge.bin");
    ensure!(object.body.len() == (mebibytes * MIB) as u64, "the huge file has another size");
    ensure!(object.checksum.is_some_and(|checksum| checksum.digest == crc32.to_be_bytes()), "the huge file differs");

    for (title, count, megabytes) in [
        ("10,000 files", 10_000, 128),
        ("100,000 files", 100_000, 128),
        ("100,000 files", 100_000, 1_024),
        ("1,000,000 files", 1_000_000, 1_024),
    ] {
        create_and_edit(table, title, &Site::of_texts(count, 100..=500), megabytes, 1)?;
    }
    Ok(())
}

fn create_and_edit(table: &mut Table, title: &str, site: &Site, megabytes: u32, rounds: usize) -> Result<()> {
    let edited = site.edited();
    for _ in 0..rounds {
        let mut deployer = Deployer::new(store(), ours(megabytes));
        for (step, site) in [("create", site), ("one edit", &edited)] {
            table.add(
                format!("{title} at {megabytes} MB: {step}"),
                OURS,
                deployer.deploy_and_check(site, &site.zip()?)?,
            );
        }
    }
    Ok(())
}

fn throttle(table: &mut Table, rounds: usize) -> Result<()> {
    let site = Site::of_texts(35_000, 100..=500);
    for _ in 0..rounds {
        let mut deployer = Deployer::new(Options { writes_per_second: Some(3_500), ..store() }, ours(ONE_CORE_MB));
        table.add("35,000 files at 3,500 writes a second", OURS, deployer.deploy_and_check(&site, &site.zip()?)?);
    }
    Ok(())
}
