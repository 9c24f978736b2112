//! `make demo`: the life of one deployment, through the real Lambda binary, on the local stand-in.

mod report;
mod site;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use testbed::{Props, Template, Testbed, zip_of};

use self::report::Reporter;

const PREFIX: &str = "www/";
const FOREIGN_FILE: &str = "uploads/avatar.png";

/// Creates, updates, replaces and deletes a deployment on a local stand-in for AWS.
#[derive(Parser)]
struct Arguments {
    /// A folder or zip to deploy in place of the sample site
    site: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("demo: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    let archive = match &arguments.site {
        Some(path) => site::load(path).with_context(|| format!("cannot read {}", path.display()))?,
        None => site::sample(),
    };
    let aws = Testbed::embedded();
    let bucket = aws.site();
    bucket.put(FOREIGN_FILE, "not ours");
    let mut stack = aws.stack("demo");
    let mut reporter = Reporter::new(bucket.clone());
    let template = |logical_id, sources: &[&str]| {
        Template::new().site(logical_id, Props::from_keys(sources).prefix(PREFIX).disposable())
    };

    println!("The Lambda binary runs against a stand-in for AWS on {}.", aws.endpoint());
    println!("It deploys to s3://site/{PREFIX} with RetainOnDelete: false. {FOREIGN_FILE} belongs to someone else.");

    let release = aws.upload(archive);
    reporter.step("Create the stack", || stack.deploy(template("Site", &[&release])))?;

    let key = site::key_to_edit(&bucket.keys(), PREFIX).context("the site has no file to edit")?;
    let edited = [&bucket.object(&key).body.to_bytes()[..], b"\n"].concat();
    let edit = aws.upload(zip_of(&[(&key[PREFIX.len()..], edited)]));
    let title = format!("Update: edit {}", key.escape_debug());
    let update = reporter.step(&title, || stack.deploy(template("Site", &[&release, &edit])))?;
    ensure!(update.written == [key] && update.removed.is_empty(), "the update should have written only that file");

    let title = "Replace: rename the resource, so that the old one is deleted after the new one is created";
    let replacement = reporter.step(title, || stack.deploy(template("RenamedSite", &[&release, &edit])))?;
    ensure!(replacement.removed.is_empty(), "the replacement should have kept every file");

    reporter.step("Delete the stack: the last owner takes its files and its marker along", || stack.delete())?;
    ensure!(bucket.keys() == [FOREIGN_FILE] && bucket.markers().is_empty(), "only {FOREIGN_FILE} should be left");
    Ok(())
}
