//! Queries on opencode's projects. A project keeps its id when its directory is renamed.

use std::path::PathBuf;

use super::connection::Database;
use crate::opencode::Project;

/// The id of every directory that is not in a repository with a commit or a remote.
const GLOBAL_PROJECT_ID: &str = "global";

impl Database {
    /// The directories that no longer exist, and that have sessions of `project`.
    pub fn list_former_directories(&self, project: &Project) -> Vec<PathBuf> {
        let Some(root) = project.get_worktree().and_then(|root| root.to_str()) else { return Vec::new() };
        // Each release has only some of these tables, so a failed query has no rows.
        let query_column = |query: &str, parameter: &str| self.query_column(query, [parameter]).unwrap_or_default();
        let id_queries = [
            "SELECT id FROM project WHERE worktree = ?",
            "SELECT project_id FROM project_directory WHERE directory = ?",
            "SELECT project_id FROM worktree WHERE directory = ?",
        ];
        // The database also has the id of an earlier repository at the same path.
        let mut ids = match project.read_cached_id() {
            Some(id) => vec![id],
            None => id_queries.iter().flat_map(|query| query_column(query, root)).collect(),
        };
        ids.retain(|id| id != GLOBAL_PROJECT_ID);
        ids.dedup();
        let queries = ["session", "session_v2"]
            .map(|table| format!("SELECT DISTINCT directory FROM {table} WHERE project_id = ?"));
        let directories = ids.iter().flat_map(|id| queries.iter().flat_map(move |query| query_column(query, id)));
        directories.map(PathBuf::from).filter(|directory| matches!(directory.try_exists(), Ok(false))).collect()
    }
}
