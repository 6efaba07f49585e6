//! The progress bar, and stopping on Ctrl-C.

use super::streams::note;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::IsTerminal;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static CANCELLED: AtomicBool = AtomicBool::new(false);

/// A flag that Ctrl-C and SIGTERM set from now on. A second signal ends the process at once.
pub fn cancel_flag() -> &'static AtomicBool {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // Without a handler the signal ends the process, which loses nothing that was saved.
        let _ = ctrlc::set_handler(|| {
            if CANCELLED.swap(true, Ordering::Relaxed) {
                std::process::exit(INTERRUPTED);
            }
        });
    });
    &CANCELLED
}

/// Ends the process if the flag is set, so that a partial result is never shown. `advice` may be empty.
pub fn exit_if_cancelled(advice: &str) {
    if CANCELLED.load(Ordering::Relaxed) {
        note(format!("Interrupted. {advice}").trim_end());
        std::process::exit(INTERRUPTED);
    }
}

/// The advice for a study whose replications are `saved` as they complete, or would be with `--out`.
pub fn how_to_go_on(saved: bool) -> &'static str {
    match saved {
        true => "Finished replications are saved; the same command goes on from there.",
        false => "With --out, finished replications would have been saved.",
    }
}

/// A bar on standard error, if that is a terminal. Threads may share it; it is wiped when it is dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// `things` is what is counted, such as `replications`. With no `total` there is only the count.
    pub fn new(things: &'static str, total: Option<u64>) -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let template = match total {
                Some(_) => "{bar:30} {human_pos}/{human_len} {msg}, {eta} left",
                None => "{human_pos} {msg}, {elapsed}",
            };
            let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = bar.with_style(style).with_message(things).with_finish(ProgressFinish::AndClear);
            bar.tick();
            bar
        }))
    }

    pub fn advance(&self, done: u64) {
        if let Some(bar) = &self.0 {
            bar.inc(done);
        }
    }
}
