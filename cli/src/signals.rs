//! Ctrl-C, SIGTERM and SIGHUP. The first ends the work, which then cleans up; the second ends the process.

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
struct Signals(Vec<(u8, tokio::signal::unix::Signal)>);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        const SIGHUP: u8 = 1;
        const SIGTERM: u8 = 15;
        // `nohup` starts a command with SIGHUP ignored, and a handler would undo that.
        let wanted = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
        let listen = |number: u8| Ok((number, signal(SignalKind::from_raw(number.into()))?));
        wanted.map(listen).collect::<std::io::Result<_>>().map(Self)
    }

    async fn next(&mut self) -> u8 {
        use std::task::Poll;
        std::future::poll_fn(|cx| {
            let received =
                self.0.iter_mut().find_map(|(number, signal)| signal.poll_recv(cx).is_ready().then_some(*number));
            received.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Only Linux tells this without `unsafe`.
#[cfg(unix)]
fn is_ignored(signal: u8) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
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
