//! `context-view doctor`

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::{Options, Outcome};
use crate::doctor::{self, Check, Status};
use crate::view::json;
use crate::view::text::sanitize_text;

#[derive(clap::Args)]
pub struct Args {}

pub fn run_doctor(_args: &Args, options: &Options) -> Result<Outcome> {
    let checks = doctor::run_checks(&options.resolve_locations()?, &options.build_query()?);
    let is_healthy = checks.iter().all(|check| check.finding.status != Status::Failure);
    let mut writer = io::stdout().lock();
    if options.json {
        json::write_json(writer, &json!({ "ok": is_healthy, "checks": checks }))?;
    } else {
        for Check { name, finding } in &checks {
            let label = match finding.status {
                Status::Ok => "ok",
                Status::Warning => "warn",
                Status::Failure => "FAIL",
            };
            writeln!(writer, "{label:<5}{name:<10}{}", sanitize_text(&finding.detail))?;
            if let Some(fix) = &finding.fix {
                writeln!(writer, "{:<5}{:<10}{fix}", "", "  fix:")?;
            }
        }
    }
    Ok(if is_healthy { Outcome::Success } else { Outcome::Failure })
}
