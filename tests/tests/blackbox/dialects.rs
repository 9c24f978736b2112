//! Patterns that were written for git, a globstar matcher or a shell.

use serde_json::json;
use testbed::Testbed;

use crate::support::*;

#[test]
fn what_an_exclude_evidently_meant_is_never_deleted() {
    for (typed, works) in [
        ("media/", "media/*"),
        ("media", "media/*"),
        ("./media/*", "media/*"),
        ("/media/*", "media/*"),
        ("/media", "media/*"),
        ("**/media/**", "media/*"),
        ("media/*,*.log", "media/*"),
        ("*.log, media/", "media/*"),
        ("{media,logs}/**", "media/*"),
        ("media/**/*.pdf", "media/*.pdf"),
        ("*.{pdf,doc}", "*.pdf"),
        ("*.@(pdf|doc)", "*.pdf"),
        ("media\\*", "media/*"),
        (" media/* ", "media/*"),
        ("'media/*'", "media/*"),
        ("www/media/*", "media/*"),
    ] {
        let aws = Testbed::start();
        ["www/media/cv.pdf", "www/stale.txt"].iter().for_each(|key| drop(aws.site().put(key, "x")));
        let text = warnings_of(&aws, &files(&aws, &["a"]).prefix("www").set("Exclude", [typed]));
        assert_eq!(aws.site().keys(), ["www/a", "www/media/cv.pdf"], "{typed}");
        assert!(text.contains(&format!("{typed:?}")) && text.contains(&format!("{works:?}")), "{typed}: {text}");
        assert!(!text.contains(" | "), "{typed}: {text}");
    }
}

#[test]
fn a_file_that_the_release_had_is_spared_as_well_and_by_a_delete_too() {
    let aws = Testbed::start();
    let release = |names| files(&aws, names).set("Exclude", "media/").set("Prune", "Deployed").disposable();
    let mut stack = deployed(&aws, &release(&["a", "media/1.png", "media/2.png"]));
    stack.deploy(release(&["a", "media/2.png"])).assert_success();
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), ["media/1.png", "media/2.png"]);
}

#[test]
fn patterns_that_work_cause_no_warning_and_spare_nothing_more() {
    let aws = Testbed::start();
    for key in ["sub/config.json", "uploads/a.png", "uploads/old.html", "mediator.js"] {
        aws.site().put(key, "x");
    }
    let props = files(&aws, &["!x", "a,b.txt", "index.html"])
        .set("Exclude", ["config.json", "uploads/**", "*.map", "media", "!x", "a,b.*"])
        .set("Include", "uploads/*.html");
    assert_eq!(warnings_of(&aws, &props), "");
    assert_eq!(aws.site().keys(), ["index.html", "uploads/a.png"]);
}

#[test]
fn a_filter_that_misses_the_release_is_warned_of_and_deploys_as_typed() {
    let names = ["app/key.txt", "home.html", "key.txt"];
    for (filters, words, keys) in [
        (json!({ "Exclude": "**/key.txt" }), r#"does not match "key.txt""#, &names[1..]),
        (json!({ "Exclude": ["*", "!home.html"] }), "in Include", &[]),
        (json!({ "Exclude": "*" }), "leave no file", &[]),
        (json!({ "Include": "*.html" }), "no effect without Exclude", &names),
        (json!({ "Exclude": "*", "Include": ["app", "*.html"] }), r#"write "app/*""#, &names[1..2]),
    ] {
        let aws = Testbed::start();
        let props =
            filters.as_object().unwrap().iter().fold(files(&aws, &names), |props, (name, it)| props.set(name, it));
        let text = warnings_of(&aws, &props);
        assert!(text.contains(words), "{filters}: {text}");
        assert_eq!(aws.site().keys(), keys);
    }
}

#[test]
fn each_pattern_of_a_rule_is_checked() {
    let aws = Testbed::start();
    let rules = json!([{ "Match": "**/*.html" }, { "Match": ["*.js", "*.jss", "docs/"] }, { "Match": ["**/*.html", "*.html"] }]);
    let text = warnings_of(&aws, &files(&aws, &["app.js", "docs/a.html", "index.html"]).set("Rules", rules));
    assert_eq!(
        text.split(" | ").collect::<Vec<_>>(),
        [
            r#"Rules[0].Match "**/*.html" does not match "index.html". Patterns are the AWS CLI's: write "*.html""#,
            r#"Rules[1] matches no file with "*.jss""#,
            r#"Rules[1] matches no file with "docs/". Patterns are the AWS CLI's: write "docs/*""#,
        ]
    );
}
