//! Lambda: layers as sources, and the invocation that continues the work.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use aws_config::Region;
use aws_sdk_lambda::Client;
use aws_sdk_lambda::config::Builder;
use aws_sdk_lambda::types::{InvocationType, LayerVersionContentOutput};
use bytes::Bytes;

use super::call::Call;
use super::failure::Failure;
use super::{Aws, progress};
use crate::cloud::{Arn, CallResult, Fault, Opened, Source};
use crate::run::lock;

impl Aws {
    /// Queues an asynchronous invocation.
    pub async fn invoke(&self, function: &str, payload: &[u8]) -> CallResult<()> {
        self.invoke_marking_repeats(function, payload, payload).await
    }

    /// Sends `repeat` in place of `payload` once an attempt may have been queued though it seemed to fail.
    pub(crate) async fn invoke_marking_repeats(&self, function: &str, payload: &[u8], repeat: &[u8]) -> CallResult<()> {
        let (client, call) = prepare(self, ("Invoke", "lambda:InvokeFunction"), function);
        let in_doubt = AtomicBool::new(false);
        let attempt = || async {
            let is_repeat = in_doubt.swap(true, Ordering::Relaxed);
            let request = client.invoke().function_name(function).invocation_type(InvocationType::Event);
            let result = request.payload(if is_repeat { repeat } else { payload }.into()).send().await;
            let result = result.map(drop).map_err(Failure::from);
            // Only these two show that Lambda has not taken the request.
            if result.as_ref().is_err_and(|failure| matches!(failure.fault, Fault::Throttled | Fault::Unreachable)) {
                in_doubt.store(is_repeat, Ordering::Relaxed);
            }
            result
        };
        self.0.calls.run(call, None, attempt).await
    }
}

fn prepare(aws: &Aws, action: (&'static str, &'static str), arn: &str) -> (Client, Call) {
    let region = Arn::parse(arn).map_or(aws.region(), |arn| arn.region);
    let client = Client::from_conf(Builder::from(aws.config()).region(Region::new(region.to_owned())).build());
    (client, Call::new(action, arn, aws.endpoint_name("Lambda", region)))
}

const GET_LAYER: (&str, &str) = ("GetLayerVersionByArn", "lambda:GetLayerVersion");

async fn content(aws: &Aws, arn: &str) -> CallResult<(String, LayerVersionContentOutput)> {
    let (client, call) = prepare(aws, GET_LAYER, arn);
    let attempt = || async {
        let content = client.get_layer_version_by_arn().arn(arn).send().await?.content;
        let located = content.and_then(|mut content| Some((content.location.take()?, content)));
        located.ok_or_else(|| Failure::new(Fault::Refused, "EmptyReply", "the layer has no download address"))
    };
    aws.0.calls.run(call, None, attempt).await
}

pub async fn open_layer(aws: &Aws, arn: &str, tail: u64) -> CallResult<Opened> {
    let (url, content) = content(aws, arn).await?;
    let host = reqwest::Url::parse(&url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let call = Call::new(("Download", GET_LAYER.1), arn, host.into()).returning_denials();
    let client = aws.0.trust.client_for(&url).map_err(|error| call.error(Failure::broken(&error)))?;
    let size = content.code_size.max(0).unsigned_abs();
    let layer = Layer { aws: aws.clone(), call, client, url: Mutex::new(url), size };
    let range = size.saturating_sub(tail)..size;
    let tail = if range.is_empty() { Bytes::new() } else { layer.read(range).await? };
    Ok(Opened { source: Arc::new(layer), tail })
}

/// A layer version never changes, so its ARN pins it.
struct Layer {
    aws: Aws,
    call: Call,
    client: reqwest::Client,
    /// Presigned, and good for ten minutes.
    url: Mutex<String>,
    size: u64,
}

#[async_trait]
impl Source for Layer {
    fn name(&self) -> &str {
        &self.call.target
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn etag(&self) -> &str {
        self.name()
    }

    async fn read(&self, range: Range<u64>) -> CallResult<Bytes> {
        let download =
            || self.aws.0.calls.run(self.call.clone().moving(range.end - range.start), None, || self.download(&range));
        match download().await {
            Err(error) if error.fault() == Fault::Denied => {
                let (fresh, _) = content(&self.aws, self.name()).await?;
                *lock(&self.url) = fresh;
                download().await
            }
            result => result,
        }
    }
}

impl Layer {
    async fn download(&self, range: &Range<u64>) -> Result<Bytes, Failure> {
        let request = self
            .client
            .get(lock(&self.url).clone())
            .header("range", format!("bytes={}-{}", range.start, range.end - 1));
        let mut reply = request.send().await.map_err(Failure::of_reqwest)?;
        // A server that knows no ranges sends the whole zip.
        let mut skip = match reply.status().as_u16() {
            206 => 0,
            200 => range.start as usize,
            status => return Err(Failure::of_reply(status, None, "")),
        };
        let length = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let chunk = reply.chunk().await.map_err(Failure::of_reqwest)?;
            let chunk =
                chunk.ok_or_else(|| Failure::new(Fault::Transient, "IncompleteBody", "the download ended early"))?;
            progress::received();
            let wanted = chunk.get(skip..).unwrap_or_default();
            bytes.extend_from_slice(&wanted[..wanted.len().min(length - bytes.len())]);
            skip = skip.saturating_sub(chunk.len());
        }
        Ok(bytes.into())
    }
}
