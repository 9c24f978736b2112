//! The one byte budget that covers every buffer.
//!
//! Only the dispatcher takes from it, and a unit of work takes all that it will need at once. So nothing waits for
//! bytes while it holds some, and the budget cannot deadlock.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::run::{Error, Result};

const GRAIN: u64 = 1_024;

pub struct Budget {
    pub total: u64,
    free: Arc<Semaphore>,
}

impl Budget {
    pub fn new(total: u64) -> Self {
        Self { total, free: Arc::new(Semaphore::new((total / GRAIN) as usize)) }
    }

    /// A unit that needs more than there is runs alone.
    pub async fn take(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        let grains = bytes.div_ceil(GRAIN).min(self.total / GRAIN);
        self.free.clone().acquire_many_owned(grains as u32).await.map_err(|error| Error::Internal(error.to_string()))
    }
}
