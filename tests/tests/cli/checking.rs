//! `check`.

use serde_json::json;
use testbed::{Completion, FunctionConfig, Resource, SITE, Template, Testbed};

use crate::support::*;

#[test]
fn it_finds_each_kind_of_difference_and_repairs_it() {
    let aws = Testbed::start();
    aws.cloudfront().set_distribution("E1", Completion::AfterPolls(0));
    let props =
        aws.release(&[("bytes", "one"), ("env.js", "@"), ("headers.css", "css"), ("missing", "x"), ("same", "x")]);
    let rules = json!([{ "Match": "*.css", "CacheControl": "max-age=9" }, { "Match": "env.js", "Substitute": { "@": "prod" } }]);
    stack_after(
        &aws,
        &[props.set("Rules", rules).set("Exclude", "uploads/*").set("DistributionId", "E1").set("Rewrite", "Always")],
    );
    aws.stack("docs").deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    aws.site().put("uploads/cv.pdf", "x");
    let (shell, released) = (Shell::new(&aws), objects(&aws.site()));
    assert_eq!(
        shell.run("check --stack web").ok().out,
        "s3://site/ and release 1: 0 missing, 0 changed, 0 stray; 5 files as released\n"
    );
    shell.run("check --repair --stack web").ok();
    assert_eq!(aws.cloudfront().invalidations().len(), 1);

    aws.site().put("bytes", "two");
    aws.site().put_with("headers.css", "css", &[("content-type", "text/css")]);
    aws.site().remove("missing");
    aws.site().put("stray", "x");
    let start = aws.call_count();
    let ran = shell.run("check --stack web").exits(4, &["--repair"]);
    let lines = "changed bytes  (its bytes differ)\nchanged headers.css  (its headers differ: cache-control)\nmissing missing\nstray   stray  (no source names it)\n";
    assert!(ran.out.starts_with(lines), "{}", ran.out);
    let result = shell.run("check --stack web --json").exits(4, &[]).json();
    assert_eq!(
        (&result["differs"], &result["release"], &result["error"]["code"]),
        (&json!(true), &json!(1), &json!(4))
    );
    assert_eq!(mutations(&aws.calls_since(start)), NONE);

    shell.run("check --repair --stack web").ok();
    assert_eq!(objects(&aws.site()), released);
    assert_eq!(aws.cloudfront().invalidations().len(), 2);
    shell.run("check --stack web").ok();
}

#[test]
fn what_a_rule_keeps_is_no_difference_but_a_stray_that_it_matches_is() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "*.js", "KeepFor": "7d" }, { "Match": "*.css", "KeepPrevious": true }]);
    stack_after(&aws, &[["1.js", "1.css"], ["2.js", "2.css"]].map(|names| files(&aws, &names).set("Rules", &rules)));
    let (shell, released) = (Shell::new(&aws), objects(&aws.site()));
    shell.run("check --stack web").ok();
    shell.run("check --repair --stack web").ok();
    assert_eq!(objects(&aws.site()), released);
    aws.site().put("miner.js", "x");
    assert!(shell.run("check --stack web").exits(4, &[]).out.starts_with("stray   miner.js  (KeepFor"));
}

#[test]
fn an_acl_and_a_lifecycle_rules_class_are_no_difference() {
    let aws = Testbed::embedded();
    stack_after(&aws, &[files(&aws, &["a", "b"]).set("SystemMetadata", json!({ "acl": "public-read" }))]);
    aws.site().transition("a", "STANDARD_IA");
    let shell = Shell::new(&aws);
    shell.run("check --stack web").ok();
    aws.site().transition("b", "GLACIER");
    assert_eq!(actions(&shell.run("check --stack web --json").exits(4, &[]).json()), ["change b headers"]);
}

#[test]
fn a_stack_on_the_cdks_handler_is_checked_and_rolled_back_and_gets_no_tag() {
    let aws = Testbed::embedded();
    let mut stack = aws.stack_with("web", &aws.function(FunctionConfig::cdk_handler()));
    for name in ["1.html", "2.html"] {
        let resource = Resource::new("Site", files(&aws, &[name, "font.woff2"])).of_type("Custom::CDKBucketDeployment");
        stack.deploy(Template::from(resource).marker(SITE, "aws-cdk:cr-owned:0000aaaa")).assert_success();
    }
    let (shell, tags) = (Shell::new(&aws), aws.site().tags());
    shell.run("check --stack web").ok();
    shell.run("plan --stack web").exits(0, &["The CDK's handler made this resource"]);
    shell.run("rollback --yes --stack web").ok();
    assert_eq!(aws.site().keys(), ["1.html", "font.woff2"]);
    assert_eq!((aws.site().tags(), aws.site().tagged_keys().len()), (tags, 0));
}

#[test]
fn a_repair_of_a_resource_that_the_ledger_lacks_does_not_make_its_files_those_of_a_plain_deploy() {
    let aws = Testbed::start();
    stack_after(&aws, &[files(&aws, &["theirs"])]);
    aws.site().delete_ledger();
    let shell = Shell::new(&aws);
    shell.run("check --repair --stack web").ok();
    // A plain deploy then deletes only what it has published itself.
    aws.deny("s3:GetBucketTagging");
    shell.folder("dist", &[("mine", "x")]);
    shell.run("deploy dist s3://site --prune --yes").ok();
    assert_eq!(aws.site().keys(), ["mine", "theirs"]);
}
