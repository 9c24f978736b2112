//! The lease: one writer at a time among prefixes that overlap.
//!
//! A holder renews its lease every few seconds, and may begin a write only for [`RIGHT`] after a renewal. Others take
//! over once [`LENGTH`] has passed on S3's clock, which leaves the holder's last writes time to land.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::{Fence, Holder, Index, Ledger, Moment, Reading};
use crate::run::{Context, Error, Notice, Result, paced};

const RENEW_EVERY: Duration = Duration::from_secs(3);
const RIGHT: Duration = Duration::from_secs(12);
const LENGTH: Duration = Duration::from_secs(27);

/// How long a write that has had no reply may still land.
pub const LANDING: Duration = LENGTH.saturating_sub(RIGHT);

const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

pub struct Lease {
    ledger: Arc<Ledger>,
    pub token: String,
    pub fence: Fence,
    renewals: AbortHandle,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

impl Lease {
    /// Waits for the lease. At each look, `admit` may change the index or end the wait. `enter` runs once the way is free,
    /// and its changes are written together with the lease. It `succeeds` the one that an earlier invocation has handed on.
    pub async fn acquire<T>(
        cx: &Context,
        ledger: &Arc<Ledger>,
        (holder, succeeds): (Holder, Option<String>),
        mut admit: impl FnMut(&mut Reading) -> Result<()>,
        mut enter: impl FnMut(&mut Reading) -> T,
    ) -> Result<(Self, T, Reading)> {
        let (mut pause, mut waits_for, mut entered) = (FIRST_POLL, None, None);
        loop {
            let attempt = ledger.edit(|reading| {
                let began = Moment::now(ledger.cloud.as_ref());
                let leases = &mut reading.index.leases;
                // A write whose reply was lost has already entered.
                let has_entered = leases.iter().any(|other| other.token == holder.token);
                leases.retain(|other| other.token != holder.token && Some(&other.token) != succeeds.as_ref());
                reading.index.tidy(reading.date);
                admit(reading)?;
                if let Some(other) = reading.index.leases.iter().find(|other| other.overlaps(&holder)) {
                    return Ok(Err(other.who.clone()));
                }
                if !has_entered {
                    entered = Some(enter(reading));
                }
                let until = reading.lease_end(ledger);
                reading.index.leases.push(Holder { since: reading.date, until, ..holder.clone() });
                Ok(Ok((began, reading.clone())))
            });
            match (attempt.await?, entered.take()) {
                (Ok((began, reading)), entered) => {
                    return Ok((Self::hold(ledger, holder.token, began), entered.ok_or(Error::LeaseLost)?, reading));
                }
                (Err(who), _) if waits_for.as_ref() != Some(&who) => cx.tell(Notice::Waiting(waits_for.insert(who))),
                _ => {}
            }
            cx.deadline.check()?;
            look_again(ledger, &mut pause).await?;
        }
    }

    fn hold(ledger: &Arc<Ledger>, token: String, began: Moment) -> Self {
        let fence = Fence::new(ledger.cloud.clone());
        fence.extend(began, paced(RIGHT));
        let renewals = tokio::spawn(renew(ledger.clone(), token.clone(), fence.clone())).abort_handle();
        Self { ledger: ledger.clone(), token, fence, renewals }
    }

    /// A worker writes under the lease of the function that gave it its item, for as long as that one's renewals show.
    pub async fn join(ledger: &Arc<Ledger>, token: String) -> Result<Self> {
        let fence = Fence::new(ledger.cloud.clone());
        follow_once(ledger, &token, &fence).await?;
        let renewals = tokio::spawn(follow(ledger.clone(), token.clone(), fence.clone())).abort_handle();
        Ok(Self { ledger: ledger.clone(), token, fence, renewals })
    }

    /// Ends the lease for all who have joined it.
    pub async fn stop_workers(&self) -> Result<()> {
        let stop = |reading: &mut Reading| own(&mut reading.index, &self.token).map(|own| own.stops_workers = true);
        self.ledger.edit(stop).await
    }

    /// Changes the index, unless the lease has been lost.
    pub async fn edit(&self, mut change: impl FnMut(&mut Index)) -> Result<()> {
        self.ledger.edit(|reading| is_wanted(&reading.index, &self.token).map(|()| change(&mut reading.index))).await
    }

    /// Waits until no other holder writes the bucket's tags, which `PutBucketTagging` replaces all at once.
    pub async fn lock_tags(&self) -> Result<()> {
        let mut pause = FIRST_POLL;
        loop {
            let attempt = self.ledger.edit(|reading| {
                reading.index.tidy(reading.date);
                let is_free = reading.index.leases.iter().all(|it| !it.writes_tags || it.token == self.token);
                own(&mut reading.index, &self.token)?.writes_tags = is_free;
                Ok(is_free)
            });
            if attempt.await? {
                return Ok(());
            }
            look_again(&self.ledger, &mut pause).await?;
        }
    }

    pub async fn unlock_tags(&self) -> Result<()> {
        let unlock = |reading: &mut Reading| own(&mut reading.index, &self.token).map(|own| own.writes_tags = false);
        self.ledger.edit(unlock).await
    }

    /// Makes a last change and lets go. A lease under which a write may still land is left to run out. Also returns
    /// whether the ledger is now of no use: it has no owner, and nobody has asked for this lease.
    pub async fn release<T>(&self, mut change: impl FnMut(&mut Index) -> T) -> Result<(T, bool)> {
        let edit = self.ledger.edit(|Reading { index, date, .. }| {
            let holder = Holder { writes_tags: false, ..own(index, &self.token)?.clone() };
            let result = (change(index), index.owners.is_empty() && holder.stop_for.is_none());
            index.leases.retain(|other| other.token != self.token);
            index.leases.extend(self.fence.is_unsure().then_some(holder));
            index.tidy(*date);
            Ok(result)
        });
        edit.await.inspect(|_| self.renewals.abort())
    }
}

async fn look_again(ledger: &Ledger, pause: &mut Duration) -> Result<()> {
    sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    *pause = (*pause * 2).min(paced(SLOWEST_POLL));
    ledger.read().await.map(drop)
}

impl Reading {
    /// The end of a lease that is written now. S3's time may be up to a second past its date.
    fn lease_end(&self, ledger: &Ledger) -> u64 {
        self.date + 1 + (self.asked.elapsed(ledger.cloud.as_ref()) + paced(LENGTH)).as_secs_f64().ceil() as u64
    }
}

fn own<'a>(index: &'a mut Index, token: &str) -> Result<&'a mut Holder> {
    index.leases.iter_mut().find(|holder| holder.token == token).ok_or(Error::LeaseLost)
}

fn is_wanted(index: &Index, token: &str) -> Result<()> {
    match index.leases.iter().find(|holder| holder.token == token) {
        Some(Holder { stop_for: Some(who), .. }) => Err(Error::GaveWay(who.clone())),
        Some(_) => Ok(()),
        None => Err(Error::LeaseLost),
    }
}

async fn renew(ledger: Arc<Ledger>, token: String, fence: Fence) {
    loop {
        sleep(paced(RENEW_EVERY)).await;
        let renewal = ledger.edit(|reading| {
            is_wanted(&reading.index, &token)?;
            let (began, until) = (Moment::now(ledger.cloud.as_ref()), reading.lease_end(&ledger));
            // The write must be made also within the same second, since only it shows that the lease is still ours.
            let holder = own(&mut reading.index, &token)?;
            (holder.until, holder.renewals) = (until, holder.renewals + 1);
            Ok(began)
        });
        if !fence.goes_on(renewal.await.map(|began| fence.extend(began, paced(RIGHT)))) {
            return;
        }
    }
}

async fn follow(ledger: Arc<Ledger>, token: String, fence: Fence) {
    while fence.goes_on(follow_once(&ledger, &token, &fence).await) {
        sleep(paced(SLOWEST_POLL)).await;
    }
}

async fn follow_once(ledger: &Ledger, token: &str, fence: &Fence) -> Result<()> {
    let mut reading = ledger.read().await?;
    is_wanted(&reading.index, token)?;
    if own(&mut reading.index, token)?.stops_workers {
        return Err(Error::LeaseLost);
    }
    let left = Duration::from_secs(own(&mut reading.index, token)?.until.saturating_sub(reading.date + 1));
    fence.extend(reading.asked, left.saturating_sub(paced(LANDING)));
    Ok(())
}
