//! What users of the AWS CLI, and of any command, expect.

use testbed::{ACCESS_KEY, Fault, SECRET_KEY, Testbed};

use crate::support::*;

#[test]
fn the_profile_region_and_endpoint_come_from_flags() {
    let (aws, other) = (Testbed::start(), Testbed::embedded());
    let mut shell = Shell::new(&other);
    shell.env.retain(|name, _| !name.ends_with("REGION"));
    // As in the AWS CLI, the flag outranks keys in the environment.
    shell.env.insert("AWS_ACCESS_KEY_ID".into(), "from-the-environment".into());
    shell.write(".aws/config", "[profile work]\nregion = eu-west-1\n");
    shell.write(
        ".aws/credentials",
        format!("[work]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"),
    );
    shell.write("dist/a.txt", "a");

    for (flag, region) in [("", "eu-west-1"), (" --region ap-south-1", "ap-south-1")] {
        let before = aws.call_count();
        shell.run(&format!("--profile work deploy dist s3://site --endpoint-url {}{flag}", aws.endpoint())).ok();
        let first = &aws.calls_since(before)[0];
        assert_eq!(first.region, region);
        assert!(first.header("authorization").unwrap().contains(&format!("Credential={ACCESS_KEY}/")));
    }
    assert_eq!(aws.site().text("a.txt"), "a");
    assert_eq!(other.call_count(), 0);
}

#[test]
fn missing_credentials_and_buckets_are_named() {
    let aws = Testbed::start();
    let mut shell = Shell::new(&aws);
    shell.write("dist/a.txt", "a");
    shell.run("deploy dist s3://no-such-bucket").exits(1, &["no-such-bucket", "NoSuchBucket"]);
    shell.run("owners site --profile typo").exits(1, &["typo"]);
    shell.env.retain(|name, _| !name.contains("ACCESS_KEY"));
    let result = shell.run("owners site --json").exits(1, &["credentials", "--profile"]).json();
    assert_eq!(result["error"]["code"], 1);
}

#[test]
fn malformed_arguments_exit_with_2() {
    let aws = Testbed::embedded();
    let shell = Shell::new(&aws);
    for (line, word) in [
        ("deploy dist site", "s3://"),
        ("deploy s3://site", "required"),
        ("plan dist s3:///docs", "bucket's name"),
        ("owners s3://site/docs", "whole bucket"),
        ("owners site --endpoint-url localhost", "http://"),
        ("package dist", "--output"),
        ("package dist --output a.zip --parameters", "--parameters"),
        ("package dist --upload s3://assets --parameters=One", "two different names"),
        ("package dist --upload s3://assets/a*b --parameters", "shell"),
    ] {
        shell.run(line).exits(2, &[word]);
    }
    assert_eq!(aws.call_count(), 0);
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let aws = Testbed::embedded();
    let shell = Shell::new(&aws);
    for command in ["package", "plan", "deploy", "owners", "completions"] {
        let help = shell.run(&format!("{command} --help")).ok().out;
        assert!(help.split_once("Examples:").unwrap().1.contains(&format!("bucket-deployer {command}")));
    }
    for name in ["bash", "zsh", "fish"] {
        assert!(shell.run(&format!("completions {name}")).ok().out.contains("prune"));
    }
}

#[test]
fn a_key_cannot_steer_the_terminal_or_forge_a_line() {
    let aws = Testbed::embedded();
    let shell = Shell::new(&aws);
    shell.write("dist/a\x1b[2J\ndelete b", "a");
    let ran = shell.run("plan dist s3://site").ok();
    assert!(ran.out.starts_with("add    a\\u{1b}[2J\\ndelete b  (new)\n"), "{ran:?}");
    assert_eq!(shell.json("plan dist s3://site")["files"][0]["key"], "a\x1b[2J\ndelete b");
}

#[test]
fn a_closed_pipe_does_not_stop_a_deployment() {
    let aws = Testbed::embedded();
    let shell = Shell::new(&aws);
    shell.folder("dist", &[("a.txt", "a"), ("index.html", "b")]);
    aws.fail(Fault::Delay(std::time::Duration::from_millis(300)), |call| call.is_write());
    let mut child = shell.spawn("deploy dist s3://site");
    drop(child.stdout.take());
    Ran::of(child).ok();
    assert_eq!(aws.site().keys(), ["a.txt", "index.html"]);
}
