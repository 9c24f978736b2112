//! What an object carries besides its bytes.

use std::collections::BTreeMap;

use serde_json::json;
use testbed::{ACCOUNT, Call, KMS_KEY_ARN, Resource, Testbed};

use crate::support::*;

#[test]
fn nothing_of_ours_is_added() {
    let aws = Testbed::start();
    deployed(&aws, &files(&aws, &["index.html"]));
    assert_eq!(aws.site().keys(), ["index.html"]);
    let mut page = aws.site().object("index.html");
    page.headers.remove("x-amz-server-side-encryption");
    assert_eq!(page.headers, [("content-type".into(), "text/html".into())].into());
    assert!(page.tags.is_empty());
}

#[test]
fn metadata_names_match_in_any_letter_case() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]).set("SystemMetadata", json!({ "Cache-Control": "no-cache" }));
    deployed(&aws, &props.set("UserMetadata", json!({ "Build": 7 })));
    let object = aws.site().object("a");
    assert_eq!(["cache-control", "x-amz-meta-build"].map(|name| object.header(name)), [Some("no-cache"), Some("7")]);
}

#[test]
fn customer_provided_keys_get_a_clear_refusal() {
    let aws = Testbed::start();
    assert_refused(
        &aws,
        &files(&aws, &["a"]).set("SystemMetadata", json!({ "sse-c-copy-source": "AES256" })),
        &["SSE-C"],
    );
}

#[test]
fn values_that_no_header_can_hold_are_refused() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]);
    let two_lines = json!({ "cache-control": "no-cache\r\nx-amz-acl: public-read" });
    assert_refused(&aws, &props.clone().set("SystemMetadata", two_lines), &["SystemMetadata", "cache-control"]);
    assert_refused(
        &aws,
        &props.clone().set("UserMetadata", json!({ "two words": "1" })),
        &["UserMetadata", "two words"],
    );
    assert_refused(&aws, &props.set("UserMetadata", json!({ "long": "x".repeat(3000) })), &["metadata"]);
}

#[test]
fn text_that_is_not_ascii_goes_out_in_its_standard_form() {
    let aws = Testbed::start();
    let forms = [
        (r#"attachment; filename="Größe.pdf""#, "attachment; filename*=UTF-8''Gr%C3%B6%C3%9Fe.pdf"),
        (r#"inline;filename="é; \"a\"";size=1"#, "inline; filename*=UTF-8''%C3%A9%3B%20%22a%22; size=1"),
        (r#"attachment; filename="é"; FileName*=UTF-8''%C3%A9"#, "attachment; FileName*=UTF-8''%C3%A9"),
        (r#"attachment; filename="e"; filename*=UTF-8''é"#, r#"attachment; filename="e"; filename*=UTF-8''%C3%A9"#),
    ];
    let rule = |(at, (typed, _))| json!({ "Match": format!("{at}-*"), "ContentDisposition": typed });
    let site: Vec<_> = (0..2 * forms.len()).map(|at| (format!("{}-{at}", at / 2), "x")).collect();
    let props = aws.release(&site).set("Rules", forms.into_iter().enumerate().map(rule).collect::<Vec<_>>());
    let props = props.set("SystemMetadata", json!({ "website-redirect": "/Größe/a%20b?q=é" }));
    deployed(&aws, &props);
    for (at, (key, _)) in site.iter().enumerate() {
        assert_eq!(aws.site().object(key).header("content-disposition"), Some(forms[at / 2].1));
    }
    assert_each(aws.calls().into_iter().filter(|call| call.is_write()), |put| {
        put.header("x-amz-website-redirect-location") == Some("/Gr%C3%B6%C3%9Fe/a%20b?q=%C3%A9")
    });
}

#[test]
fn other_text_that_is_not_ascii_is_refused_but_strands_no_delete() {
    let aws = Testbed::start();
    let props = files(&aws, &["a"]).disposable();
    let old = props.clone().set("SystemMetadata", json!({ "content-language": "français" }));
    assert_refused(&aws, &old, &["content-language", "not ASCII"]);
    let rules = json!([{ "Match": "*", "ContentDisposition": "pièce jointe" }]);
    assert_refused(&aws, &props.clone().set("Rules", rules), &["Rules[0].ContentDisposition", "not ASCII"]);

    let stack = deployed(&aws, &props);
    stack.set_status("DELETE_IN_PROGRESS");
    stack.delete_event(&stack.physical_id("Site"), &Resource::new("Site", old)).answer().assert_success();
    assert_eq!(aws.site().keys(), NONE);
}

/// The first write with a set of headers goes through the SDK, and later ones are made from it.
#[test]
fn a_later_write_sends_the_same_request_as_a_first_one() {
    let system = json!({
        "cache-control": "max-age=1,  public", "content-disposition": "attachment; filename=\"Größe.pdf\"",
        "content-encoding": "br", "content-language": "de", "content-type": "text/x; a=\"b  c\"", "acl": "private",
        "expires": "2032-01-01", "storage-class": "STANDARD_IA", "website-redirect": "/é", "sse": "aws:kms",
        "sse-kms-key-id": KMS_KEY_ARN,
    });
    let keys = ["plain", "a b+c", "é/ü", "50%25?x#y", "q&=;,:@$", "~(*)!'[]{}^`|<>\"", "deep/er/.hidden", "trailing "];
    let everything = json!({ "Match": "*", "Metadata": { "note": "größe" }, "Tags": { "a b": "c+d" } });
    for (system, rules) in [(json!({}), vec![]), (system, vec![everything])] {
        let requests = |after_another: bool| {
            let aws = Testbed::embedded();
            let site: Vec<_> = keys.iter().chain(&["first"]).map(|key| (key, *key)).collect();
            // Each file has a stage of its own, or each has headers of its own.
            let own = |(at, key): (usize, &&str)| {
                let pattern = format!("{}*", key.chars().take(2).collect::<String>());
                json!({ "Match": pattern, "Stage": at + 10, "Metadata": { "set": if after_another { 0 } else { at + 1 } } })
            };
            let base = json!({ "Match": "*", "Stage": 1, "Metadata": { "set": 0 } });
            let rules: Vec<_> = rules.iter().cloned().chain([base]).chain(keys.iter().enumerate().map(own)).collect();
            let props = aws.release(&site).set("SystemMetadata", &system).set("ExpectedBucketOwner", ACCOUNT);
            let outcome = create(&aws, &props.set("Rules", rules)).assert_success();
            let puts: Vec<Call> = outcome.calls_to("PutObject").into_iter().skip(1).cloned().collect();
            assert_each(&puts, |put| put.header("amz-sdk-invocation-id").is_none() == after_another);
            puts.into_iter().map(comparable).collect::<Vec<_>>()
        };
        let firsts = requests(false);
        assert_eq!(firsts.len(), keys.len());
        assert_eq!(requests(true), firsts);
    }
}

/// A request without what differs between any two, and with the names of the headers that it signs.
fn comparable(mut put: Call) -> (String, [BTreeMap<String, String>; 2], u64) {
    let signed = put.headers["authorization"].split(", ").nth(1).unwrap().to_owned();
    put.headers.insert("authorization".to_owned(), signed);
    for name in ["amz-sdk-invocation-id", "host", "x-amz-date", "x-amz-meta-set", "x-amzn-trace-id"] {
        put.headers.remove(name);
    }
    (put.key, [put.query, put.headers], put.request_bytes)
}
