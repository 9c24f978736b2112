//! The arguments as they are typed. The doc comments here are the help.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};

use crate::url::{S3Url, bucket_name};

const EXAMPLES: &str = "\
Examples:
  bucket-deployer plan dist s3://my-site --prune
  bucket-deployer deploy dist s3://my-site --prune
  bucket-deployer package dist --upload s3://my-builds/site
  bucket-deployer owners my-site

Exit codes:
  0    Done
  1    Failed; part of the work may be done
  2    Bad arguments, properties or sources; nothing changed
  3    The command had to ask, and nobody agreed; nothing changed
  130  Interrupted (143 by SIGTERM, 129 by SIGHUP)";

const PACKAGE_EXAMPLES: &str = "\
Examples:
  bucket-deployer package dist --output site.zip
  parameters=$(bucket-deployer package dist --upload s3://my-builds/site --parameters)
  sam deploy --parameter-overrides $parameters";

const PLAN_EXAMPLES: &str = "\
Examples:
  bucket-deployer plan dist s3://my-site --prune
  bucket-deployer plan s3://my-builds/site.zip s3://my-site/docs --properties site.yaml --json";

const DEPLOY_EXAMPLES: &str = "\
Examples:
  bucket-deployer deploy dist s3://my-site --exclude '*.map' --cache-control no-cache --distribution-id E2EXAMPLE
  bucket-deployer deploy base.zip overrides s3://my-site/docs --properties site.yaml --prune --yes";

const OWNERS_EXAMPLES: &str = "\
Examples:
  bucket-deployer owners my-site
  bucket-deployer owners my-site --release";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(bucket-deployer completions bash)
  bucket-deployer completions fish > ~/.config/fish/completions/bucket-deployer.fish";

/// Package, plan and deploy files to an S3 bucket
#[derive(Parser)]
#[command(name = "bucket-deployer", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The profile in the AWS configuration files
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The region to try first; a bucket's own is found by itself
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// Send every request to this URL, such as MinIO's
    #[arg(long, global = true, value_name = "URL", value_parser = endpoint, value_hint = ValueHint::Url)]
    pub endpoint_url: Option<String>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Zip a folder reproducibly, with digests that let updates skip unchanged files
    #[command(after_help = PACKAGE_EXAMPLES)]
    Package(Package),
    /// Show what deploy would add, change, delete and spare; change nothing
    #[command(after_help = PLAN_EXAMPLES)]
    Plan(Release),
    /// Write the files that differ, and with --prune delete those that no source names
    #[command(after_help = DEPLOY_EXAMPLES)]
    Deploy(Deploy),
    /// List a bucket's ownership markers, and whether their stacks are alive
    #[command(after_help = OWNERS_EXAMPLES)]
    Owners(Owners),
    /// Print a shell's completion script
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true).args(["output", "upload"])))]
pub struct Package {
    /// The folder to zip; links are followed
    #[arg(value_hint = ValueHint::DirPath)]
    pub dir: PathBuf,
    /// Write the zip to this file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Upload the zip as PREFIX/SHA256.zip, unless it is there
    #[arg(long, value_name = "s3://BUCKET/PREFIX")]
    pub upload: Option<S3Url>,
    /// Print only the stack parameters, under these names [default: SourceBucket,SourceKey]
    #[arg(
        long,
        value_name = "BUCKET,KEY",
        conflicts_with = "output",
        require_equals = true,
        value_parser = parameter_names,
    )]
    pub parameters: Option<Option<ParameterNames>>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args, Clone)]
pub struct Filters {
    /// Leave alone the names that match, such as '*.map' or 'uploads/*'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Take names back in that --exclude matches, in whichever order the two are given
    #[arg(long, value_name = "PATTERN")]
    pub include: Vec<String>,
}

#[derive(Args)]
pub struct Deploy {
    #[command(flatten)]
    pub release: Release,
    /// Change nothing, and show what would be done, as plan does
    #[arg(long, alias = "dryrun")]
    pub dry_run: bool,
}

#[derive(Args, Clone)]
pub struct Release {
    /// Folders, zips or s3://BUCKET/KEY of zips; later ones win
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<PathBuf>,
    /// Where the files go
    #[arg(value_name = "s3://BUCKET/PREFIX")]
    pub destination: S3Url,
    /// The resource's properties, such as Exclude and Rules, as YAML or JSON
    #[arg(long, value_name = "FILE")]
    pub properties: Option<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
    /// The Cache-Control header of every file that no rule gives another
    #[arg(long, value_name = "VALUE")]
    pub cache_control: Option<String>,
    /// A CloudFront distribution in which to invalidate the prefix
    #[arg(long, value_name = "ID")]
    pub distribution_id: Option<String>,
    /// Fail before any write if there is a warning
    #[arg(long)]
    pub strict: bool,
    /// Delete keys under the prefix that no source names and no marker owns
    #[arg(long)]
    pub prune: bool,
    /// Fail before any write if the prune would delete more files than this, such as 100 or 25%
    #[arg(long, value_name = "COUNT|PERCENT%")]
    pub max_deletes: Option<String>,
    /// Do not ask before writing where a stack owns the prefix, or before deleting most files
    #[arg(long, short)]
    pub yes: bool,
    /// Leave out the line for each file, and the progress
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Owners {
    /// A bucket's name, or s3://BUCKET
    #[arg(value_parser = bucket_name)]
    pub bucket: String,
    /// Remove the claims whose stack or resource is proven gone
    #[arg(long)]
    pub release: bool,
}

#[derive(Clone)]
pub struct ParameterNames {
    pub bucket: String,
    pub key: String,
}

impl Default for ParameterNames {
    fn default() -> Self {
        Self { bucket: "SourceBucket".to_owned(), key: "SourceKey".to_owned() }
    }
}

fn parameter_names(text: &str) -> Result<ParameterNames, &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
    match text.split_once(',') {
        Some((bucket, key)) if is_name(bucket) && is_name(key) && bucket != key => {
            Ok(ParameterNames { bucket: bucket.to_owned(), key: key.to_owned() })
        }
        _ => Err("expected two different names of letters and digits, such as SourceBucket,SourceKey"),
    }
}

fn endpoint(text: &str) -> Result<String, &'static str> {
    match text.split_once("://") {
        Some(("http" | "https", host)) if !host.is_empty() => Ok(text.to_owned()),
        _ => Err("expected a URL that starts with http:// or https://"),
    }
}
