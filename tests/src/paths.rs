//! Where the binary under test and the installed tools are.

use std::path::{Path, PathBuf};

/// `target/debug` or `target/release`, whichever the running program was built into.
pub fn profile_dir() -> PathBuf {
    let program = std::env::current_exe().expect("the running program has a path");
    let folder = program.parent().expect("the running program is in a folder");
    let nested = folder.ends_with("deps") || folder.ends_with("examples");
    folder.parent().filter(|_| nested).unwrap_or(folder).to_owned()
}

/// The Lambda binary: `TESTBED_HANDLER`, or the one built beside the running program.
pub fn handler_binary() -> PathBuf {
    std::env::var_os("TESTBED_HANDLER").map_or_else(|| profile_dir().join("bucket-deployer-lambda"), PathBuf::from)
}

/// The command line: `TESTBED_CLI`, or the binary that was built beside the running program.
pub fn cli_binary() -> PathBuf {
    let path = std::env::var_os("TESTBED_CLI").map_or_else(|| profile_dir().join("bucket-deployer"), PathBuf::from);
    assert!(path.exists(), "{} is missing: run `make build`", path.display());
    path
}

/// A path under `.tools/`, which `make <target>` installs.
pub fn tool(path: &str, target: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".tools").join(path);
    assert!(path.exists(), "{} is missing: run `make {target}`", path.display());
    path
}
