//! A loader, with a watcher for the session that it loaded last.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::watcher::SessionWatcher;
use super::{Scope, SessionList, SessionLoader, SessionQuery};
use crate::model::Conversation;
use crate::opencode::Locations;

pub struct SessionRepository {
    loader: SessionLoader,
    watcher: SessionWatcher,
}

impl SessionRepository {
    pub fn new(loader: SessionLoader) -> SessionRepository {
        SessionRepository { loader, watcher: SessionWatcher::default() }
    }

    pub fn from_locations(locations: Locations) -> SessionRepository {
        SessionRepository::new(SessionLoader::from_locations(locations))
    }

    pub fn from_conversations(conversations: Vec<Conversation>) -> SessionRepository {
        SessionRepository::new(SessionLoader::from_conversations(conversations))
    }

    /// Loads other sessions without affecting the watched one.
    pub fn get_loader(&self) -> &SessionLoader {
        &self.loader
    }

    pub fn get_locations(&self) -> Option<&Locations> {
        self.loader.get_locations()
    }

    pub fn list_sessions(&mut self, directory: &Path, scope: Scope) -> Result<SessionList> {
        self.loader.list_sessions(directory, scope)
    }

    /// Loads `query` incrementally, and watches it from then on.
    pub fn load_conversation(&mut self, query: &SessionQuery) -> Result<Conversation> {
        self.loader.load_with_cache(query, &mut self.watcher.cache)
    }

    /// Whether repeating the last load, even a failed one, could give a different result. Cheap enough to poll.
    pub fn has_changed(&mut self) -> bool {
        self.get_locations().is_some() && self.watcher.has_changed()
    }

    /// The existing directories in which a write can change the last load. They need no recursive watch.
    pub fn list_watch_paths(&self) -> Vec<PathBuf> {
        self.get_locations().map_or_default(|locations| self.watcher.list_watch_paths(locations))
    }
}
