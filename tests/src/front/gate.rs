//! Holds requests at a chosen point, so that a test can act in the middle of a deployment without a race.

use std::time::Duration;

use tokio::sync::watch;

use super::Call;
use crate::sync::block_on;

const TIMEOUT: Duration = Duration::from_secs(120);

/// Dropping it lets the requests go on.
pub struct Gate {
    reached: watch::Receiver<Option<Call>>,
    _closed: watch::Sender<()>,
}

pub(crate) struct Barrier {
    matches: Box<dyn Fn(&Call) -> bool + Send + Sync>,
    reached: watch::Sender<Option<Call>>,
    closed: watch::Receiver<()>,
}

impl Gate {
    pub(crate) fn new(matches: impl Fn(&Call) -> bool + Send + Sync + 'static) -> (Self, Barrier) {
        let (reached, closed) = (watch::channel(None), watch::channel(()));
        let barrier = Barrier { matches: Box::new(matches), reached: reached.0, closed: closed.1 };
        (Self { reached: reached.1, _closed: closed.0 }, barrier)
    }

    /// Waits until a request is held, and returns it.
    #[track_caller]
    pub fn reached(&self) -> Call {
        let mut reached = self.reached.clone();
        let call = block_on(async {
            tokio::time::timeout(TIMEOUT, reached.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
        });
        call.expect("no request reached the gate")
    }

    pub fn open(self) {}
}

impl Barrier {
    pub(super) async fn pass(&self, call: &Call) {
        if self.closed.has_changed().is_ok() && (self.matches)(call) {
            self.reached.send_replace(Some(call.clone()));
            let _ = self.closed.clone().changed().await;
        }
    }
}
