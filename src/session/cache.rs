//! Parsed logs, database rows and config files, cached between loads.

use std::sync::Arc;

use super::store_dependencies::StoreDependencies;
use crate::model::Millis;
use crate::opencode::Locations;
use crate::opencode::compaction_resolver::CompactionResolver;
use crate::opencode::conversation_builder::ConversationBuilder;
use crate::opencode::database::{DatabaseFile, Transcript};
use crate::opencode::environment::ProjectEnvironment;
use crate::storage::capture::CaptureFile;
use crate::storage::store::Store;

/// Holds one session's content at a time, and stays empty for sessions that are in memory.
#[derive(Default)]
pub struct LoadCache(pub(super) Option<Box<LocalCache>>);

pub(super) struct LocalCache {
    pub database_file: DatabaseFile,
    pub readers: Readers,
}

pub(super) struct Readers {
    pub locations: Arc<Locations>,
    pub store: Store,
    pub compaction_resolver: CompactionResolver,
    pub environment: ProjectEnvironment,
    pub capture_file: Option<CaptureFile>,
    pub transcript: Option<Transcript>,
    pub builder: ConversationBuilder,
    /// Of the last load.
    pub dependencies: StoreDependencies,
    /// When the last load's capture becomes outdated, unless it receives its last reply.
    pub reply_deadline: Option<Millis>,
}

impl LoadCache {
    /// Discards what was cached for other `locations`.
    pub(super) fn get_or_create(&mut self, locations: &Arc<Locations>) -> &mut LocalCache {
        self.0.take_if(|cache| !Arc::ptr_eq(&cache.readers.locations, locations));
        self.0.get_or_insert_with(|| {
            let readers = Readers {
                locations: Arc::clone(locations),
                store: Store::new(locations.get_store_directory()),
                compaction_resolver: CompactionResolver::default(),
                environment: ProjectEnvironment::new(Locations::clone(locations)),
                capture_file: None,
                transcript: None,
                builder: ConversationBuilder::default(),
                dependencies: StoreDependencies::default(),
                reply_deadline: None,
            };
            Box::new(LocalCache { database_file: DatabaseFile::default(), readers })
        })
    }
}
