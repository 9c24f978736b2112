//! Ctrl-C and SIGTERM. The first ends the work, which then cleans up; the second ends the process.

use std::sync::LazyLock;

use tokio::sync::watch;

use crate::failure::{Failure, Result};

const SIGINT: u8 = 2;

static RECEIVED: LazyLock<watch::Receiver<Option<u8>>> = LazyLock::new(|| {
    let (sender, receiver) = watch::channel(None);
    // Where no handler can be set, a signal ends the process as usual.
    if let Ok(mut signals) = Signals::new() {
        tokio::spawn(async move {
            sender.send_replace(Some(signals.next().await));
            std::process::exit(Failure::interrupted(signals.next().await).code.into());
        });
    }
    receiver
});

pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut received = RECEIVED.clone();
    let signal = async { *received.wait_for(Option::is_some).await.ok()? };
    tokio::select! {
        biased;
        Some(signal) = signal => Err(Failure::interrupted(signal)),
        result = work => result,
    }
}

#[cfg(unix)]
struct Signals(tokio::signal::unix::Signal, tokio::signal::unix::Signal);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    async fn next(&mut self) -> u8 {
        const SIGTERM: u8 = 15;
        tokio::select! {
            _ = self.0.recv() => SIGINT,
            _ = self.1.recv() => SIGTERM,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        SIGINT
    }
}
