//! The compaction settings of a 2.x capture, which its plugin cannot ask opencode for.

use std::sync::Arc;

use super::compaction::is_valid_buffer;
use super::{Config, Locations};
use crate::model::{CompactionBuffer, CompactionSettings, Conversation, MajorVersion, RequestSettings};

/// Caches the config files of the last resolved conversation.
#[derive(Default)]
pub struct CompactionResolver {
    /// Each config, with the recorded settings whose environment it was read in.
    configs: Vec<(Arc<RequestSettings>, Config)>,
}

impl CompactionResolver {
    /// Sets the compaction settings that the capture leaves unset, from the current config files.
    pub fn resolve_settings(&mut self, locations: &Locations, conversation: &mut Conversation) {
        self.configs.clear();
        let mut resolved_pairs: Vec<(Arc<RequestSettings>, Arc<RequestSettings>)> = Vec::new();
        for request in
            conversation.requests.iter_mut().filter(|request| request.settings.host.major_version == MajorVersion::V2)
        {
            if let Some((_, resolved)) =
                resolved_pairs.iter().rev().find(|(recorded, _)| Arc::ptr_eq(recorded, &request.settings))
            {
                request.settings = Arc::clone(resolved);
                continue;
            }
            let recorded = &request.settings;
            let index = self.configs.iter().position(|(other, _)| {
                other.config_files == recorded.config_files && other.variables == recorded.variables
            });
            let index = index.unwrap_or_else(|| {
                let locations = locations.with_recorded_variables(&recorded.variables);
                let directory = &conversation.session.directory;
                let paths = Config::list_files(&locations, directory, MajorVersion::V2, &recorded.config_files);
                self.configs.push((Arc::clone(recorded), Config::from_files(&locations, &paths, MajorVersion::V2)));
                self.configs.len() - 1
            });
            let compaction = merge_settings(recorded, self.configs[index].1.get_compaction(&recorded.host));
            let settings = Arc::new(RequestSettings { compaction, ..RequestSettings::clone(recorded) });
            resolved_pairs.push((std::mem::replace(&mut request.settings, Arc::clone(&settings)), settings));
        }
        conversation.warnings.extend(self.configs.last().into_iter().flat_map(|(_, config)| config.warnings.clone()));
    }

    pub fn is_stale(&self) -> bool {
        self.configs.iter().any(|(_, config)| config.is_stale())
    }
}

/// `recorded` comes from `OPENCODE_CONFIG_CONTENT`, which overrides the files. 2.x reads 1.x's `reserved` as its `buffer`.
fn merge_settings(recorded: &RequestSettings, from_files: CompactionSettings) -> CompactionSettings {
    let CompactionSettings { auto, reserved, buffer, .. } = recorded.compaction.clone();
    let buffer = buffer.filter(|buffer| is_valid_buffer(buffer, &recorded.host));
    let buffer = buffer.or(reserved.map(CompactionBuffer::Tokens)).or(from_files.buffer);
    CompactionSettings { auto: auto.or(from_files.auto), buffer, ..from_files }
}
