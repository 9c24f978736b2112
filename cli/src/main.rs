//! The command line: packages, plans and deploys on the engine of the custom resource.

#[expect(dead_code, reason = "only packaging is wired up")]
mod failure;
mod folder;
#[expect(dead_code, reason = "only packaging is wired up")]
mod pack;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Zip a folder reproducibly
    Package {
        dir: PathBuf,
        #[arg(long)]
        output: PathBuf,
    },
}

fn main() -> ExitCode {
    let Command::Package { dir, output } = Command::parse();
    let result = folder::list(&dir, &Default::default()).and_then(|listing| {
        let file = std::fs::File::create(&output).map_err(failure::Failure::failed)?;
        pack::pack(&listing.members, pack::Compression::WhereItHelps, &file, &output.to_string_lossy())
    });
    result.map_or_else(
        |failure| {
            eprintln!("error: {}", failure.message);
            failure.code.into()
        },
        |_| ExitCode::SUCCESS,
    )
}
