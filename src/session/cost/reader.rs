//! Computes the record of one session.

use std::sync::Arc;

use anyhow::Result;

use super::database_load::load_from_database;
use super::prices::PriceLookup;
use crate::analysis::Analysis;
use crate::analysis::cost::{CostRecord, CostSource, RateResolver, Slice};
use crate::model::{ChargeKind, Conversation, Origin, Warning};
use crate::session::{Inspector, LoadCache, SessionLoader, SessionQuery, SessionRepository};

/// What is read of a session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReadMode {
    /// The capture if it is current, and otherwise the database with the prompt of a nearby capture.
    Full,
    /// The database's messages and parts.
    Database,
    /// The database's messages, without their parts.
    Usage,
}

pub(super) struct SessionRecord {
    pub record: CostRecord,
    /// Set if requests may be missing from `record`.
    pub warning: Option<Warning>,
}

pub(super) struct RecordReader<'a> {
    loader: &'a SessionLoader,
    pub prices: PriceLookup<'a>,
}

impl<'a> RecordReader<'a> {
    pub fn new(loader: &'a SessionLoader) -> RecordReader<'a> {
        RecordReader { loader, prices: PriceLookup::new(loader.get_locations()) }
    }

    pub fn read_record(&self, query: &SessionQuery, mode: ReadMode, cache: &mut LoadCache) -> Result<SessionRecord> {
        let mut result = self.attribute_session(query, mode, cache, |analysis, get_rates| SessionRecord {
            record: CostRecord::from_analysis(analysis, mode != ReadMode::Usage, get_rates),
            warning: analysis.conversation.warnings.iter().find(|warning| may_hide_requests(warning)).cloned(),
        })?;
        // The database has the content of the steps that were made before the plugin was installed.
        let mut keys = result.record.breakdown.iter().flat_map(|breakdown| &breakdown.keys);
        if mode == ReadMode::Full && keys.any(|key| key.source == CostSource::Charge(ChargeKind::Uncaptured)) {
            let stored = self.read_record(query, ReadMode::Database, cache);
            let is_uncaptured = |slices: &[&Slice], _: &[&Slice]| slices.iter().all(|slice| !slice.is_captured);
            stored.into_iter().for_each(|stored| result.record.merge_breakdown(&stored.record, is_uncaptured));
        }
        Ok(result)
    }

    /// Messages are not tokenized: their sizes come from lengths, fitted to the reported usage.
    pub fn attribute_session<T>(
        &self,
        query: &SessionQuery,
        mode: ReadMode,
        cache: &mut LoadCache,
        attribute: impl FnOnce(&Analysis, RateResolver) -> T,
    ) -> Result<T> {
        let conversation = match (self.loader.get_locations(), &query.session) {
            (Some(locations), Some(id)) if mode != ReadMode::Full => {
                load_from_database(locations, id, mode == ReadMode::Usage, cache)?
            }
            _ => self.loader.load_with_cache(query, cache)?,
        };
        let analysis = match conversation.origin {
            // One report covers all injections, so lengths alone would misplace over a tenth of a source's cost.
            Origin::Capture => {
                Inspector::new(SessionRepository::new(self.loader.clone())).analyze_injections(conversation)
            }
            _ => Analysis::new(Arc::new(conversation), &Default::default()),
        };
        let Conversation { session, requests, origin, .. } = &*analysis.conversation;
        let host = requests.last().map_or_default(|request| request.settings.host.clone());
        Ok(attribute(&analysis, &mut |model, usage| match origin {
            Origin::Database => model.price.as_ref().map(|price| price.get_rates(usage)),
            _ => self.prices.find_rates(&session.directory, &host, model, usage),
        }))
    }
}

fn may_hide_requests(warning: &Warning) -> bool {
    matches!(
        warning,
        Warning::UnreadableRows { .. }
            | Warning::CorruptRecords { .. }
            | Warning::OrphanedRequests { .. }
            | Warning::UnverifiedCapture { .. }
    )
}
