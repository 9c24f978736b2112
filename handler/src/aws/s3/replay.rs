//! Sends `PutObject` without the SDK's pipeline, which costs several times more CPU than the request itself.
//!
//! The SDK still decides what a request looks like. The first one for each set of headers goes through it and is
//! recorded. Later ones copy it, with their own key, length and checksum, and use the SDK's signer and connections.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_sdk_s3::config::http::{HttpRequest, HttpResponse};
use aws_sdk_s3::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, ProvideCredentials, RuntimeComponents};
use aws_sdk_s3::error::{BoxError, SdkError};
use aws_sdk_s3::operation::put_object::PutObjectError;
use aws_sdk_s3::primitives::ByteStream;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_xml::decode::{Document, try_data};
use bytes::Bytes;
use chrono::NaiveDateTime;

use super::fields;
use crate::aws::Aws;
use crate::aws::failure::Failure;
use crate::cloud::{Checksum, Fault, Headers};
use crate::run::lock;

/// What differs from one request to the next.
const OWN_HEADERS: [&str; 9] = [
    "amz-sdk-invocation-id",
    "authorization",
    "content-length",
    "x-amz-checksum-crc32",
    "x-amz-checksum-sha256",
    "x-amz-content-sha256",
    "x-amz-date",
    "x-amz-sdk-checksum-algorithm",
    "x-amz-security-token",
];

/// Files with further sets of headers go through the SDK.
const MAX_MODELS: usize = 64;

/// Credentials are fetched again this long before they expire.
const FRESH_FOR: Duration = Duration::from_secs(60);

/// A request as the SDK made it, without what belongs to one file.
pub struct Model {
    for_headers: Headers,
    before_key: String,
    after_key: String,
    region: String,
    /// The time that the SDK signed with, which it corrects by the service's clock, and when that was by ours.
    signed: (SystemTime, SystemTime),
    headers: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Replay {
    models: Arc<Mutex<Vec<Arc<Model>>>>,
    identity: tokio::sync::Mutex<Option<Identity>>,
}

impl Replay {
    pub fn model(&self, headers: &Headers) -> Option<Arc<Model>> {
        lock(&self.models).iter().find(|model| model.for_headers == *headers).cloned()
    }

    /// An interceptor that records the request for `key`.
    pub fn recorder(&self, key: &str, headers: &Headers) -> Recorder {
        Recorder { models: self.models.clone(), key: fields::in_path(key), headers: headers.clone() }
    }

    /// Returns the reply's `x-amz-server-side-encryption`.
    pub async fn put(
        &self,
        aws: &Aws,
        model: &Model,
        key: &str,
        body: Bytes,
        checksum: Checksum,
    ) -> Result<Option<String>, Failure> {
        let identity = self.identity(aws).await?;
        let request = model
            .request(key, body, checksum, &identity)
            .map_err(|error| Failure::new(Fault::Refused, "InvalidRequest", error))?;
        let reply =
            aws.0.connector.call(request).await.map_err(SdkError::<PutObjectError, HttpResponse>::dispatch_failure)?;
        if reply.status().is_success() {
            return Ok(reply.headers().get("x-amz-server-side-encryption").map(str::to_owned));
        }
        let failure = refusal(reply).await;
        // The SDK learns the region and the time from its own replies, so the next attempt is left to it.
        if failure.skewed
            || failure.misdirected
            || failure.region.as_ref().is_some_and(|region| *region != model.region)
        {
            lock(&self.models).clear();
        }
        Err(failure)
    }

    async fn identity(&self, aws: &Aws) -> Result<Identity, Failure> {
        let mut known = self.identity.lock().await;
        let is_fresh =
            |identity: &&Identity| identity.expiration().is_none_or(|end| end > SystemTime::now() + FRESH_FOR);
        if let Some(identity) = known.as_ref().filter(is_fresh) {
            return Ok(identity.clone());
        }
        let provider =
            aws.config().credentials_provider().ok_or_else(|| Failure::new(Fault::Refused, "NoCredentials", ""))?;
        let credentials = provider.provide_credentials().await.map_err(|error| Failure::broken(&error))?;
        Ok(known.insert(credentials.into()).clone())
    }
}

impl Model {
    /// Returns `None` unless the request has a plain SigV4 signature for S3, which a directory bucket's has not.
    fn of(request: &HttpRequest, key: &str, for_headers: &Headers) -> Option<Self> {
        // The SDK has its own way with other text.
        if request.headers().iter().any(|(_, value)| !value.is_ascii()) {
            return None;
        }
        let authorization = request.headers().get("authorization")?.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let (_, region) = authorization.split_once("/s3/aws4_request")?.0.rsplit_once('/')?;
        let (path, after_key) = request.uri().split_at(request.uri().find('?').unwrap_or(request.uri().len()));
        let shared = request.headers().iter().filter(|(name, _)| !OWN_HEADERS.contains(name));
        let signed = NaiveDateTime::parse_from_str(request.headers().get("x-amz-date")?, "%Y%m%dT%H%M%SZ").ok()?;
        Some(Self {
            signed: (signed.and_utc().into(), SystemTime::now()),
            for_headers: for_headers.clone(),
            before_key: path.strip_suffix(key)?.to_owned(),
            after_key: after_key.to_owned(),
            region: region.to_owned(),
            headers: shared.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        })
    }

    fn request(
        &self,
        key: &str,
        body: Bytes,
        checksum: Checksum,
        identity: &Identity,
    ) -> Result<HttpRequest, BoxError> {
        let uri = [self.before_key.as_str(), &fields::in_path(key), &self.after_key].concat();
        let (length, algorithm) = (body.len().to_string(), fields::algorithm_of(checksum));
        let (crc32, sha256) = (fields::crc32_field(Some(checksum)), fields::sha256_field(Some(checksum)));
        let headers = || {
            let shared = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            shared
                .chain([("content-length", length.as_str()), ("x-amz-sdk-checksum-algorithm", algorithm.as_str())])
                .chain(crc32.as_deref().map(|value| ("x-amz-checksum-crc32", value)))
                .chain(sha256.as_deref().map(|value| ("x-amz-checksum-sha256", value)))
        };

        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.excluded_headers.get_or_insert_default().push("amz-sdk-request".into());
        let params = v4::SigningParams::builder().identity(identity).region(&self.region).name("s3");
        let params =
            params.time(self.signed.0 + self.signed.1.elapsed().unwrap_or_default()).settings(settings).build()?.into();
        let signable = SignableRequest::new("PUT", uri.as_str(), headers(), SignableBody::UnsignedPayload)?;
        let (signature, _) = sign(signable, &params)?.into_parts();

        let request = headers().fold(http::Request::put(&uri), |request, (name, value)| request.header(name, value));
        let mut request = request.body(body.into())?;
        signature.apply_to_request_http1x(&mut request);
        Ok(request.try_into()?)
    }
}

async fn refusal(mut reply: HttpResponse) -> Failure {
    let body = ByteStream::new(reply.take_body()).collect().await.map(|body| body.to_vec()).unwrap_or_default();
    let field = |name: &str| {
        let mut document = Document::try_from(&body[..]).ok()?;
        let mut error = document.root_element().ok()?;
        while let Some(mut tag) = error.next_tag() {
            if tag.start_el().matches(name) {
                return Some(try_data(&mut tag).ok()?.into_owned());
            }
        }
        None
    };
    Failure::of_response(&reply, field("Code").as_deref(), &field("Message").unwrap_or_default())
}

pub struct Recorder {
    models: Arc<Mutex<Vec<Arc<Model>>>>,
    /// The key is encoded as in the URL.
    key: String,
    headers: Headers,
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for Recorder {
    fn name(&self) -> &'static str {
        "Recorder"
    }

    fn read_before_transmit(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let mut models = lock(&self.models);
        models.retain(|model| model.for_headers != self.headers);
        if models.len() < MAX_MODELS {
            models.extend(Model::of(context.request(), &self.key, &self.headers).map(Arc::new));
        }
        Ok(())
    }
}
