//! Times a request out when its bytes stop moving, so that a slow link is not taken for a dead one.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, timeout_at};

use crate::run::lock;

/// The connection asks for the next piece of a body only when it has room for it, which shows progress.
const PIECE: usize = 256 * 1024;

type LastMoved = Arc<Mutex<Instant>>;

tokio::task_local! {
    static LAST_MOVED: LastMoved;
}

/// Returns `None` if `request` moves no bytes for `limit`.
pub async fn unless_stalled<T>(limit: Duration, request: impl Future<Output = T>) -> Option<T> {
    let last_moved = Arc::new(Mutex::new(Instant::now()));
    let mut request = std::pin::pin!(LAST_MOVED.scope(last_moved.clone(), request));
    loop {
        let seen = *lock(&last_moved);
        match timeout_at(seen + limit, &mut request).await {
            Ok(result) => return Some(result),
            Err(_) if *lock(&last_moved) == seen => return None,
            Err(_) => {}
        }
    }
}

/// Notes that the present request has received more of its reply.
pub fn received() {
    let _ = LAST_MOVED.try_with(|last_moved| *lock(last_moved) = Instant::now());
}

/// Notes the progress of uploads. It sits below the signer, which must see a body whole.
#[derive(Debug)]
pub struct Metered(pub SharedHttpConnector);

impl HttpConnector for Metered {
    fn call(&self, mut request: HttpRequest) -> HttpConnectorFuture {
        if let Some(left) = request.body().content_length().filter(|length| *length > PIECE as u64)
            && let Ok(last_moved) = LAST_MOVED.try_with(Arc::clone)
        {
            let body = InPieces { body: request.take_body(), ready: Bytes::new(), left, last_moved };
            *request.body_mut() = SdkBody::from_body_1_x(body);
        }
        self.0.call(request)
    }
}

struct InPieces {
    body: SdkBody,
    ready: Bytes,
    left: u64,
    last_moved: LastMoved,
}

impl Body for InPieces {
    type Data = Bytes;
    type Error = <SdkBody as Body>::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if self.ready.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?.map(Frame::into_data) {
                Some(Ok(bytes)) => self.ready = bytes,
                other => return Poll::Ready(other.and_then(Result::err).map(Ok)),
            }
        }
        let length = self.ready.len().min(PIECE);
        self.left = self.left.saturating_sub(length as u64);
        *lock(&self.last_moved) = Instant::now();
        Poll::Ready(Some(Ok(Frame::data(self.ready.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}
