//! Diagnoses each stage of capture: opencode, its config, the plugin, the store and the database.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::model::{Conversation, MajorVersion, Millis, NotFound, Origin, PartKind, Warning, redact_message};
use crate::opencode::database::check_database;
use crate::opencode::install::installer::{self, PluginState};
use crate::opencode::install::load_order::{LoadOrder, get_load_order};
use crate::opencode::program::{MIN_VERSION, Opencode};
use crate::opencode::{Config, Locations};
use crate::session::{SessionQuery, SessionRepository};
use crate::settings::Settings;
use crate::storage::health;

const INSTALL_FIX: &str = "Run `context-view install`, then restart opencode.";
const RESTART_FIX: &str = "Restart opencode (on 2.x: `opencode service restart`) and send a prompt.";

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub struct Finding {
    pub status: Status,
    /// May contain untrusted text.
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Failure,
}

fn report_ok(detail: impl Into<String>) -> Finding {
    Finding { status: Status::Ok, detail: detail.into(), fix: None }
}

fn report_warning(detail: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { status: Status::Warning, detail: detail.into(), fix: Some(fix.into()) }
}

fn report_failure(detail: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { status: Status::Failure, ..report_warning(detail, fix) }
}

/// In data flow order. A check is omitted if its precondition failed.
pub fn run_checks(locations: &Locations, query: &SessionQuery) -> Vec<Check> {
    let opencode = Opencode::find_active_program(locations);
    let major_version = opencode.as_ref().ok().map(|opencode| opencode.major_version);
    let state = installer::get_plugin_state(locations);
    let is_installed = state != PluginState::Missing;
    let install_time = installer::get_install_time(locations);
    let latest = SessionRepository::from_locations(locations.clone()).load_conversation(query);
    let conversation = latest.as_ref().ok();
    let capture = conversation.filter(|conversation| conversation.origin == Origin::Capture);
    let is_capture_missing = conversation.is_some_and(|conversation| {
        conversation.origin == Origin::Database && Some(conversation.session.prompted) > install_time
    });

    let findings = [
        ("opencode", Some(check_program(opencode))),
        ("config", Some(check_config(locations, &query.directory, major_version.unwrap_or_default()))),
        ("settings", Some(check_settings(locations))),
        ("plugin", Some(check_plugin(locations, state))),
        ("order", install_time.and(major_version).map(|version| check_load_order(get_load_order(locations, version)))),
        ("loading", is_installed.then(|| check_plugin_loaded(locations, install_time, is_capture_missing))),
        ("store", Some(check_store(locations))),
        ("capture", is_installed.then(|| check_last_capture(&latest, is_capture_missing))),
        ("shapes", capture.map(check_part_kinds)),
        ("errors", is_installed.then(|| check_last_error(locations, capture))),
        ("database", Some(check_database_access(locations))),
    ];
    findings.into_iter().filter_map(|(name, finding)| Some(Check { name, finding: finding? })).collect()
}

fn check_program(opencode: anyhow::Result<Opencode>) -> Finding {
    match opencode {
        Ok(opencode) if !opencode.is_supported() => report_failure(
            format!("{} is too old for the figures to be right", opencode.version),
            format!("Upgrade to {}.{} or later.", MIN_VERSION[0], MIN_VERSION[1]),
        ),
        Ok(opencode) => report_ok(format!("{} at {}", opencode.version, opencode.program.display())),
        Err(error) => {
            report_failure(format!("{error:#}"), "Install opencode, and see that `opencode --version` works here.")
        }
    }
}

fn check_config(locations: &Locations, directory: &Path, major_version: MajorVersion) -> Finding {
    match Config::from_directory(locations, directory, major_version).warnings.as_slice() {
        [] => report_ok("opencode's config files are readable"),
        warnings => report_failure(join_warnings(warnings), "Correct that file."),
    }
}

fn check_settings(locations: &Locations) -> Finding {
    let file = locations.get_settings_path();
    match Settings::load_file(&file).1.as_slice() {
        [] if file.exists() => report_ok(file.display().to_string()),
        [] => report_ok("the defaults"),
        warnings => report_warning(warnings.join("; "), "Correct that file."),
    }
}

fn check_plugin(locations: &Locations, state: PluginState) -> Finding {
    let directory = installer::get_plugin_directory(locations);
    match state {
        PluginState::Missing => report_failure("not installed", INSTALL_FIX),
        PluginState::Outdated => report_failure("outdated: from another release, or with other settings", INSTALL_FIX),
        PluginState::Current if directory.is_dir() => report_ok(format!("current, in {}", directory.display())),
        PluginState::Current => report_ok("the npm package, which opencode keeps"),
    }
}

fn check_load_order(load_order: LoadOrder) -> Finding {
    match load_order {
        LoadOrder::FirstInDirectory => report_ok("first of the plugins"),
        LoadOrder::AfterPlugin(plugin) => report_warning(
            format!("{} runs first, so its text goes unnamed", plugin.display()),
            "Give it a name that sorts later.",
        ),
        LoadOrder::FirstInConfig(file) => report_ok(format!("first in {}", file.display())),
        LoadOrder::LaterInConfig(file) => {
            report_warning(format!("not first in {}, so some plugins' text goes unnamed", file.display()), INSTALL_FIX)
        }
        LoadOrder::MissingFromConfig(file) => report_failure(
            format!("{} does not list the plugin, so opencode 1.x does not load it", file.display()),
            INSTALL_FIX,
        ),
    }
}

fn check_plugin_loaded(locations: &Locations, install_time: Option<Millis>, is_capture_missing: bool) -> Finding {
    match health::read_load_record(locations).filter(|loaded| Some(loaded.time) >= install_time) {
        Some(loaded) => report_ok(format!("last loaded {}", format_time(loaded.time))),
        None if is_capture_missing => report_failure(
            "opencode has run since the install without loading the plugin",
            format!("{RESTART_FIX} If that does not help, `opencode --print-logs` says why."),
        ),
        None => report_warning("opencode has not loaded the plugin since the install", RESTART_FIX),
    }
}

fn check_store(locations: &Locations) -> Finding {
    match health::check_writable(locations) {
        Ok(()) => report_ok(format!("{} is writable", locations.get_store_directory().display())),
        Err(error) => report_failure(format!("{error:#}"), "Make it a writable directory, with free space."),
    }
}

fn check_last_capture(latest: &anyhow::Result<Conversation>, is_capture_missing: bool) -> Finding {
    let report_no_capture = || report_warning("none for this project's latest session", "Send a prompt in opencode.");
    match latest {
        Ok(conversation) if conversation.origin == Origin::Capture => match conversation.warnings.as_slice() {
            [] => report_ok(format!("{} of {}", format_time(conversation.session.updated), conversation.session.id)),
            warnings => report_warning(join_warnings(warnings), "Send a prompt: the next request is recorded in full."),
        },
        Ok(conversation) if is_capture_missing => {
            let reason = conversation.degraded.as_ref().map_or("no capture".to_owned(), ToString::to_string);
            report_failure(format!("the latest prompt was not recorded: {reason}"), RESTART_FIX)
        }
        Ok(_) => report_no_capture(),
        Err(error) if error.is::<NotFound>() => report_no_capture(),
        Err(error) => report_failure(format!("{error:#}"), "Upgrade context-view, and run `context-view install`."),
    }
}

fn check_part_kinds(capture: &Conversation) -> Finding {
    let unknown_parts: Vec<_> = capture.parts.iter().filter(|part| part.kind == PartKind::Unknown).collect();
    if unknown_parts.is_empty() {
        return report_ok("every part of the last capture is of a known shape");
    }
    let mut types: Vec<&str> = unknown_parts.iter().map(|part| part.name.as_deref().unwrap_or("no type")).collect();
    types.sort_unstable();
    types.dedup();
    report_warning(
        format!("parts of an unknown shape in the last capture: {} ({})", unknown_parts.len(), types.join(", ")),
        "Their tokens are unattributed. Upgrade context-view, and run `context-view install`.",
    )
}

fn check_last_error(locations: &Locations, capture: Option<&Conversation>) -> Finding {
    let Some(error) = health::read_last_error(locations) else { return report_ok("the plugin has reported none") };
    let detail = format!("{}: {}", format_time(error.time), redact_message(&error.message));
    let last_request_time = capture.and_then(|capture| capture.requests.last()).map(|request| request.time);
    if last_request_time > Some(error.time) {
        report_ok(format!("none since {detail}"))
    } else {
        report_failure(detail, format!("Remove its cause. {RESTART_FIX}"))
    }
}

fn check_database_access(locations: &Locations) -> Finding {
    let file = locations.get_database_path();
    match check_database(locations) {
        Ok(Some(_)) => report_ok(format!("{} is readable", file.display())),
        Ok(None) => {
            report_warning(format!("there is no {}", file.display()), "Start opencode once, or give --data-dir.")
        }
        Err(error) => {
            report_failure(format!("{error:#}"), "Captures do not need it. See whether opencode itself opens it.")
        }
    }
}

fn join_warnings(warnings: &[Warning]) -> String {
    warnings.iter().map(Warning::to_string).collect::<Vec<_>>().join("; ")
}

fn format_time(time: Millis) -> String {
    Timestamp::from_millisecond(time)
        .unwrap_or_default()
        .to_zoned_datetime(TimeZone::system())
        .strftime("%F %R")
        .to_string()
}
