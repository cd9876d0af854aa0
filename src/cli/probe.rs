//! `context-view probe`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Options, Outcome};
use crate::model::redact_message;
use crate::opencode::probe;
use crate::storage::capture::PROBE_SESSION_ID;
use crate::view::text::sanitize_text;

#[derive(clap::Args)]
pub struct Args {
    /// The agent [default: opencode's]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model [default: the one that a new session would have]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// The timeout for opencode and its MCP servers
    #[arg(long, value_name = "SECONDS", default_value_t = probe::DEFAULT_TIMEOUT_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub fn run_probe(args: &Args, options: &Options) -> Result<Outcome> {
    let command_options = probe::ProbeOptions {
        directory: options.resolve_directory()?,
        agent: args.agent.clone(),
        model: args.model.clone(),
        timeout: Duration::from_secs(args.timeout),
    };
    // During the probe a signal cancels it, which terminates opencode. Afterwards the default handler applies.
    let (cancel, is_finished) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&cancel))?;
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_finished))?;
    }
    crate::probe::run_probe(
        &options.resolve_locations()?,
        &command_options,
        &|line| eprintln!("{}", sanitize_text(&redact_message(line))),
        &cancel,
    )?;
    is_finished.store(true, Ordering::Relaxed);
    super::injections::run_injections(&Options {
        session: Some(PROBE_SESSION_ID.to_owned()),
        request: None,
        from: None,
        plain: true,
        ..options.clone()
    })
}
