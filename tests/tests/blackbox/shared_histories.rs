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
    let mut stack = aws.stack("web");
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
    let [mut first, mut second] = ["first", "second"].map(|name| aws.stack(name));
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
fn a_file_that_was_rewritten_by_hand_goes_with_the_last_of_its_owners() {
    let aws = Testbed::start();
    let mut twin = aws.stack("twin");
    twin.deploy(files(&aws, &["twin"])).assert_success();
    aws.stack("root").deploy(files(&aws, &["index.html"])).assert_success();
    twin.delete().assert_success();
    let site = |names| files(&aws, names).prefix("app").set("Prune", "Deployed").disposable();
    let template = |second| Template::new().site("First", site(&["a"])).site("Second", site(second));
    let mut stack = aws.stack("web");
    stack.deploy(template(&["b"])).assert_success();
    aws.site().put("app/a", "by hand");
    stack.deploy(template(&["a", "b"])).assert_success();
    stack.delete_in_order(&["First", "Second"]).assert_success();
    assert_eq!(aws.site().keys(), ["index.html", "twin"]);
}

#[test]
fn the_last_delete_leaves_no_claim_though_a_stale_reply_still_shows_its_own_claim() {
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
fn three_overlapping_deletes_leave_only_the_files_of_another_stack() {
    let aws = Testbed::start();
    aws.stack("other").deploy(files(&aws, &["theirs"]).prefix("app")).assert_success();
    let site = || files(&aws, &["app/shared"]).set("Prune", "Deployed").disposable();
    let template = Template::new()
        .site("Named", site())
        .site("Whole", site().set("DeleteScope", "Prefix"))
        .site("Below", files(&aws, &["own"]).prefix("app").disposable());
    let mut stack = aws.stack("web");
    stack.deploy(template).assert_success();
    stack.delete_in_order(&["Below", "Named", "Whole"]).assert_success();
    assert_eq!(aws.site().keys(), ["app/theirs"]);
}

#[test]
fn a_delete_keeps_its_files_with_a_warning_for_a_marker_that_appears_meanwhile() {
    let aws = Testbed::start();
    let mut stack = aws.stack("web");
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
    assert_eq!(aws.site().keys(), ["a"]);
    assert_warned(&stack, "cr-owned:0000aaaa has just appeared");
}

#[test]
fn a_prune_takes_a_dead_owners_files_that_come_after_a_page_of_its_own() {
    let aws = Testbed::start();
    let mut gone = aws.stack("gone");
    gone.deploy(files(&aws, &["stale"]).prefix("docs")).assert_success();
    let pages = Vec::from_iter(numbered(1_000).into_iter().map(|(name, text)| (format!("docs/{name}"), text)));
    pages.iter().for_each(|(key, text)| drop(aws.site().put(key, text.clone())));
    gone.set_status("DELETE_COMPLETE");
    deployed(&aws, &aws.release(&pages));
    assert_eq!((aws.site().get("docs/stale").is_none(), aws.site().keys().len()), (true, 1_000));
}

#[test]
fn a_shared_file_that_the_cdks_handler_has_rewritten_is_kept() {
    let aws = Testbed::start();
    let [mut web, mut docs] = ["web", "docs"].map(|name| aws.stack(name));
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
fn a_stacks_deletion_spares_retained_files_from_a_sibling_that_only_the_stack_shows() {
    let aws = Testbed::start();
    let [keeper, other] = [("Keeper", files(&aws, &["shared"])), ("Other", files(&aws, &["shared"]).disposable())]
        .map(|(name, props)| Resource::new(name, props));
    let mut stack = aws.stack("web");
    stack.deploy(other.clone()).assert_success();
    let claim = aws.site().tags();
    aws.site().delete_ledger();
    stack.deploy(Template::from(other.clone()).resource(keeper.clone())).assert_success();
    stack.set_status("DELETE_IN_PROGRESS");
    for (resource, tags) in [(keeper, Default::default()), (other, claim)] {
        let id = stack.physical_id(&resource.logical_id);
        aws.site().edit_tags(|present| present.clone_from(&tags));
        stack.set_resource(&resource, Some(&id), "DELETE_IN_PROGRESS");
        stack.delete_event(&id, &resource).answer().assert_success();
        stack.set_resource(&resource, Some(&id), "DELETE_COMPLETE");
    }
    assert_eq!((aws.site().keys(), aws.site().ledger_keys()), (vec!["shared".to_owned()], Vec::new()));
}

#[test]
fn a_stacks_deletion_spares_retained_files_though_the_ledger_goes_before_or_during_a_siblings_delete() {
    for (is_during, has_claims) in [(false, true), (true, true), (false, false)] {
        let aws = Testbed::start();
        if !has_claims {
            fill_tags(&aws.site());
        }
        let keeper = Resource::new("Keeper", files(&aws, &["kept"]).prefix("docs"));
        let root = Resource::new("Root", files(&aws, &["index.html"]).disposable());
        let mut stack = aws.stack("web");
        stack.deploy(Template::from(keeper.clone()).resource(root.clone())).assert_success();
        stack.set_status("DELETE_IN_PROGRESS");
        stack.delete_event(&stack.physical_id("Keeper"), &keeper).answer().assert_success();
        stack.set_resource(&keeper, Some(&stack.physical_id("Keeper")), "DELETE_COMPLETE");

        // The claim, if there was room for one, goes on showing as in a stale reply.
        aws.site().edit_tags(|tags| tags.retain(|key, _| key.contains("cr-owned")));
        aws.deny("s3:PutBucketTagging");
        let bucket = aws.site();
        if !is_during {
            bucket.delete_ledger();
        }
        aws.after_request(move |call| {
            if is_during && call.is_delete() {
                bucket.delete_ledger();
            }
        });
        stack.delete_event(&stack.physical_id("Root"), &root).answer().assert_success();
        assert_eq!(aws.site().keys(), ["docs/kept"]);
    }
}

#[test]
fn a_file_that_one_deletes_filter_keeps_stays_in_either_order() {
    for order in [["Root", "App"], ["App", "Root"]] {
        let aws = Testbed::start();
        let root = Resource::new("Root", files(&aws, &["app/shared", "index.html"]).disposable());
        let app = Resource::new("App", files(&aws, &["own", "shared"]).prefix("app").disposable());
        let mut stack = aws.stack("web");
        stack.deploy(Template::from(root).resource(app.clone())).assert_success();
        // After a rollback by hand, the template may exclude a file that is live.
        let root = Resource::new("Root", files(&aws, &["index.html"]).disposable().set("Exclude", "app/*"));
        stack.set_status("DELETE_IN_PROGRESS");
        for name in order {
            let resource = if name == "Root" { &root } else { &app };
            stack.delete_event(&stack.physical_id(name), resource).answer().assert_success();
        }
        assert_eq!(aws.site().keys(), ["app/shared"], "{order:?}");
    }
}
