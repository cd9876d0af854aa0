//! Times each command and screen against `opencode session export`, in one run.
//!
//! Usage: `benches/speed/run [FILTER]`, where the filter is part of an input's name.

mod commands;
mod inputs;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/pane.rs"]
mod pane;
mod screens;

use std::env;
use std::time::{Duration, Instant};

use inputs::Input;

const ROUND_COUNT: usize = 9;

fn main() {
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let directory = env::var_os("SPEED_INPUTS").expect("run benches/speed/run, which records the inputs");
    let inputs = inputs::prepare_inputs(directory.as_ref());
    let table = Table { baselines: commands::measure_baselines(&inputs[0]) };
    println!("opencode session export on {}, standalone and served: {:.0?}", inputs[0].name, table.baselines);
    for input in inputs.iter().filter(|input| input.name.contains(&filter)) {
        println!("\n{}", input.name);
        commands::measure_commands(input, &table);
        screens::measure_screens(input, &table);
    }
}

struct Table {
    baselines: [Duration; 2],
}

impl Table {
    fn print_row(&self, label: &str, time: Duration, note: &str) {
        let (millis, [standalone, served]) =
            (time.as_secs_f64() * 1e3, self.baselines.map(|baseline| baseline.div_duration_f64(time)));
        println!("  {label:<44}{millis:>7.1} ms{standalone:>8.1}x{served:>8.1}x  {note}");
    }
}

fn measure_median(run_round: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<Duration> = std::iter::repeat_with(run_round).take(ROUND_COUNT).collect();
    times.sort();
    times[ROUND_COUNT / 2]
}

fn measure_duration(operation: impl FnOnce()) -> Duration {
    let start = Instant::now();
    operation();
    start.elapsed()
}

/// The median duration of `operation` with an empty token-count cache.
fn measure_cold_median(input: &Input, mut operation: impl FnMut() -> Duration) -> Duration {
    measure_median(|| {
        input.clear_count_cache();
        operation()
    })
}
