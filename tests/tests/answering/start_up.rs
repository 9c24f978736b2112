//! Failures before any work.

use serde_json::json;
use testbed::{Ending, FunctionConfig, Program, Testbed, paths};

use crate::support::*;

#[test]
fn an_unusable_certificate_bundle_is_answered() {
    let aws = Testbed::embedded();
    let empty = tempfile::NamedTempFile::new().unwrap();
    for path in [empty.path().to_owned(), empty.path().with_extension("missing")] {
        let path = path.to_str().unwrap();
        let env = vec![("AWS_CA_BUNDLE".to_owned(), path.to_owned())];
        let function = aws.function(FunctionConfig { env, ..FunctionConfig::default() });
        create(&aws, &function, &files(&aws, &["a"])).answer().assert_failed(&["start-up", "AWS_CA_BUNDLE", path]);
    }
}

#[test]
fn a_worker_that_cannot_be_run_is_answered() {
    let aws = Testbed::embedded();
    let binary = paths::handler_binary();
    let folder = tempfile::tempdir_in(binary.parent().unwrap()).unwrap();
    let bootstrap = folder.path().join("bootstrap");
    std::fs::hard_link(binary, &bootstrap).unwrap();
    let function =
        aws.function(FunctionConfig { program: Program::Binary(bootstrap.clone()), ..FunctionConfig::default() });
    create(&aws, &function, &files(&aws, &["a"])).answer().assert_success();
    std::fs::remove_file(bootstrap).unwrap();
    create(&aws, &function, &files(&aws, &["b"])).answer().assert_failed(&["start-up", "cannot be run"]);
}

#[test]
fn a_payload_with_nobody_to_answer_is_an_error_for_the_caller() {
    let aws = Testbed::embedded();
    let function = function(&aws);
    for payload in [json!(null), json!([1]), json!({}), json!({ "RequestType": "Destroy" })] {
        let Ending::Errored(error) = function.invoke(payload).ending else { panic!("expected an error") };
        assert!(error["errorMessage"].as_str().unwrap().contains("no CloudFormation"), "{error}");
    }
    assert_serves_the_next_event(&aws, &function);
}

#[test]
fn a_continuation_of_an_unknown_version_is_answered() {
    let aws = Testbed::embedded();
    let mut event = create(&aws, &function(&aws), &files(&aws, &["a"]));
    event.json["Continuation"] = json!({ "Version": 99 });
    event.answer().assert_failed(&["version", "Deploy again"]);
    assert_eq!(aws.site().keys(), NONE);
}
