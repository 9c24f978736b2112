//! Work that cannot end in time is answered before Lambda's deadline.

use std::net::TcpListener;

use serde_json::json;
use testbed::process::Signal;
use testbed::{Completion, Ending, Fault, Function, FunctionConfig, Props, Service, Testbed};

use crate::support::*;

#[test]
fn each_is_answered_in_time() {
    together![
        a_stopped_worker,
        a_worker_stuck_in_cpu_work,
        a_silent_s3,
        a_body_that_never_ends,
        a_silent_cloudfront,
        a_silent_lambda,
        a_silent_cloudformation_is_done_without,
        an_invalidation_that_never_completes_is_a_success,
    ];
}

#[track_caller]
fn assert_ended_in_time(function: &Function) {
    for invocation in function.invocations() {
        assert!(matches!(invocation.ending, Ending::Returned(_)), "{:?}", invocation.ending);
    }
    assert_eq!(function.child_pids(), [0; 0], "a worker lives on");
}

fn a_stopped_worker() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    let gate = aws.hold(|call| call.is("UploadPart"));
    let pending = create(&aws, &function, &multipart(&aws)).send();
    gate.reached();
    assert!(function.signal_children(Signal::STOP));
    pending.wait().assert_failed(&["timed out", "while writing", "stopped responding"]);
    assert_ended_in_time(&function);
    assert_eq!(aws.site().open_uploads(), NONE);
    assert_serves_the_next_event(&aws, &function);
}

fn a_worker_stuck_in_cpu_work() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    // Every pattern nearly matches every name at every offset: some 10^11 steps, with no request between them.
    let names: Vec<_> = (0..1_000).map(|index| (format!("{}{index}", "a".repeat(1_000)), "")).collect();
    let patterns: Vec<_> = (0..2_000).map(|index| format!("*{}[b]{index}*", "?".repeat(100))).collect();
    let props =
        Props::from_keys(&[aws.upload(stored(&names))]).set("Rules", json!([{ "Match": patterns, "Stage": 2 }]));
    create(&aws, &function, &props).answer().assert_failed(&["timed out", "while reading", "CPU"]);
    assert_ended_in_time(&function);
    assert_serves_the_next_event(&aws, &function);
}

fn a_silent_s3() {
    let aws = Testbed::embedded();
    let never_accepts = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", never_accepts.local_addr().unwrap());
    let env = vec![("AWS_ENDPOINT_URL_S3".to_owned(), endpoint.clone())];
    let function = aws.function(FunctionConfig { timeout: SHORT, env, ..FunctionConfig::default() });
    create(&aws, &function, &files(&aws, &["a"])).answer().assert_failed(&["timed out", &endpoint, "VPC endpoint"]);
    assert_ended_in_time(&function);
    assert_eq!(function.invocations().len(), 1, "work without progress was continued");
}

fn a_body_that_never_ends() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    aws.assets().put("site.zip", stored(&[("a", "a")]));
    aws.fail(Fault::StallBody, |call| call.is("GetObject"));
    let response = create(&aws, &function, &Props::from_keys(&["site.zip"])).answer();
    response.assert_failed(&["timed out", "GetObject", "site.zip", aws.endpoint()]);
    assert_ended_in_time(&function);
}

fn a_silent_cloudfront() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    aws.fail(Fault::Stall, |call| call.service == Service::CloudFront);
    let response = create(&aws, &function, &files(&aws, &["a"]).set("DistributionId", "E1")).answer();
    response.assert_failed(&["timed out", "CreateInvalidation", "E1", aws.endpoint()]);
    assert_ended_in_time(&function);
}

fn a_silent_lambda() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    aws.fail(Fault::Stall, |call| call.key == "b" || call.is("Invoke"));
    let response = create(&aws, &function, &files(&aws, &["a", "b"])).answer();
    response.assert_failed(&["timed out", "1 of 2 files", "Lambda's endpoint", "VPC endpoint"]);
    assert_ended_in_time(&function);
}

fn a_silent_cloudformation_is_done_without() {
    let aws = Testbed::embedded();
    aws.site().put("stale", "x");
    aws.fail(Fault::Stall, |call| call.service == Service::CloudFormation);
    create(&aws, &function(&aws), &files(&aws, &["a"])).answer().assert_success();
    assert_eq!(aws.site().keys(), ["a"]);
}

fn an_invalidation_that_never_completes_is_a_success() {
    let aws = Testbed::embedded();
    let function = short_function(&aws);
    aws.cloudfront().set_distribution("E1", Completion::Never);
    let response = create(&aws, &function, &files(&aws, &["a"]).set("DistributionId", "E1")).answer();
    assert_eq!(response.assert_success().data("InvalidationStatus"), "InProgress");
    assert_eq!(aws.cloudfront().invalidations().len(), 1);
    assert_ended_in_time(&function);
}
