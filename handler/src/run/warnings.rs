//! Collects a run's warnings, so that they can be returned, and can refuse a strict release.

use std::sync::{Arc, Mutex};

use super::{Context, Error, Notice, Observer, Result, lock};

/// Further warnings are passed on, and not kept.
const MOST_KEPT: usize = 100;

/// A warning may quote a name of any length.
const MOST_BYTES: usize = 600;

/// About the most bytes of the one text that holds them all.
const TEXT_BYTES: usize = 1_500;

/// Passes each notice on, but a warning only the first time.
pub(crate) struct Warnings {
    next: Arc<dyn Observer>,
    kept: Mutex<Vec<String>>,
}

impl Warnings {
    /// Returns a context whose warnings are collected, after the `earlier` ones.
    pub fn collect(cx: &Context, earlier: Vec<String>) -> (Context, Arc<Self>) {
        let warnings = Arc::new(Self { next: cx.observer.clone(), kept: Mutex::new(earlier) });
        (Context { observer: warnings.clone(), ..cx.clone() }, warnings)
    }

    pub fn list(&self) -> Vec<String> {
        lock(&self.kept).clone()
    }

    pub fn has(&self, start: &str) -> bool {
        lock(&self.kept).iter().any(|warning| warning.starts_with(start))
    }

    /// As many as fit, and the number of the others.
    pub fn text(&self) -> String {
        let (kept, mut bytes) = (self.list(), 0);
        let fits = |warning: &&String| {
            bytes += warning.len();
            bytes <= TEXT_BYTES
        };
        let mut shown: Vec<_> = kept.iter().take_while(fits).cloned().collect();
        let more = if kept.len() == MOST_KEPT { "many".to_owned() } else { (kept.len() - shown.len()).to_string() };
        shown.extend((shown.len() < kept.len()).then(|| format!("and {more} more in the log")));
        shown.join(" | ")
    }

    /// What `Strict` makes of the warnings so far.
    pub fn refuse_any(&self) -> Result<()> {
        match self.text() {
            text if text.is_empty() => Ok(()),
            text => Err(Error::refused(format!("Strict is set, so nothing was written after this warning: {text}"))),
        }
    }
}

impl Observer for Warnings {
    fn notice(&self, notice: Notice<'_>) {
        if let Notice::Warning(message) = notice {
            let (short, mut kept) = (&message[..message.floor_char_boundary(MOST_BYTES)], lock(&self.kept));
            if kept.iter().any(|known| known == short) {
                return;
            }
            if kept.len() < MOST_KEPT {
                kept.push(short.to_owned());
            }
        }
        self.next.notice(notice);
    }
}
