//! Layer versions, and the presigned URLs of their zips.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::prelude::*;
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::front::{Call, Service, error_reply};
use crate::sync::Locked;
use crate::wire::{Reply, reply, with_header};
use crate::{ACCOUNT, REGION};

pub(crate) const LAYER_FOLDER: &str = "lambda-layer-content";
/// The secret part of every layer URL, for tests that look for it in logs.
pub const LAYER_SIGNATURE: &str = "1a7e45ec4e71a7e45ec4e7";

#[derive(Default)]
pub(crate) struct Layers {
    versions: Mutex<HashMap<String, Layer>>,
    published: Mutex<u32>,
}

#[derive(Clone)]
struct Layer {
    zip: Bytes,
    sha256: Vec<u8>,
    url: String,
}

impl Layers {
    pub fn publish(&self, endpoint: &str, zip: Bytes) -> String {
        let mut version = self.published.locked();
        *version += 1;
        let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:layer:site:{version}");
        let name = utf8_percent_encode(&arn, NON_ALPHANUMERIC);
        let url = format!("{endpoint}/{LAYER_FOLDER}/{name}?X-Amz-Signature={LAYER_SIGNATURE}");
        self.versions.locked().insert(arn.clone(), Layer { sha256: Sha256::digest(&zip).to_vec(), zip, url });
        arn
    }

    pub fn remove(&self, arn: &str) {
        self.versions.locked().remove(arn);
    }

    pub fn describe(&self, arn: &str) -> Reply {
        let Some(Layer { zip, sha256, url }) = self.versions.locked().get(arn).cloned() else {
            return error_reply(Service::Lambda, 404, "ResourceNotFoundException", "The layer version does not exist");
        };
        let content = json!({ "Location": url, "CodeSize": zip.len(), "CodeSha256": BASE64_STANDARD.encode(sha256) });
        reply(200, "application/json", json!({ "LayerVersionArn": arn, "Content": content }).to_string())
    }

    pub fn download(&self, call: &Call, method: &http::Method) -> Reply {
        let refuse = |status, code| error_reply(Service::LayerUrl, status, code, code);
        // The signature covers the method, so HEAD is refused.
        if method != http::Method::GET || call.query.get("X-Amz-Signature").is_none_or(|sent| sent != LAYER_SIGNATURE) {
            return refuse(403, "SignatureDoesNotMatch");
        }
        let Some(Layer { zip, sha256, .. }) = self.versions.locked().get(&call.key).cloned() else {
            return refuse(404, "NoSuchKey");
        };
        let etag = format!("\"{}\"", hex::encode(&sha256[..16]));
        if call.header("if-match").is_some_and(|expected| expected != etag) {
            return refuse(412, "PreconditionFailed");
        }
        let range = call.header("range").map(|range| s3s::dto::Range::parse(range).ok()?.check(zip.len() as u64).ok());
        let content = match range {
            None => reply(200, "application/zip", zip),
            Some(None) => return refuse(416, "InvalidRange"),
            Some(Some(range)) => {
                let part = reply(206, "application/zip", zip.slice(range.start as usize..range.end as usize));
                with_header(part, "content-range", &format!("bytes {}-{}/{}", range.start, range.end - 1, zip.len()))
            }
        };
        with_header(content, "etag", &etag)
    }
}
