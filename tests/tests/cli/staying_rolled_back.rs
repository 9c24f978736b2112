//! What happens after a `rollback`, and during one.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use testbed::process::{Signal, signal};
use testbed::{Ending, Fault, FunctionConfig, Props, Resource, SITE, Stack, Template, Testbed, zip_of};

use crate::support::*;

const CDK_TYPE: &str = "Custom::CDKBucketDeployment";

fn build(aws: &Testbed, number: u32) -> Props {
    let files = [("index.html".to_owned(), format!("page {number}")), (format!("{number}.js"), "js".to_owned())];
    aws.release(&files).set("Label", format!("commit{number}"))
}

#[track_caller]
fn assert_live(aws: &Testbed, number: u32) {
    assert_eq!(aws.site().keys(), [format!("{number}.js"), "index.html".to_owned()]);
    assert_eq!(aws.site().text("index.html"), format!("page {number}"));
}

/// The stack names the last of `releases`, and the one before it is live.
fn rolled_back(aws: &Testbed, releases: &[Props]) -> (Stack, Shell) {
    let (stack, shell) = (stack_after(aws, releases), Shell::new(aws));
    shell.run("rollback --stack web --yes").ok();
    (stack, shell)
}

/// Each release with its marks, from the newest to the oldest.
fn marks(shell: &Shell) -> Vec<String> {
    let row = |row: &Value| {
        let marks = ["live", "withdrawn", "present"].into_iter().filter(|mark| row[mark] == true);
        marks.fold(row["number"].to_string().replace('"', ""), |text, mark| text + " " + mark)
    };
    shell.json("history --stack web")["releases"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn history_shows_the_rollback_and_check_compares_with_what_is_live() {
    let aws = Testbed::start();
    let (_, shell) = rolled_back(&aws, &[build(&aws, 1), build(&aws, 2).set("Exclude", "uploads/*")]);
    assert_eq!(marks(&shell), ["2 withdrawn present", "1 live"]);
    let text = shell.run("history --stack web").ok().out;
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[1].starts_with("-        20") && lines[1].ends_with("rollback to 1"), "{text}");
    assert!(lines[2].contains("commit2  deployed (withdrawn, in the template)"), "{text}");
    assert!(lines[3].contains("commit1  deployed (live)"), "{text}");

    shell.run("check --stack web").exits(0, &["Release 1 is live. The template still names release 2"]);
    aws.site().remove("1.js");
    aws.site().put("uploads/cv.pdf", "x");
    assert_eq!(actions(&shell.json("check --repair --stack web")), ["add 1.js new"]);
    assert_eq!(aws.site().keys(), ["1.js", "index.html", "uploads/cv.pdf"]);

    aws.deny_on_ledger("s3:GetObject");
    shell.run("check --repair --stack web").exits(2, &["may undo a rollback"]);
}

#[test]
fn an_update_that_keeps_the_withdrawn_build_is_refused_and_a_new_build_ends_the_rollback() {
    let aws = Testbed::start();
    let (mut stack, shell) = rolled_back(&aws, &[build(&aws, 1), build(&aws, 2)]);
    let (header, start) = (json!({ "cache-control": "no-cache" }), aws.call_count());
    for change in [
        build(&aws, 2).set("SystemMetadata", &header),
        build(&aws, 2).set("SystemMetadata", &header),
        build(&aws, 2).set("Files", json!({ "config.json": "{}" })),
    ] {
        stack.deploy(change).assert_failed(&[
            "a rollback has withdrawn",
            "deploy a new build",
            "rollback N --stack web",
        ]);
    }
    assert!(!aws.calls_since(start).iter().any(|call| call.is_write() || call.is_delete()));
    shell.run("check --stack web").ok();

    stack.deploy(build(&aws, 3)).assert_success();
    stack.deploy(build(&aws, 3).set("SystemMetadata", &header)).assert_success();
    assert_live(&aws, 3);
    assert_eq!(marks(&shell)[0], "7 live present");

    // The other way out.
    shell.run("rollback commit1 --stack web --yes").ok();
    stack.deploy(build(&aws, 3)).assert_failed(&["a rollback has withdrawn"]);
    shell.run("rollback 7 --stack web --yes").ok();
    stack.deploy(build(&aws, 3)).assert_success();
    assert_live(&aws, 3);
}

#[test]
fn a_function_that_cannot_read_its_stack_keeps_the_live_build_and_check_knows() {
    let aws = Testbed::start();
    let mut stack = stack_after(&aws, &[build(&aws, 1), build(&aws, 2).set("ServiceTimeout", 600), build(&aws, 2)]);
    let shell = Shell::new(&aws);
    shell.run("rollback 1 --stack web --yes").ok();
    aws.deny("cloudformation:DescribeStacks");
    // This reverses the last update, as CloudFormation's rollback would.
    stack.deploy(build(&aws, 2).set("ServiceTimeout", 600)).assert_success();
    aws.clear_hooks();
    shell.run("check --repair --stack web").exits(0, &["Release 1 is live. The template still names release 4"]);
    assert_live(&aws, 1);
}

#[test]
fn an_update_is_refused_though_its_first_reply_shows_the_last_rollback() {
    let aws = Testbed::start();
    let (template, changed) = (build(&aws, 2), build(&aws, 2).set("ServiceTimeout", 600));
    let (mut stack, shell) = (stack_after(&aws, &[build(&aws, 1), template.clone()]), Shell::new(&aws));
    stack.deploy(&changed).assert_success();
    shell.run("rollback 1 --stack web --yes").ok();
    // The command is followed by what looks like CloudFormation's rollback of that update, and then by the update again.
    let (id, [template, changed]) =
        (stack.physical_id("Site"), [template, changed].map(|it| Resource::new("Site", it)));
    stack.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
    stack.update_event(&id, &changed, &template).answer().assert_success();
    let lease = aws.hold(|call| call.is_on_index("PutObject"));
    let update = stack.update_event(&id, &template, &changed).send();
    lease.reached();
    stack.set_status("UPDATE_IN_PROGRESS");
    lease.open();
    update.wait().assert_failed(&["a rollback has withdrawn"]);
    assert_live(&aws, 1);
}

#[test]
fn a_failed_update_does_not_end_in_the_withdrawn_build_when_the_ledger_is_lost_under_its_rollback() {
    let aws = Testbed::start();
    let (mut stack, _shell) = rolled_back(&aws, &[build(&aws, 1), build(&aws, 2)]);
    let (bucket, has_failed) = (aws.site(), AtomicBool::new(false));
    aws.after_request(move |call| {
        has_failed.fetch_or(call.is_write() && call.key == "3.js", Ordering::SeqCst);
        if call.is_write() && call.key == "1.js" && has_failed.swap(false, Ordering::SeqCst) {
            bucket.delete_ledger();
        }
    });
    stack.deploy(Template::from(build(&aws, 3)).then_a_sibling_fails()).assert_rolled_back();
    assert_live(&aws, 1);
}

#[test]
fn a_move_with_a_new_build_ends_the_rollback_though_a_sibling_stays_at_the_old_place() {
    let aws = Testbed::start();
    let template = |site: Props| Template::new().site("Site", site).site("Config", files(&aws, &["config.json"]));
    let mut stack = aws.stack("web");
    for number in [1, 2] {
        stack.deploy(template(build(&aws, number))).assert_success();
    }
    Shell::new(&aws).run("rollback --stack web --resource Site --yes").ok();
    for prefix in ["app", ""] {
        stack.deploy(template(build(&aws, 3).prefix(prefix))).assert_success();
        stack.deploy(template(build(&aws, 2).prefix(prefix))).assert_success();
        stack.deploy(template(build(&aws, 2).prefix(prefix).set("ServiceTimeout", 600))).assert_success();
        assert_eq!(aws.site().text(format!("{prefix}/index.html").trim_start_matches('/')), "page 2");
    }
}

#[test]
fn a_new_config_beside_the_withdrawn_build_is_no_new_build() {
    let aws = Testbed::start();
    let release = |site: u32, config: u32| {
        let site = zip_of(&[("index.html", format!("page {site}")), ("app.js", "js".to_owned())]);
        Props::from_keys(&[aws.upload(zip_of(&[("config.json", config.to_string())])), aws.upload(site)])
    };
    let (mut stack, _) = rolled_back(&aws, &[release(1, 1), release(2, 2)]);
    stack.deploy(release(2, 3)).assert_failed(&["a rollback has withdrawn"]);
    stack.deploy(release(3, 2)).assert_success();
    assert_eq!(aws.site().text("index.html"), "page 3");
}

#[test]
fn a_failed_update_brings_back_what_was_live() {
    let aws = Testbed::start();
    let with = |number: u32, cache: &str| {
        let rule = json!([{ "Match": "index.html", "CacheControl": cache, "Substitute": { "page": "secret" } }]);
        build(&aws, number).set("Rules", rule)
    };
    let (mut stack, shell) = rolled_back(&aws, &[with(1, "max-age=1"), with(2, "max-age=2")]);
    let live = objects(&aws.site());
    for _ in 0..2 {
        stack.deploy(Template::from(with(3, "max-age=3")).then_a_sibling_fails()).assert_rolled_back();
        assert_eq!(objects(&aws.site()), live);
    }
    aws.fail_times(1, Fault::Deny, |call| call.is_write() && call.key == "index.html");
    stack.deploy(with(4, "max-age=4")).assert_failed(&["index.html"]);
    assert_eq!(objects(&aws.site()), live);
    shell.run("check --stack web").ok();
    stack.deploy(with(2, "no-cache")).assert_failed(&["a rollback has withdrawn"]);

    let ledger: String =
        aws.site().ledger_keys().iter().map(|key| format!("{:?}", aws.site().object(key).body)).collect();
    assert!(ledger.contains("max-age=1") && !ledger.contains("secret") && !ledger.contains("index.html"), "{ledger}");
}

#[test]
fn what_the_function_cannot_bring_back_is_left_to_a_repair() {
    let aws = Testbed::start();
    let with = |number: u32| build(&aws, number).set("Files", json!({ "env": format!("api-{number}") }));
    let (mut stack, shell) = (stack_after(&aws, &[with(1), with(2)]), Shell::new(&aws));
    shell.run("rollback --stack web --yes --values old").ok();
    let live = objects(&aws.site());
    stack.deploy(Template::from(with(3)).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(aws.site().text("index.html"), "page 3");
    shell.run("check --repair --stack web").ok();
    assert_eq!(objects(&aws.site()), live);
}

#[test]
fn each_further_rollback_goes_further_back_and_never_to_a_withdrawn_release() {
    let aws = Testbed::start();
    let (mut stack, shell) = rolled_back(&aws, &[1, 2, 3].map(|number| build(&aws, number)));
    assert_live(&aws, 2);
    shell.run("rollback --stack web --yes").ok();
    assert_live(&aws, 1);
    shell.run("rollback --stack web --yes").exits(2, &["No release went out before release 1"]);
    stack.deploy(build(&aws, 4)).assert_success();
    shell.run("rollback --stack web --yes").ok();
    assert_live(&aws, 1);
    assert_eq!(marks(&shell), ["4 withdrawn present", "3 withdrawn", "2 withdrawn", "1 live"]);
}

#[test]
fn other_values_are_named_and_the_user_chooses() {
    let aws = Testbed::start();
    let release = |number: u32| {
        let api = format!("api-{number}");
        aws.release(&[("index.html", format!("{number} <a> <b>"))])
            .set("Files", json!({ "env": api, "same": "x" }))
            .set("SourceMarkers", json!([{ "<a>": api }]))
            .set("Rules", json!([{ "Match": "*.html", "Substitute": { "<b>": api } }]))
    };
    let (mut stack, shell) = (stack_after(&aws, &[release(1), release(2)]), Shell::new(&aws));
    let (texts, start) = (|| ["index.html", "env"].map(|key| aws.site().text(key)), aws.call_count());
    let words = ["Files.env, SourceMarkers[0].<a>, Rules[0].Substitute.<b>,", "--values old or --values present"];
    shell.run("rollback --stack web --dry-run").exits(0, &words);
    shell.run("rollback --stack web --yes").exits(3, &words);
    assert_eq!(mutations(&aws.calls_since(start)), NONE);

    shell.run("rollback --stack web --yes --values present").ok();
    assert_eq!(texts(), ["1 api-2 api-2", "api-2"]);
    shell.run("check --stack web").ok();
    stack.deploy(Template::from(release(3)).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!(texts(), ["1 api-2 api-2", "api-2"]);
    shell.run("rollback 1 --stack web --yes --values old").ok();
    assert_eq!(texts(), ["1 api-1 api-1", "api-1"]);
    shell.run("check --stack web").ok();
}

#[test]
fn the_next_update_restores_its_own_acl_and_headers() {
    let aws = Testbed::embedded();
    let release = |name| files(&aws, &[name, "same.css"]);
    let public = release("1").set("SystemMetadata", json!({ "acl": "public-read", "cache-control": "max-age=1" }));
    let (mut stack, _) = rolled_back(&aws, &[public, release("2")]);
    let last_write = || aws.calls().into_iter().rfind(|call| call.is_write() && call.key == "same.css").unwrap();
    assert_eq!(last_write().header("x-amz-acl"), Some("public-read"));
    stack.deploy(release("3")).assert_success();
    assert_eq!((last_write().header("x-amz-acl"), last_write().header("cache-control")), (None, None));
}

#[test]
fn beside_a_config_deployment_the_next_prune_takes_what_only_the_old_release_had() {
    let aws = Testbed::start();
    let template = |number| Template::new().site("Site", build(&aws, number)).site("Config", files(&aws, &["config"]));
    let mut stack = aws.stack("web");
    [1, 2].into_iter().for_each(|number| drop(stack.deploy(template(number)).assert_success()));
    Shell::new(&aws).run("rollback --stack web --resource Site --yes").ok();
    assert_eq!(aws.site().keys(), ["1.js", "config", "index.html"]);
    stack.deploy(template(3)).assert_success();
    assert_eq!(aws.site().keys(), ["3.js", "config", "index.html"]);
}

#[test]
fn an_update_has_the_last_word_over_a_command_that_writes_or_is_suspended() {
    for (command, is_suspended) in [("rollback --yes", false), ("check --repair", false), ("rollback --yes", true)] {
        let aws = Testbed::start().at_speed(4);
        let (mut stack, shell) = (stack_after(&aws, &[build(&aws, 1), build(&aws, 2)]), Shell::new(&aws));
        ["2.js", "index.html"].into_iter().for_each(|key| aws.site().remove(key));
        let gate = aws.hold(|call| call.is_write() && ["1.js", "2.js"].contains(&&*call.key));
        let (running, next) = (shell.spawn(&format!("{command} --stack web")), build(&aws, 3));
        gate.reached();
        std::thread::scope(|scope| {
            if is_suspended {
                signal(running.id(), Signal::STOP);
            }
            let update = scope.spawn(|| stack.deploy(next).assert_success());
            let is_asked = || aws.site().ledger_index().unwrap()["Leases"][0]["StopFor"].is_string();
            while !is_asked() && !update.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            gate.open();
        });
        signal(running.id(), Signal::CONT);
        Ran::of(running).exits(1, &["given way"]);
        assert_live(&aws, 3);
        assert_eq!(marks(&shell), ["3 live present", "2", "1"]);
    }
}

#[test]
fn a_hotswap_is_a_release() {
    let aws = Testbed::start();
    let template = |props| {
        Template::from(Resource::new("Site", props).of_type(CDK_TYPE)).marker(SITE, "aws-cdk:cr-owned:0000aaaa")
    };
    let hotswap = |props: Props| {
        let event =
            json!({ "RequestType": "Update", "ResponseURL": "-", "StackId": "-", "ResourceProperties": props.0 });
        aws.function(FunctionConfig::default()).invoke(event).ending
    };
    let (mut stack, shell) = (aws.stack("web"), Shell::new(&aws));
    stack.deploy(template(build(&aws, 1))).assert_success();
    [2, 3].into_iter().for_each(|number| assert!(matches!(hotswap(build(&aws, number)), Ending::Returned(_))));
    assert_eq!(marks(&shell), ["1.2 live", "1.1", "1 present"]);
    shell.run("check --stack web").exits(0, &["Release 1.2 is live"]);
    shell.run("rollback --stack web --yes").ok();
    assert_live(&aws, 2);
    stack.deploy(template(build(&aws, 4))).assert_success();
    assert_eq!(marks(&shell), ["2 live present", "1.2 withdrawn", "1.1", "1"]);
    shell.run("rollback --stack web --yes").ok();
    assert!(matches!(hotswap(build(&aws, 4).set("Label", "again")), Ending::Errored(_)));
    assert_live(&aws, 2);
}

#[test]
fn the_history_and_the_rollback_go_on_across_a_rename_and_leave_with_the_stack() {
    let aws = Testbed::start();
    aws.site().enable_versioning();
    let (mut stack, shell) = rolled_back(&aws, &[1, 2].map(|number| build(&aws, number).disposable()));
    let renamed = |number| Template::new().site("Pages", build(&aws, number).disposable());
    stack.deploy(renamed(2)).assert_failed(&["a rollback has withdrawn"]);
    assert_live(&aws, 1);
    stack.deploy(renamed(3)).assert_success();
    assert_eq!(marks(&shell), ["3 live present", "2 withdrawn", "1"]);
    shell.run("rollback --stack web --yes").ok();
    assert_live(&aws, 1);
    stack.delete().assert_success();
    assert_eq!((aws.site().keys().len(), aws.site().ledger_versions().len()), (0, 0));
}

#[test]
fn the_history_goes_on_across_the_migration_from_the_cdks_handler() {
    let aws = Testbed::embedded();
    let (mut stack, shell) = (aws.stack("web"), Shell::new(&aws));
    let by_cdk = aws.function(FunctionConfig::cdk_handler());
    let old = Resource::new("SiteCustomResource", files(&aws, &["1.html"])).of_type(CDK_TYPE).served_by(&by_cdk);
    stack.deploy(Template::from(old).marker(SITE, "aws-cdk:cr-owned:0000aaaa")).assert_success();
    let new = Resource::new("SiteDeployment", files(&aws, &["2.html"])).of_type(CDK_TYPE);
    stack.deploy(Template::from(new).marker(SITE, "aws-cdk:cr-owned:0000bbbb")).assert_success();
    assert_eq!(marks(&shell), ["2 live present", "1"]);
    shell.run("rollback --stack web --yes").ok();
    assert_eq!(aws.site().keys(), ["1.html"]);
}

#[test]
fn check_stays_green_when_a_grace_period_ends() {
    let aws = Testbed::start();
    let release = |name| files(&aws, &[name]).set("Rules", json!([{ "Match": "*.js", "KeepFor": "1s" }]));
    stack_after(&aws, &[release("1.js"), release("2.js")]);
    std::thread::sleep(std::time::Duration::from_secs(3));
    let shell = Shell::new(&aws);
    assert_eq!(actions(&shell.json("plan --stack web")), ["delete 1.js stale"]);
    shell.run("check --stack web").ok();
}
