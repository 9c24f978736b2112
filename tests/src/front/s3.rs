//! What S3 checks before a request reaches either store: region, owner and write rate.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use bytes::Bytes;

use super::{Call, Service, error_reply};
use crate::bucket::Backend;
use crate::minio::Minio;
use crate::store::Store;
use crate::sync::Locked;
use crate::wire::{Reply, with_header};
use crate::{ACCOUNT, REGION};

pub(crate) enum Storage {
    Embedded(Store, s3s::service::S3Service),
    Minio(Box<Minio>),
}

pub(crate) struct S3 {
    storage: Storage,
    pub regions: Mutex<HashMap<String, String>>,
    throttle: Option<Mutex<Throttle>>,
}

impl S3 {
    pub fn new(storage: Storage, writes_per_second: Option<u32>) -> Self {
        let throttle = |rate| Mutex::new(Throttle { rate: f64::from(rate), tokens: 1.0, refilled: Instant::now() });
        Self { storage, regions: Mutex::default(), throttle: writes_per_second.map(throttle) }
    }

    pub fn backend(&self) -> &dyn Backend {
        match &self.storage {
            Storage::Embedded(store, _) => store,
            Storage::Minio(minio) => minio.as_ref(),
        }
    }

    pub fn store(&self) -> Option<&Store> {
        match &self.storage {
            Storage::Embedded(store, _) => Some(store),
            Storage::Minio(_) => None,
        }
    }

    pub(super) async fn serve(&self, call: &Call, request: http::Request<Bytes>) -> Option<Reply> {
        let refuse = |status, code, message| Some(error_reply(Service::S3, status, code, message));
        let region = self.regions.locked().get(&call.bucket).cloned().unwrap_or_else(|| REGION.to_owned());
        if call.region != region {
            let moved = refuse(301, "PermanentRedirect", "The bucket must be addressed by its own region's endpoint")?;
            return Some(with_header(moved, "x-amz-bucket-region", &region));
        }
        if call.header("x-amz-expected-bucket-owner").is_some_and(|owner| owner != ACCOUNT) {
            return refuse(403, "AccessDenied", "Access Denied");
        }
        if call.is_mutation() && self.throttle.as_ref().is_some_and(|throttle| !throttle.locked().admit()) {
            return refuse(503, "SlowDown", "Please reduce your request rate.");
        }
        match &self.storage {
            Storage::Embedded(_, service) => service.call(request.map(s3s::Body::from)).await.ok(),
            Storage::Minio(minio) => minio.forward(request).await,
        }
    }
}

/// A token bucket that holds a tenth of a second's writes.
struct Throttle {
    rate: f64,
    tokens: f64,
    refilled: Instant,
}

impl Throttle {
    fn admit(&mut self) -> bool {
        let now = Instant::now();
        let earned = now.duration_since(self.refilled).as_secs_f64() * self.rate;
        self.tokens = (self.tokens + earned).min((self.rate / 10.0).max(1.0));
        self.refilled = now;
        let admitted = self.tokens >= 1.0;
        if admitted {
            self.tokens -= 1.0;
        }
        admitted
    }
}
