//! Lambda may deliver an event twice.

use testbed::{Event, FunctionConfig, Resource, Response, Template, Testbed, written_keys};

use crate::support::*;

#[track_caller]
fn assert_same_success(responses: &[Response]) {
    let [first, second] = responses else { panic!("expected two responses: {responses:?}") };
    assert_eq!(first.assert_success().physical_id(), second.assert_success().physical_id());
}

/// Returns the physical id.
#[track_caller]
fn one_after_the_other(aws: &Testbed, event: &Event) -> String {
    let first = event.answer();
    let (before, start) = ((aws.site().files(), aws.site().tags()), aws.call_count());
    assert_same_success(&event.send().wait_all());
    assert_eq!(written_keys(&aws.calls_since(start)), NONE);
    assert_eq!((aws.site().files(), aws.site().tags()), before);
    first.physical_id().to_owned()
}

#[test]
fn the_second_copy_of_each_event_changes_nothing() {
    let aws = Testbed::embedded();
    let stack = aws.stack("web");
    let resource = |name, prefix| Resource::new("Site", files(&aws, &[name]).prefix(prefix).disposable());
    let (first, second, moved) = (resource("1", "here"), resource("2", "here"), resource("2", "there"));
    stack.set_resource(&first, None, "CREATE_IN_PROGRESS");
    let id = one_after_the_other(&aws, &stack.create_event(&first));

    stack.set_status("UPDATE_IN_PROGRESS");
    stack.set_resource(&first, Some(&id), "UPDATE_IN_PROGRESS");
    assert_eq!(one_after_the_other(&aws, &stack.update_event(&id, &first, &second)), id);
    let new_id = one_after_the_other(&aws, &stack.update_event(&id, &second, &moved));
    assert_eq!(aws.site().keys(), ["here/2", "there/2"]);

    stack.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    stack.set_resource(&moved, Some(&new_id), "UPDATE_COMPLETE");
    one_after_the_other(&aws, &stack.delete_event(&id, &second));
    assert_eq!(aws.site().keys(), ["there/2"]);
    assert_eq!(aws.site().markers().len(), 1);
}

#[test]
fn a_copy_that_overtakes_the_first_gives_the_same_result() {
    let aws = Testbed::embedded();
    let event = create(&aws, &function(&aws), &multipart(&aws));
    let gate = aws.hold(|call| call.is("CompleteMultipartUpload"));
    let first = event.send();
    gate.reached();
    aws.clear_hooks();
    let answered = aws.hold(|call| call.is("PutResponse"));
    let second = event.send();
    answered.reached();
    answered.open();
    gate.open();
    first.wait_all();
    assert_same_success(&second.wait_all());
    assert_bytes(&aws.site(), "big.bin", &vec![7; 8 * MIB + 1]);
    assert_eq!((aws.site().markers().len(), aws.site().open_uploads().len()), (1, 0));
}

#[test]
fn the_retry_after_a_dead_sandbox_remembers_that_the_destination_was_empty() {
    let aws = Testbed::embedded();
    let function = aws.function(FunctionConfig { retries: 1, ..Default::default() });
    let victim = function.clone();
    aws.after_request(move |call| {
        if call.is_write() && call.key == "app.js" {
            victim.kill_sandboxes();
        }
    });
    let props = files(&aws, &["app.js", "index.html"]).disposable().set("OnExisting", "Fail");
    let outcome = aws.stack_with("web", &function).deploy(Template::from(props).then_a_sibling_fails());
    assert_eq!(outcome.assert_rolled_back().response().counts(), (1, 1, 0));
    assert_eq!(aws.site().keys(), NONE);
}

#[test]
fn the_retry_of_an_update_that_has_written_is_not_refused_for_what_has_come_since() {
    let aws = Testbed::embedded().at_speed(10);
    let function = aws.function(FunctionConfig { retries: 1, ..Default::default() });
    let release = |page| aws.release(&[("index.html", page)]).set("Prune", true).set("MaxDeletes", 0);
    let mut stack = aws.stack_with("web", &function);
    stack.deploy(release("one")).assert_success();
    let bucket = aws.site();
    aws.after_request(move |call| {
        if call.is_write() && bucket.get("upload").is_none() {
            bucket.put("upload", "x");
            function.kill_sandboxes();
        }
    });
    stack.deploy(release("two")).assert_success();
    assert_eq!([aws.site().text("index.html"), aws.site().text("upload")], ["two", "x"]);
}
