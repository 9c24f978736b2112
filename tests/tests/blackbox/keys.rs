//! Keys that are awkward in URLs, listings and XML.

use testbed::Testbed;

use crate::support::*;

#[track_caller]
fn assert_whole_life(aws: &Testbed, prefix: &str, names: &[&str]) {
    let props = files(aws, &[names, &["stays"]].concat()).prefix(prefix).disposable();
    let mut stack = deployed(aws, &props);
    assert_eq!(aws.site().keys().len(), names.len() + 1);
    for name in names {
        assert_eq!(aws.site().text(&format!("{prefix}{name}")), *name);
    }
    assert_untouched(&stack.deploy(touched(&props)).assert_success().calls);

    stack.deploy(files(aws, &["stays"]).prefix(prefix).disposable()).assert_success();
    assert_eq!(aws.site().keys(), [format!("{prefix}stays")]);
    stack.deploy(props).assert_success();
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn url_and_xml_syntax() {
    let names =
        ["a b", "a+b", "a%20b", "100%", "q?x=1&y", "#hash", "<a>&amp;'\"", " edges ", "~!$()*,;=:@[]{}^`|", "..."];
    assert_whole_life(&Testbed::start(), "", &names);
}

#[test]
fn the_same_in_the_prefix() {
    assert_whole_life(&Testbed::start(), "a b+c%2F&<é>/", &["a", "b/c"]);
}

#[test]
fn unicode_is_kept_as_it_is_and_sorts_by_its_bytes() {
    assert_whole_life(
        &Testbed::start(),
        "",
        &["caf\u{e9}", "cafe\u{301}", "\u{ff5e}", "😀", "Z", "z", "a\u{2028}b", "a\u{85}b"],
    );
}

#[test]
fn names_that_sort_around_the_slash() {
    assert_whole_life(&Testbed::start(), "", &["a-b", "a.b", "a/b", "a0", "a/b.c/d", "a/b-c"]);
}

#[test]
fn line_ends_and_control_characters() {
    assert_whole_life(
        &Testbed::embedded(),
        "",
        &["Icon\r", "a\nb", "a\tb", "a\u{1}b", "a\u{1b}b", "a\u{7f}b", "a\u{fffe}b"],
    );
}

#[test]
fn the_longest_key_and_a_file_that_is_also_a_folder() {
    assert_whole_life(&Testbed::embedded(), "", &[&"é".repeat(512), "a", "a/b"]);
}

#[test]
fn foreign_keys_that_no_zip_could_name_are_pruned_exactly() {
    let aws = Testbed::embedded();
    for key in
        ["www//double", "www/./dot", "www/../outside", "www/back\\slash", "www/a/../\u{1}", "outside", "www/\u{1}"]
    {
        aws.site().put(key, "x");
    }
    deployed(&aws, &files(&aws, &["dot"]).prefix("www"));
    assert_eq!(aws.site().keys(), ["outside", "www/dot"]);
}

#[test]
fn a_folder_placeholder_outlives_a_prune_but_not_a_delete() {
    let aws = Testbed::embedded();
    aws.site().put("www/folder/", "");
    let mut stack = deployed(&aws, &files(&aws, &["a"]).prefix("www").disposable());
    assert_eq!(aws.site().keys(), ["www/a", "www/folder/"]);
    stack.delete().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}
