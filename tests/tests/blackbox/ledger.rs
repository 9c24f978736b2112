//! What the ledger remembers, and what follows when it is lost.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use testbed::{Props, Resource, SITE, Template, Testbed, zip_of};

use crate::support::*;

#[test]
fn an_owner_whose_marker_another_tool_has_removed_keeps_its_files_and_marks_them_again() {
    let aws = Testbed::start();
    let (mut docs, guide) = (aws.stack("docs"), files(&aws, &["guide"]).prefix("docs"));
    docs.deploy(&guide).assert_success();
    let mut root = deployed(&aws, &files(&aws, &["a"]));
    let claims = aws.site().markers();
    aws.site().edit_tags(|tags| tags.clear());
    root.deploy(files(&aws, &["b"])).assert_success();
    assert_eq!(aws.site().keys(), ["b", "docs/guide"]);
    docs.deploy(touched(&guide)).assert_success();
    assert_eq!(aws.site().markers(), claims);
}

#[test]
fn files_outlive_the_moment_in_which_an_update_has_taken_their_declared_marker_away() {
    const MARKER: &str = "cr-owned:docs/:0000aaaa";
    let aws = Testbed::start();
    let guide = files(&aws, &["guide"]).prefix("docs").set("OwnerTag", MARKER);
    let mut docs = aws.stack("docs");
    docs.deploy(Template::from(guide).marker(SITE, MARKER)).assert_success();
    docs.set_status("UPDATE_IN_PROGRESS");
    aws.site().edit_tags(|tags| tags.clear());
    deployed(&aws, &files(&aws, &["a"]));
    assert_eq!(aws.site().keys(), ["a", "docs/guide"]);
}

#[test]
fn one_source_key_for_every_build_is_pruned_beside_a_config_deployment() {
    let aws = Testbed::start();
    aws.stack("config").deploy(files(&aws, &["config.json"])).assert_success();
    let mut stack = aws.stack("web");
    for build in [1, 2] {
        aws.assets().put("site.zip", zip_of(&[(format!("{build}.js"), "x")]));
        stack
            .deploy(Props::from_keys(&["site.zip"]).unset("Prune").set("ServiceTimeout", 600 + build))
            .assert_success();
    }
    assert_eq!(aws.site().keys(), ["2.js", "config.json"]);
    assert_eq!(warnings(&stack), NONE);
}

#[test]
fn a_previous_zip_that_has_expired_strands_no_rollback_and_leaves_no_file() {
    let aws = Testbed::start();
    let old = aws.upload(zip_of(&[("old", "1")]));
    let mut stack = deployed(&aws, &Props::from_keys(&[&old]).unset("Prune").disposable());
    aws.assets().remove(&old);
    stack.deploy(missing_zip()).assert_failed(&["missing.zip"]);
    stack.deploy(files(&aws, &["new"]).unset("Prune").disposable()).assert_success();
    assert_eq!(aws.site().keys(), ["new"]);
    aws.assets().destroy();
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn a_rollback_to_a_folder_that_has_lost_files_deletes_none() {
    let aws = Testbed::start();
    for key in ["v1/a", "v1/b", "v2/a", "v2/b"] {
        aws.assets().put(key, key);
    }
    let mut stack = deployed(&aws, &Props::from_keys(&["v1/"]));
    aws.assets().remove("v1/b");
    stack.deploy(Template::from(Props::from_keys(&["v2/"])).then_a_sibling_fails()).assert_rolled_back();
    assert_eq!((aws.site().keys(), aws.site().text("a")), (vec!["a".into(), "b".into()], "v1/a".into()));
    assert_warned(&stack, "the source has changed");
}

#[test]
fn the_last_delete_of_a_resource_with_an_inferred_marker_takes_its_files() {
    let aws = Testbed::start();
    let site = cdk_resource("Site", &files(&aws, &["a"]).disposable());
    let mut stack = aws.stack("web");
    stack.deploy(Template::from(site).marker(SITE, "aws-cdk:cr-owned:0000aaaa")).assert_success();
    stack.deploy(Template::new()).assert_success();
    assert_eq!((aws.site().keys(), aws.site().ledger_keys()), (vec![], vec![]));
}

#[test]
fn a_ledger_that_is_lost_or_damaged_costs_no_file_and_comes_back() {
    use testbed::Bucket;
    for harm in [Bucket::delete_ledger, Bucket::delete_manifests, Bucket::damage_index, Bucket::damage_manifests] {
        let aws = Testbed::start();
        let (mut config, settings) = (aws.stack("config"), files(&aws, &["config.json", "shared"]));
        config.deploy(&settings).assert_success();
        let mut site = deployed(&aws, &files(&aws, &["1", "shared"]));
        harm(&aws.site());
        site.deploy(files(&aws, &["2"])).assert_success();
        assert_eq!(aws.site().keys(), ["1", "2", "config.json", "shared"]);
        config.deploy(touched(&settings)).assert_success();
        site.deploy(files(&aws, &["3"])).assert_success();
        assert_eq!(aws.site().keys(), ["3", "config.json", "shared"]);
    }
}

#[test]
fn it_holds_no_name_and_leaves_no_version_behind() {
    let aws = Testbed::start();
    aws.site().enable_versioning();
    let release = |name| files(&aws, &[name]).set("Files", json!({ "config": "hunter2" })).disposable();
    let mut stack = deployed(&aws, &release("unlisted-1"));
    stack.deploy(release("unlisted-2")).assert_success();
    for key in aws.site().ledger_keys() {
        let text = String::from_utf8_lossy(&aws.site().object(&key).body.to_bytes()).into_owned();
        assert!(!text.contains("unlisted") && !text.contains("hunter2"), "{key}: {text}");
    }
    stack.delete().assert_success();
    assert_eq!(aws.site().ledger_versions().len(), 0);
}

fn set_leases(aws: &Testbed, leases: Value) {
    let mut index = aws.site().ledger_index().unwrap();
    index["Leases"] = leases;
    aws.site().put(".bucket-deployer/index.json", index.to_string());
}

#[test]
fn it_leaves_with_the_last_owner_though_anothers_lease_has_yet_to_run_out() {
    let aws = Testbed::start();
    let mut stack = deployed(&aws, &files(&aws, &["a"]).prefix("app"));
    let until = UNIX_EPOCH.elapsed().unwrap().as_secs() + 3;
    set_leases(&aws, json!([{ "Token": "0", "Prefix": "docs/", "Who": "an earlier Delete", "Until": until }]));
    stack.delete().assert_success();
    assert_eq!(aws.site().ledger_keys(), NONE);
}

#[test]
fn it_leaves_though_the_lease_is_lost_during_its_removal() {
    let aws = Testbed::start().at_speed(10);
    let resource = Resource::new("Site", files(&aws, &["a"]));
    let mut stack = aws.stack("web");
    stack.deploy(resource.clone()).assert_success();
    stack.set_status("DELETE_IN_PROGRESS");
    stack.set_resource(&resource, Some(&stack.physical_id("Site")), "DELETE_IN_PROGRESS");
    let removal = aws.hold(|call| call.is_on_ledger("ListObjectVersions"));
    let delete = stack.delete_event(&stack.physical_id("Site"), &resource).send();
    removal.reached();
    // The next renewal finds the index changed, and reads it.
    let renewal = aws.hold(|call| call.is_on_index("GetObject"));
    set_leases(&aws, json!([]));
    renewal.reached();
    renewal.open();
    removal.open();
    delete.wait().assert_success();
    assert_eq!(aws.site().ledger_keys(), NONE);
}

#[test]
fn state_location_moves_it_to_another_bucket_where_a_neighbour_finds_it() {
    let aws = Testbed::start();
    let state = aws.create_bucket("state");
    state.enable_versioning();
    let mut site = deployed(&aws, &files(&aws, &["a", "shared"]).set("StateLocation", "state").disposable());
    let mut config = aws.stack("config");
    config.deploy(files(&aws, &["b", "shared"]).disposable()).assert_success();
    assert_eq!(state.ledger_index_of(SITE).unwrap()["Owners"].as_object().unwrap().len(), 2);
    site.delete().assert_success();
    assert_eq!(aws.site().keys(), ["b", "shared"]);
    config.delete().assert_success();
    assert!(aws.calls().iter().all(|call| call.bucket != SITE || !call.is_on_ledger("PutObject")));
    assert_eq!((state.ledger_versions().len(), aws.site().keys().len(), aws.site().tags().len()), (0, 0, 0));
}

/// The literals were computed apart from the code.
#[test]
fn version_1_of_the_index_and_of_a_manifest_is_read() {
    const ID: &str = "bucket-deployer:1:4a2c73f8993871c8d71d7b52:site/app/:---";
    const PART: &str = "00112233aabbccdd-ba0fe53d";
    // It names app/old and app/kept.
    const MANIFEST: &str = concat!(
        "42444d31",
        "e261c765876632da9184689c01000000000000010203040000000000000000000000000000",
        "eab7378419a432400af5b09d01000000000000010203040000000000000000000000000000"
    );
    let aws = Testbed::start();
    let stack = aws.stack("web");
    let resource = json!({ "Stack": stack.id(), "LogicalId": "Site" });
    let index = json!({
        "Version": 1, "Write": "0123456789abcdef", "Bucket": "site", "Requests": {}, "Leases": [],
        "Owners": { "3c59e353": {
            "Prefix": "app/", "Resource": resource, "Claims": true, "First": 1, "Latest": 2, "FoundEmpty": true,
            "ByCreate": true, "Accepted": true, "Run": "0011", "Manifest": { "Rows": 2, "Base": [PART], "Changes": [] }
        } }
    });
    aws.site().put(".bucket-deployer/index.json", index.to_string());
    aws.site().put(&format!(".bucket-deployer/manifests/3c59e353/{PART}"), hex::decode(MANIFEST).unwrap());
    for key in ["app/kept", "app/old", "app/upload"] {
        aws.site().put(key, "x");
    }

    let [old, new] =
        [missing_zip(), files(&aws, &["kept"])].map(|it| Resource::new("Site", it.prefix("app").unset("Prune")));
    stack.set_status("UPDATE_IN_PROGRESS");
    stack.update_event(ID, &old, &new).answer().assert_success();
    assert_eq!(aws.site().keys(), ["app/kept", "app/upload"]);
    let written = &aws.site().ledger_index().unwrap()["Owners"]["3c59e353"];
    for field in ["Prefix", "Resource", "Claims", "First", "FoundEmpty", "ByCreate", "Accepted"] {
        assert_eq!(written[field], index["Owners"]["3c59e353"][field], "{field}");
    }
}

#[test]
fn every_field_of_version_1_of_the_index_outlasts_a_neighbours_run() {
    let resource =
        json!({ "Stack": "arn:aws:cloudformation:us-east-1:123456789012:stack/other/1", "LogicalId": "Docs" });
    let requests = |direction: Value| {
        json!({
            "Latest": 4_000_000_002_u64, "NewestSent": 4_000_000_001_u64, "MovedBackTo": "aa", "Earlier": ["bb"],
            "Left": ["0000cccc"], "Turns": [["dd", 2, true]],
            "Newest": {
                "Id": "dd", "From": "ee", "To": "ff", "Direction": direction,
                "Answer": { "Id": "id", "Counts": [1, 2, 3], "NextUpdate": 5 }
            }
        })
    };
    let index = json!({
        "Version": 1, "Write": "0123456789abcdef", "Bucket": "site", "Crowded": true,
        "Owners": { "0000aaaa": {
            "Prefix": "docs/", "Resource": resource, "Marker": "cr-owned:docs:0000bbbb", "Claims": true, "First": 1,
            "Latest": 2, "FoundEmpty": false, "ByCreate": true, "ByDelete": true, "Accepted": true, "Retains": true,
            "RetainsSinceMove": true, "Departed": true, "Swept": true, "Holds": ["ff"], "Sources": [["11", "22"]],
            "Manifest": { "Rows": 2, "Base": ["33"], "Changes": ["44"] }, "Passed": "dd", "Run": "55",
            "Unfinished": { "Since": 3, "Distributions": ["E1"] }
        } },
        "Requests": {
            "1": requests(json!("Forward")), "2": requests(json!("Rollback")), "3": requests(json!("Unknown")),
            "4": requests(json!({ "Reverses": [4, 5] }))
        },
        "Leases": [{
            "Token": "55", "Prefix": "docs/", "Who": "one", "Resource": "1", "Since": 1, "Until": 4_000_000_000_u64,
            "Renewals": 2, "WritesTags": true, "StopFor": "another", "StopsWorkers": true, "Request": "dd"
        }],
        "Logs": { "1": {
            "Prefix": "docs/", "Resource": resource, "Records": "66",
            "RolledBack": { "Template": "77", "Withdrawn": ["88", "99"], "UndoneBy": "ee" }
        } }
    });
    let aws = Testbed::start();
    aws.site().put(".bucket-deployer/index.json", index.to_string());
    aws.site().set_tag("cr-owned:app:0000dddd", "true");
    deployed(&aws, &files(&aws, &["a"]).prefix("app").set("OwnerTag", "cr-owned:app:0000dddd"));
    let written = aws.site().ledger_index().unwrap();
    assert_ne!(written["Write"], index["Write"]);
    let requests = (1..=4).map(|key| format!("/Requests/{key}"));
    for path in requests.chain(["/Version", "/Crowded", "/Owners/0000aaaa", "/Leases", "/Logs"].map(str::to_owned)) {
        assert_eq!(written.pointer(&path), index.pointer(&path), "{path}");
    }
}

#[test]
fn a_delete_succeeds_though_it_may_not_record_what_its_filter_has_kept() {
    let aws = Testbed::start();
    let stack = deployed(&aws, &files(&aws, &["index.html", "kept"]).disposable());
    let resource = Resource::new("Site", files(&aws, &["index.html"]).disposable().set("Exclude", "kept"));
    aws.fail(testbed::Fault::Deny, |call| call.is_on_manifest("PutObject"));
    stack.set_status("DELETE_IN_PROGRESS");
    stack.delete_event(&stack.physical_id("Site"), &resource).answer().assert_success();
    assert_eq!(aws.site().keys(), ["kept"]);
}
