//! Runs the binary in a scratch folder, with an environment that reaches nothing but the stand-in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
pub use testbed::paths::cli_binary as binary;
use testbed::{Bucket, Call, Headers, Props, Stack, Tags, Testbed};

pub const MIB: usize = 1 << 20;
pub const NONE: [&str; 0] = [];

pub struct Shell {
    home: TempDir,
    pub env: BTreeMap<String, String>,
}

impl Shell {
    pub fn new(aws: &Testbed) -> Self {
        Self { home: TempDir::new().unwrap(), env: aws.client_env().into_iter().collect() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn folder(&self, name: &str, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) {
        files.iter().for_each(|(file, bytes)| self.write(&format!("{name}/{}", file.as_ref()), bytes));
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(&self.env)
            .env("HOME", self.home.path())
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.current_dir(self.home.path()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `line` holds the arguments, between single spaces.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(binary()).args(line.split(' ')).spawn().unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(self.spawn(line))
    }

    /// Runs with `--json`, and asserts success.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).ok().json()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        Self { code: status.code(), out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0, &[])
    }

    /// Asserts the exit code, and that standard error holds these words.
    #[track_caller]
    pub fn exits(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for word in words {
            assert!(self.err.contains(word), "{word:?} is not in {:?}", self.err);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// Each file of a JSON result as `action key reason`.
pub fn actions(result: &Value) -> Vec<String> {
    let line = |file: &Value| ["action", "key", "reason"].map(|field| file[field].as_str().unwrap()).join(" ");
    result["files"].as_array().unwrap().iter().map(line).collect()
}

pub fn mutations(calls: &[Call]) -> Vec<String> {
    calls.iter().filter(|call| call.is_mutation()).map(|call| format!("{} {}", call.operation, call.key)).collect()
}

/// Each key's ETag, headers and tags.
pub fn objects(bucket: &Bucket) -> BTreeMap<String, (String, Headers, Tags)> {
    let describe = |key: String| {
        let object = bucket.object(&key);
        (key, (object.etag, object.headers, object.tags))
    };
    bucket.keys().into_iter().map(describe).collect()
}

/// A release in which each file holds its own name.
pub fn files(aws: &Testbed, names: &[&str]) -> Props {
    aws.release(&names.iter().map(|name| (*name, *name)).collect::<Vec<_>>())
}

/// The stack `web`, whose resource `Site` has had these releases.
pub fn stack_after(aws: &Testbed, releases: &[Props]) -> Stack {
    let mut stack = aws.stack("web");
    releases.iter().for_each(|release| drop(stack.deploy(release).assert_success()));
    stack
}
