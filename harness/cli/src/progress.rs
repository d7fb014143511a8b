//! Progress on standard error: one live line on a terminal, and plain lines elsewhere.

use std::{
    io,
    io::IsTerminal,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use kubegale::{Options, Progress};
use kubegale_model::base::units::duration::rounded;

use crate::{output, output::plain};

const SPINNER: &str = "{spinner} {elapsed:>3} {prefix} {wide_msg:.dim}";
const BAR: &str = "{prefix} {wide_bar} {bytes}/{total_bytes}";
/// How often plain output repeats where a long stage has got to.
const REMINDER: Duration = Duration::from_secs(5);

/// Shows progress until it is dropped.
pub(crate) struct Display(Option<ProgressBar>);

impl Display {
    pub(crate) fn attach(options: Options) -> (Self, Options) {
        let bar = io::stderr()
            .is_terminal()
            .then(ProgressBar::new_spinner)
            .filter(|bar| !bar.is_hidden());
        let options = match bar.clone() {
            Some(bar) => {
                bar.enable_steady_tick(Duration::from_millis(120));
                options.on_progress(move |progress| live(&bar, progress))
            }
            None => {
                let (start, last_line) = (Instant::now(), Arc::new(Mutex::new(Instant::now())));
                options.on_progress(move |progress| {
                    line(
                        start,
                        &mut last_line.lock().unwrap_or_else(PoisonError::into_inner),
                        progress,
                    );
                })
            }
        };
        (Self(bar), options)
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn live(bar: &ProgressBar, progress: Progress) {
    let style = |template| {
        ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style))
    };
    match progress {
        Progress::Stage(stage) => {
            style(SPINNER);
            bar.unset_length();
            bar.set_prefix(plain(stage));
        }
        Progress::Download { bytes, total: Some(total), .. } => {
            if bar.length().is_none() {
                bar.set_length(total);
                style(BAR);
            }
            bar.set_position(bytes);
        }
        Progress::Warning(_) => bar.println(describe(&progress)),
        Progress::Pods { .. } => bar.set_message(describe(&progress)),
        _ => {}
    }
}

fn line(start: Instant, last_line: &mut Instant, progress: Progress) {
    if matches!(progress, Progress::Stage(_) | Progress::Warning(_))
        || last_line.elapsed() >= REMINDER
    {
        *last_line = Instant::now();
        output::to_stderr(&format!(
            "[{:6.1}s] {}\n",
            start.elapsed().as_secs_f64(),
            describe(&progress)
        ));
    }
}

fn describe(progress: &Progress) -> String {
    match progress {
        Progress::Stage(stage) => plain(stage),
        Progress::Warning(text) => format!("warning: {}", plain(text)),
        Progress::Download { bytes, .. } => format!("{} MB so far", bytes / 1_000_000),
        Progress::Pods { wanted, ready, terminating, start_p99, .. } => {
            let p99 = start_p99
                .map(|it| format!("; p99 from creation to Ready {}", rounded(it)))
                .unwrap_or_default();
            format!("pods: {wanted} wanted, {ready} Ready, {terminating} terminating{p99}")
        }
        _ => String::new(),
    }
}
