//! Histories of the model test in which requests of several owners meet, step by step through the binary.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use testbed::{Resource, Template, Testbed};

use crate::support::*;

#[test]
fn a_cleanup_leaves_the_claim_of_a_new_resource_that_one_stale_list_lacks() {
    let aws = Testbed::start();
    let [old, new] = ["Old", "New"].map(|name| Resource::new(name, files(&aws, &[name]).disposable()));
    let mut stack = aws.stack_with("web", &quick_function(&aws));
    stack.deploy(Template::from(old.clone()).resource(new.clone())).assert_success();
    let (delete, id) = (stack.delete_event(&stack.physical_id("Old"), &old), stack.physical_id("New"));
    stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    stack.unlist_resource("New");
    let stack = Arc::new(stack);
    let lagging = stack.clone();
    aws.after_request(move |call| {
        if call.is("ListStackResources") {
            lagging.set_resource(&new, Some(&id), "CREATE_COMPLETE");
        }
    });
    delete.answer().assert_success();
    assert_eq!((aws.site().text("New"), marker_keys(&aws.site()).len()), ("New".to_owned(), 1));
}

#[test]
fn a_second_copy_of_a_create_that_has_seen_it_deployed_prunes_nothing_on_a_stale_list() {
    let aws = Testbed::start();
    let resource = Resource::new("Site", files(&aws, &["a"]));
    let stack = Arc::new(aws.stack("web"));
    let create = stack.create_event(&resource);
    let id = create.answer().assert_success().physical_id().to_owned();
    aws.site().edit_tags(|tags| tags.clear());
    aws.site().put("of an owner without a marker", "x");
    stack.set_resource(&resource, Some(&id), "CREATE_COMPLETE");
    let (lagging, has_listed) = (stack.clone(), AtomicBool::new(false));
    aws.on_request(move |call| {
        (call.is("ListStackResources") && has_listed.swap(true, Ordering::SeqCst))
            .then(|| lagging.unlist_resource("Site"))
            .and(None)
    });
    create.send().wait_all();
    assert_eq!(aws.site().keys(), ["a", "of an owner without a marker"]);
}

#[test]
fn a_file_taken_over_from_a_neighbour_that_does_not_show_yet_outlives_that_neighbours_release() {
    let aws = Testbed::start();
    let release = |names| files(&aws, names).set("Prune", "Deployed");
    let [mut first, mut second] = ["first", "second"].map(|name| aws.stack_with(name, &quick_function(&aws)));
    first.deploy(release(&["a"])).assert_success();
    let before = aws.site().tags();
    second.deploy(release(&["b", "shared"])).assert_success();
    let after = aws.site().tags();

    aws.site().edit_tags(|tags| tags.clone_from(&before));
    first.deploy(release(&["a", "shared"])).assert_success();
    aws.site().edit_tags(|tags| tags.clone_from(&after));
    second.deploy(release(&["b"])).assert_success();
    assert_eq!(aws.site().keys(), ["a", "b", "shared"]);
}

#[test]
fn a_newcomer_writes_again_what_a_resting_neighbour_deletes_before_its_claim_shows() {
    let aws = Testbed::start();
    aws.stack("root").deploy(files(&aws, &["index.html"])).assert_success();
    let (bucket, has_asked) = (aws.site(), AtomicBool::new(false));
    // The neighbour's Delete begins just after its stack has been seen at rest, and takes a second.
    aws.after_request(move |call| {
        if call.is("DescribeStacks") && call.key.contains("/root/") && !has_asked.swap(true, Ordering::SeqCst) {
            let bucket = bucket.clone();
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_secs(1));
                bucket.remove("docs/guide");
            });
        }
    });
    let outcome = aws.stack("docs").deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    assert_eq!(outcome.calls_to("PutObject").len(), 2);
    assert_eq!(aws.site().keys(), ["docs/guide", "index.html"]);
}

#[test]
fn a_stale_reply_after_a_write_of_all_tags_does_not_cost_another_owner_its_claim() {
    let aws = Testbed::start();
    aws.stack("docs").deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    let (bucket, other_tags, steps) = (aws.site(), Mutex::new(Default::default()), AtomicU32::new(0));
    // The first reading after the write shows the bucket as it was before either claim.
    aws.after_request(move |call| {
        let step = steps.load(Ordering::SeqCst);
        if (step == 0 && call.is("PutBucketTagging")) || (step == 1 && call.is("GetBucketTagging")) {
            steps.fetch_add(1, Ordering::SeqCst);
            let shown = std::mem::replace(&mut *other_tags.lock().unwrap(), bucket.tags());
            bucket.edit_tags(|tags| tags.clone_from(&shown));
        }
    });
    deployed(&aws, &files(&aws, &["a"]).prefix("app"));
    assert_eq!(marker_keys(&aws.site()).len(), 2);
}

#[test]
fn an_update_that_may_have_been_cancelled_leaves_its_owner_in_a_record() {
    let aws = Testbed::start();
    let [mut first, mut second] = ["first", "second"].map(|name| aws.stack_with(name, &quick_function(&aws)));
    let [live, cancelled] = [&["a", "shared"][..], &["a"]].map(|names| Resource::new("Site", files(&aws, names)));
    second.deploy(files(&aws, &["b"])).assert_success();
    first.deploy(live.clone()).assert_success();
    second.deploy(files(&aws, &["b", "shared"])).assert_success();

    aws.deny("cloudformation:DescribeStacks");
    first.update_event(&first.physical_id("Site"), &live, &cancelled).answer().assert_success();
    aws.clear_hooks();
    second.deploy(files(&aws, &["b"])).assert_success();
    assert_eq!(aws.site().keys(), ["a", "b", "shared"]);
}

#[test]
fn a_delete_spares_what_a_sibling_leaves_that_begins_to_go_at_the_same_moment() {
    let aws = Testbed::start();
    let root = Resource::new("Root", files(&aws, &["docs/shared", "index.html"]).set("Prune", false).disposable());
    let docs = Resource::new("Docs", files(&aws, &["shared"]).prefix("docs").disposable());
    let mut stack = aws.stack_with("web", &quick_function(&aws));
    stack.deploy(Template::from(docs.clone()).resource(root.clone())).assert_success();
    stack.set_status("DELETE_IN_PROGRESS");
    let listing = aws.hold(|call| call.is("ListObjectsV2"));
    let delete = stack.delete_event(&stack.physical_id("Root"), &root).send();
    listing.reached();
    stack.set_resource(&docs, Some(&stack.physical_id("Docs")), "DELETE_IN_PROGRESS");
    aws.site().edit_tags(|tags| {
        let claims = tags.iter_mut().filter(|(key, _)| key.contains("docs/"));
        claims.for_each(|(_, value)| *value = value.replace("delete+es", "delete+esl"));
    });
    listing.open();
    delete.wait().assert_success();
    assert_eq!(aws.site().keys(), ["docs/shared"]);
}

#[test]
fn a_delete_does_not_spoil_the_record_of_a_sibling_that_goes_after_it() {
    let aws = Testbed::start();
    // The owner above records all its keys, since it has had a twin.
    let mut twin = aws.stack("twin");
    twin.deploy(files(&aws, &["twin"])).assert_success();
    aws.stack_with("root", &quick_function(&aws)).deploy(files(&aws, &["index.html"])).assert_success();
    twin.delete().assert_success();
    let site = |names| files(&aws, names).prefix("app").set("Prune", "Deployed").disposable();
    let template = |second| Template::new().site("First", site(&["a"])).site("Second", site(second));
    let mut stack = aws.stack_with("web", &quick_function(&aws));
    stack.deploy(template(&["b"])).assert_success();
    aws.site().put("app/a", "by hand");
    stack.deploy(template(&["a", "b"])).assert_success();
    stack.delete_in_order(&["First", "Second"]).assert_success();
    assert_eq!(aws.site().keys(), ["index.html", "twin"]);
}

#[test]
fn two_that_go_at_once_under_a_dead_claim_do_not_leave_their_files_to_each_other() {
    let aws = Testbed::start();
    let mut gone = aws.stack("gone");
    gone.deploy(files(&aws, &["index.html"])).assert_success();
    let [first, second] =
        ["First", "Second"].map(|name| Resource::new(name, files(&aws, &[name]).prefix("app").disposable()));
    let mut stack = aws.stack("web");
    stack.deploy(Template::from(first.clone()).resource(second.clone())).assert_success();
    gone.forget();

    stack.set_status("DELETE_IN_PROGRESS");
    let is_first = AtomicBool::new(true);
    let writing = aws.hold(move |call| call.is("PutBucketTagging") && is_first.swap(false, Ordering::SeqCst));
    let earlier = stack.delete_event(&stack.physical_id("First"), &first).send();
    writing.reached();
    stack.delete_event(&stack.physical_id("Second"), &second).answer().assert_success();
    stack.set_resource(&second, Some(&stack.physical_id("Second")), "DELETE_COMPLETE");
    writing.open();
    earlier.wait().assert_success();
    assert_eq!(aws.site().keys(), ["index.html"]);
}

#[test]
fn the_last_delete_removes_a_guard_though_a_stale_reply_still_shows_its_own_claim() {
    let aws = Testbed::start();
    let [keeper, other] = [("Keeper", files(&aws, &["kept"])), ("Other", files(&aws, &["other"]).disposable())]
        .map(|(name, props)| Resource::new(name, props));
    let mut stack = aws.stack("web");
    stack.deploy(Template::from(keeper.clone()).resource(other.clone())).assert_success();
    stack.set_status("DELETE_IN_PROGRESS");
    stack.delete_event(&stack.physical_id("Keeper"), &keeper).answer().assert_success();

    // The first reading after the claim's removal confirms it, and the second is stale.
    let (bucket, other_tags, readings) = (aws.site(), Mutex::new(aws.site().tags()), AtomicU32::new(0));
    aws.after_request(move |call| {
        let is_reading = call.is("GetBucketTagging") && readings.load(Ordering::SeqCst) > 0;
        if (is_reading || call.is("PutBucketTagging")) && matches!(readings.fetch_add(1, Ordering::SeqCst), 1 | 2) {
            let shown = std::mem::replace(&mut *other_tags.lock().unwrap(), bucket.tags());
            bucket.edit_tags(|tags| tags.clone_from(&shown));
        }
    });
    stack.delete_event(&stack.physical_id("Other"), &other).answer().assert_success();
    assert_eq!(marker_keys(&aws.site()), NONE);
}

#[test]
fn a_delete_leaves_a_sibling_that_empties_the_prefix_in_the_records() {
    let aws = Testbed::start();
    aws.stack("other").deploy(files(&aws, &["theirs"]).prefix("app")).assert_success();
    let site = || files(&aws, &["app/shared"]).set("Prune", "Deployed").disposable();
    let template = Template::new()
        .site("Named", site())
        .site("Whole", site().set("DeleteScope", "Prefix"))
        .site("Below", files(&aws, &["own"]).prefix("app").disposable());
    let mut stack = aws.stack_with("web", &quick_function(&aws));
    stack.deploy(template).assert_success();
    stack.delete_in_order(&["Below", "Named", "Whole"]).assert_success();
    assert_eq!(aws.site().keys(), ["app/own", "app/theirs"]);
}

#[test]
fn a_delete_goes_on_when_one_stale_reply_shows_an_owner_that_has_gone() {
    let aws = Testbed::start();
    let mut stack = aws.stack_with("web", &quick_function(&aws));
    stack.deploy(files(&aws, &["a"]).disposable()).assert_success();
    let (bucket, steps) = (aws.site(), AtomicU32::new(0));
    aws.after_request(move |call| match steps.load(Ordering::SeqCst) {
        0 if call.is("ListObjectsV2") => {
            bucket.set_tag("cr-owned:0000aaaa", "true");
            steps.store(1, Ordering::SeqCst);
        }
        1 if call.is("GetBucketTagging") => bucket.edit_tags(|tags| drop(tags.remove("cr-owned:0000aaaa"))),
        _ => {}
    });
    stack.delete().assert_success();
    assert_eq!((aws.site().keys(), warnings(&stack)), (vec![], vec![]));
}

#[test]
fn a_newcomer_writes_again_a_file_that_a_late_writer_has_replaced() {
    let aws = Testbed::start();
    aws.stack("root").deploy(files(&aws, &["index.html"])).assert_success();
    let bucket = aws.site();
    aws.after_request(move |call| {
        if call.is("DescribeStacks") && call.key.contains("/root/") {
            bucket.put("docs/guide", "late");
        }
    });
    let mut stack = aws.stack_with("docs", &quick_function(&aws));
    stack.deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    assert_eq!(aws.site().text("docs/guide"), "guide");
}

#[test]
fn an_owner_whose_claim_gave_way_is_not_recorded_as_claimed_for_a_stale_reply() {
    let aws = Testbed::start();
    aws.stack("other").deploy(files(&aws, &["b"])).assert_success();
    aws.site().edit_tags(|tags| tags.extend((0..47).map(|index| (format!("filler-{index}"), "x".to_owned()))));
    // Someone takes the last tag beside the new claim, and every reply after the first write is from that moment.
    let (bucket, crowded) = (aws.site(), Mutex::new(None));
    aws.after_request(move |call| match &mut *crowded.lock().unwrap() {
        none @ None if call.is("PutBucketTagging") => {
            bucket.set_tag("last", "x");
            *none = Some(bucket.tags());
        }
        Some(tags) if call.is("PutObject") => bucket.edit_tags(|now| now.clone_from(tags)),
        _ => {}
    });
    aws.stack_with("web", &quick_function(&aws)).deploy(files(&aws, &["a"])).assert_success();
    assert!(aws.site().object_tags("a")["cr-owners"].ends_with('+'), "{:?}", aws.site().object_tags("a"));
}

#[test]
fn a_prune_takes_a_dead_owners_files_that_come_after_a_page_of_its_own() {
    let aws = Testbed::start();
    let mut gone = aws.stack("gone");
    gone.deploy(files(&aws, &["stale"]).prefix("docs")).assert_success();
    let pages = Vec::from_iter(numbered(1_000).into_iter().map(|(name, text)| (format!("docs/{name}"), text)));
    pages.iter().for_each(|(key, text)| drop(aws.site().put(key, text.clone())));
    gone.forget();
    deployed(&aws, &aws.release(&pages));
    assert_eq!((aws.site().get("docs/stale").is_none(), aws.site().keys().len()), (true, 1_000));
}

#[test]
fn a_file_whose_record_the_cdks_handler_may_just_have_erased_is_kept() {
    let aws = Testbed::start();
    let [mut web, mut docs] = ["web", "docs"].map(|name| aws.stack_with(name, &quick_function(&aws)));
    let [old, new] = [&["docs/shared", "a"][..], &["a"]].map(|names| Resource::new("Site", files(&aws, names)));
    web.deploy(old.clone()).assert_success();
    docs.deploy(aws.release(&[("shared", "docs/shared")]).prefix("docs")).assert_success();

    web.set_status("UPDATE_IN_PROGRESS");
    aws.site().put("docs/shared", "docs/shared");
    web.set_resource(&cdk_resource("Theirs", &missing_zip()), Some(CDK_ID), "CREATE_COMPLETE");
    web.update_event(&web.physical_id("Site"), &old, &new).answer().assert_success();
    assert_eq!(aws.site().keys(), ["a", "docs/shared"]);
}

#[test]
fn a_delete_without_a_marker_spares_a_newcomer_whose_claim_does_not_show_yet() {
    let aws = Testbed::start();
    let root = Resource::new("Site", files(&aws, &["index.html"]).disposable());
    let web = aws.stack("web");
    aws.site().put("index.html", "index.html");
    aws.stack("docs").deploy(files(&aws, &["guide"]).prefix("docs")).assert_success();
    web.set_status("DELETE_IN_PROGRESS");
    let (bucket, claims) = (aws.site(), aws.site().tags());
    bucket.edit_tags(|tags| tags.clear());
    // The newcomer writes its file just before the listing, and its claim shows two seconds later.
    aws.on_request(move |call| {
        if call.is("ListObjectsV2") {
            bucket.put("docs/guide", "guide");
            let (bucket, claims) = (bucket.clone(), claims.clone());
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_secs(2));
                bucket.edit_tags(|tags| tags.clone_from(&claims));
            });
        }
        None
    });
    web.delete_event(CDK_ID, &root).answer().assert_success();
    assert_eq!(aws.site().keys(), ["docs/guide"]);
}

#[test]
fn a_newcomer_that_may_not_record_writes_again_what_a_neighbour_has_pruned_meanwhile() {
    let aws = Testbed::start();
    aws.stack("first").deploy(files(&aws, &["a", "shared"])).assert_success();
    aws.deny("s3:GetObjectTagging");
    // The newcomer has found the file as it should be by the time that it states its lack of records.
    let (bucket, has_pruned) = (aws.site(), AtomicBool::new(false));
    aws.after_request(move |_| {
        if bucket.tags().values().any(|claim| claim.contains("x ")) && !has_pruned.swap(true, Ordering::SeqCst) {
            bucket.remove("shared");
        }
    });
    let outcome = aws.stack_with("second", &quick_function(&aws)).deploy(files(&aws, &["shared"])).assert_success();
    assert_eq!((aws.site().keys(), outcome.calls_to("PutObject").len()), (vec!["a".into(), "shared".into()], 1));
}
