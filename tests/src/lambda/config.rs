//! A function's settings, and the command that starts it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Function;
use crate::paths;

#[derive(Clone, Debug)]
pub enum Program {
    /// A `provided.al2023` bootstrap.
    Binary(PathBuf),
    /// The Python handler of the CDK's `BucketDeployment`, from `make tools-cdk-handler`.
    CdkHandler,
}

#[derive(Clone)]
pub struct FunctionConfig {
    pub program: Program,
    /// What the function is told. Nothing enforces it.
    pub memory_mb: u32,
    /// At the deadline the sandbox is killed.
    pub timeout: Duration,
    /// Variables beyond those that Lambda sets. They may replace those too.
    pub env: Vec<(String, String)>,
    /// A command to start the program under, such as `prlimit` or `taskset` with its arguments.
    pub wrapper: Vec<String>,
    /// How often a failed asynchronous invocation is tried again, at once. Lambda's default is 2.
    pub retries: u32,
    /// Gets Lambda's failure record when the retries have ended.
    pub on_failure: Option<Function>,
    /// Samples the process tree for `Invocation::peak_pss`.
    pub measure_memory: bool,
    /// Gives each sandbox a link of its own, which carries this many bytes a second in each direction.
    pub link: Option<u32>,
}

impl Default for FunctionConfig {
    fn default() -> Self {
        Self {
            program: Program::Binary(paths::handler_binary()),
            memory_mb: 1024,
            timeout: Duration::from_secs(300),
            env: Vec::new(),
            wrapper: Vec::new(),
            retries: 0,
            on_failure: None,
            measure_memory: false,
            link: None,
        }
    }
}

impl FunctionConfig {
    pub fn cdk_handler() -> Self {
        Self { program: Program::CdkHandler, ..Self::default() }
    }

    /// The words of the command, wrapper included, and the task's folder.
    pub(super) fn command(&self) -> (Vec<OsString>, PathBuf) {
        let mut words: Vec<OsString> = self.wrapper.iter().map(OsString::from).collect();
        let task_root = match &self.program {
            Program::Binary(path) => {
                let path =
                    path.canonicalize().unwrap_or_else(|_| panic!("{} is missing: run `make build`", path.display()));
                words.push(path.clone().into());
                path.parent().map(Path::to_owned).unwrap_or_default()
            }
            Program::CdkHandler => {
                let root = paths::tool("cdk-handler/.installed", "tools-cdk-handler").with_file_name("");
                words.push(root.join("env/bin/python").into());
                words.extend(["-m", "awslambdaric", "index.handler"].map(OsString::from));
                root.join("task")
            }
        };
        (words, task_root)
    }
}
