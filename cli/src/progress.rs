//! Shows how far the work is on standard error: a bar on a terminal, and elsewhere a plain line now and then.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bucket_deployer::lock;
use indicatif::{DecimalBytes, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::output;

const WAITING: &str = "{spinner} {wide_msg}";
const MOVING: &str =
    "{msg} [{wide_bar:.cyan}] {decimal_bytes}/{decimal_total_bytes}  {decimal_bytes_per_sec}  {time_left} left";
const PLAIN_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    /// Counts also while it is hidden.
    bar: ProgressBar,
    /// When the last plain line was printed, if there are to be any.
    plain: Option<Mutex<Instant>>,
    drawn: bool,
    paused: AtomicBool,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let target = if wanted { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(None, target).with_style(style(WAITING));
        let plain = (wanted && bar.is_hidden()).then(|| Mutex::new(Instant::now()));
        Self { drawn: !bar.is_hidden(), bar, plain, paused: AtomicBool::new(false) }
    }

    /// Shows a step whose length is not known.
    pub fn waiting(&self, what: String) {
        self.bar.set_style(style(WAITING));
        self.bar.unset_length();
        self.bar.set_message(what);
    }

    pub fn moving(&self, bytes: u64) {
        self.bar.set_length(bytes);
        self.bar.reset();
        self.bar.set_style(style(MOVING).with_key("time_left", time_left));
        self.bar.set_message("");
    }

    pub fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
    }

    pub fn tick(&self, files_done: u64, files: u64) {
        if self.paused.load(Ordering::Relaxed) {
            return;
        }
        let bar = &self.bar;
        if bar.length().is_some() {
            bar.set_message(format!("{files_done}/{files} files"));
        }
        bar.tick();
        let Some(mut last) = self.plain.as_ref().map(lock).filter(|last| last.elapsed() >= PLAIN_EVERY) else { return };
        *last = Instant::now();
        let figures = bar.length().map(|length| {
            let [done, all, rate] = [bar.position(), length, bar.per_sec() as u64].map(DecimalBytes);
            let left = if done.0 > 0 { format!(", {} left", HumanDuration(bar.eta())) } else { String::new() };
            format!(", {done} of {all}, {rate}/s{left}")
        });
        output::note(&format!("{}{}\n", bar.message(), figures.unwrap_or_default()));
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    /// Takes the bar off the screen, and shows nothing more until `resume`.
    pub fn pause(&self) {
        self.paused.store(true, Ordering::Relaxed);
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }

    pub fn resume(&self) {
        self.bar.reset();
        if self.drawn {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.paused.store(false, Ordering::Relaxed);
    }
}

/// Before the first byte there is no rate to go by.
fn time_left(state: &ProgressState, out: &mut dyn fmt::Write) {
    let _ = if state.pos() == 0 { out.write_str("--") } else { write!(out, "{:#}", HumanDuration(state.eta())) };
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}
