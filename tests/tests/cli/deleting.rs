//! `delete`.

use testbed::Testbed;

use crate::support::*;

#[test]
fn it_plans_asks_and_spares_what_a_stack_owns() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    stack_after(&aws, &[files(&aws, &["guide"]).prefix("pr-1/docs")]);
    ["pr-1/a", "pr-1/keep.txt", "pr-12/a"].iter().for_each(|key| drop(aws.site().put(key, "x")));
    let start = aws.call_count();
    let plan = shell.run("delete s3://site/pr-1 --json").exits(3, &["--yes"]).json();
    assert_eq!(actions(&plan), ["delete pr-1/a stale", "spare pr-1/docs/guide owned", "delete pr-1/keep.txt stale"]);
    shell.run("delete s3://site/pr-1 --dry-run --yes").ok();
    assert_eq!(mutations(&aws.calls_since(start)), NONE);

    let ran = shell.run("delete s3://site/pr-1 --exclude *.txt --yes").ok();
    assert!(ran.out.contains("Deleted from s3://site/pr-1/") && ran.err.is_empty(), "{ran:?}");
    assert_eq!(aws.site().keys(), ["pr-1/docs/guide", "pr-1/keep.txt", "pr-12/a"]);
    shell.run("delete s3://site/nothing-here").ok();
}
