//! Operations that succeed.

use testbed::Template;

use crate::support::*;

#[test]
fn create_update_and_delete() {
    on_rough_days(10..13, |aws| {
        let mut stack = aws.stack("web");
        stack.deploy(release(aws, FIRST)).assert_success();
        assert_site(aws, "", FIRST);
        assert_eq!(aws.site().markers().len(), 1);

        stack.deploy(release(aws, SECOND)).assert_success();
        assert_site(aws, "", SECOND);
        assert_never_deleted(aws, &["index.html", "logo.svg", "new.js"]);

        stack.delete().assert_success();
        assert_site(aws, "", &[]);
        assert_eq!(aws.site().markers().len(), 0);
    });
}

#[test]
fn a_rename() {
    on_rough_days(20..23, |aws| {
        let mut stack = aws.stack("web");
        stack.deploy(release(aws, FIRST)).assert_success();
        let rename = stack.deploy(Template::new().site("Renamed", release(aws, FIRST))).assert_success();
        assert_site(aws, "", FIRST);
        assert!(rename.written().is_empty(), "{:?}", rename.written());
        assert_eq!(aws.site().markers().len(), 1);
    });
}

#[test]
fn a_move() {
    on_rough_days(30..33, |aws| {
        let mut stack = aws.stack("web");
        stack.deploy(release(aws, FIRST).prefix("from/")).assert_success();
        stack.deploy(release(aws, FIRST).prefix("to/")).assert_success();
        assert_site(aws, "to/", FIRST);
    });
}

#[test]
fn two_deployments_that_overlap() {
    const CONFIG: Files = &[("config.json", "{}"), ("old.js", "old")];
    on_rough_days(40..43, |aws| {
        let (mut web, mut config) = (aws.stack("web"), aws.stack("config"));
        web.deploy(release(aws, &[FIRST, &[("dropped.js", "dropped")]].concat())).assert_success();
        config.deploy(release(aws, CONFIG)).assert_success();
        web.deploy(release(aws, SECOND)).assert_success();
        assert_site(aws, "", &[SECOND, CONFIG].concat());

        config.delete().assert_success();
        assert_never_deleted(aws, &["index.html", "logo.svg", "new.js"]);
    });
}

#[test]
fn deleting_a_stack_spares_the_one_below_it() {
    on_rough_days(50..53, |aws| {
        let (mut web, mut docs) = (aws.stack("web"), aws.stack("docs"));
        web.deploy(release(aws, FIRST)).assert_success();
        docs.deploy(release(aws, SECOND).prefix("docs/")).assert_success();
        web.delete().assert_success();
        assert_site(aws, "docs/", SECOND);
    });
}
