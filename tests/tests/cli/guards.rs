//! What keeps `deploy --prune` from costing a site.

use testbed::{Testbed, zip_of};

use crate::support::*;

#[test]
fn max_deletes_stops_a_deployment_and_its_plan_before_any_write() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("dist/new", "new");
    ["a", "b"].iter().for_each(|key| drop(aws.site().put(key, "x")));
    for command in ["plan", "deploy"] {
        shell.run(&format!("{command} dist s3://site --prune --max-deletes 50%")).exits(2, &["2 of the 2", "\"a\""]);
    }
    shell.run("deploy dist s3://site --prune --max-deletes half").exits(2, &["MaxDeletes", "25%"]);
    assert_eq!(mutations(&aws.calls()), NONE);
    shell.run("deploy dist s3://site --prune --max-deletes 2").ok();
    assert_eq!(aws.site().keys(), ["new"]);
}

#[test]
fn an_empty_folder_beside_another_source_deletes_nothing() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("config/config.json", "{}");
    std::fs::create_dir(shell.path("dist")).unwrap();
    aws.site().put("index.html", "x");
    shell.run("deploy dist config s3://site --prune").exits(2, &["dist is empty", "AllowEmpty"]);
    assert_eq!(aws.site().keys(), ["index.html"]);
}

#[test]
fn a_source_under_the_pruned_prefix_is_spared() {
    let aws = Testbed::start();
    aws.site().put("site.zip", zip_of(&[("index.html", "x")]));
    let result = Shell::new(&aws).json("deploy s3://site/site.zip s3://site --prune");
    assert_eq!(actions(&result), ["add index.html new", "spare site.zip doubt"]);
    assert_eq!(aws.site().keys(), ["index.html", "site.zip"]);
}

#[test]
fn a_bucket_without_a_free_tag_may_have_owners_that_nothing_shows() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("dist/new", "new");
    aws.site().put("pr-51/index.html", "x");
    aws.site().edit_tags(|tags| tags.extend((0..50).map(|index| (format!("tag-{index}"), "x".to_owned()))));
    let result = shell.json("deploy dist s3://site --prune");
    assert_eq!(actions(&result), ["add new new", "spare pr-51/index.html doubt"]);
}

#[test]
fn a_file_that_is_written_over_a_stacks_keeps_its_record() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("dist/vendor.js", "mended");
    aws.site().set_tag("cr-owned:1a2b3c4d", "true");
    aws.site().put("vendor.js", "x");
    aws.site().set_object_tag("vendor.js", "cr-owners", "v1 known 1a2b3c4d 5e6f7a8b+");
    shell.run("deploy dist s3://site --yes").ok();
    assert_eq!(aws.site().text("vendor.js"), "mended");
    assert_eq!(aws.site().object_tags("vendor.js")["cr-owners"], "v1 known 1a2b3c4d 5e6f7a8b+");
}

#[test]
fn keep_for_spares_a_dropped_file_until_its_time_is_over() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("site.yaml", "Rules: [{ Match: '*.js', KeepFor: 12h }]");
    let run = |command: &str, number: u32| {
        shell.write(&format!("{number}/{number}.js"), "code");
        actions(&shell.json(&format!("{command} {number} s3://site --properties site.yaml --prune")))
    };
    run("deploy", 1);
    assert_eq!(run("plan", 2), ["spare 1.js keep-for", "add 2.js new"]);
    assert_eq!(aws.site().tagged_keys(), NONE);
    run("deploy", 2);
    assert_eq!(run("deploy", 1), ["spare 2.js keep-for"]);
    aws.site().age_dropped_files(12 * 3_600 + 2);
    assert_eq!(run("deploy", 3), ["spare 1.js keep-for", "delete 2.js stale", "add 3.js new"]);
}
