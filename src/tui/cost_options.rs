//! What `cost` covers, in the Cost tab and in the printed report.

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::analysis::cost::{Grouping, Period, Since};
use crate::session::CostScope;
use crate::storage::demo;
use crate::view::RenderOptions;

#[derive(Clone, Debug)]
pub struct CostOptions {
    /// The project's root.
    pub project: PathBuf,
    pub scope: CostScope,
    pub grouping: Grouping,
    pub since: Since,
    /// `None` is the current day, which advances while the tab is open.
    pub until: Option<Date>,
}

impl CostOptions {
    /// The default period of `project`, by source.
    pub fn from_project(project: PathBuf) -> CostOptions {
        let scope = CostScope::Project(project.clone());
        CostOptions { project, scope, grouping: Grouping::default(), since: Since::DEFAULT, until: None }
    }

    /// The period ends on the day of the recording, so that it has the same sessions on any date.
    pub fn from_demo(zone: &TimeZone) -> CostOptions {
        let session = demo::load_latest_session();
        let until = zone.to_datetime(Timestamp::from_millisecond(session.updated).unwrap_or_default()).date();
        CostOptions { until: Some(until), ..CostOptions::from_project(session.directory) }
    }

    pub fn build_period(&self, RenderOptions { now, zone, .. }: &RenderOptions) -> Period {
        match self.until {
            Some(until) => Period::new(self.since, until, zone.clone()),
            None => Period::from_now(self.since, *now, zone.clone()),
        }
    }
}
