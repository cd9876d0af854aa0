//! Loads one local session: from its capture if that is current, otherwise from the database or as an estimate.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::cache::{LocalCache, Readers};
use super::coverage::{self, Coverage};
use super::query::{SessionQuery, resolve_id_prefix};
use super::store_dependencies::StoreDependencies;
use super::subagents::{collect_descendants, select_descendants};
use super::{charges, deleted_sessions, list_prices, listing, selection};
use crate::model::{Conversation, DegradedReason, Millis, NotFound, Origin, Session, Warning};
use crate::opencode::compaction_resolver::CompactionResolver;
use crate::opencode::database::{Database, SessionRow, StoredStep, Transcript};
use crate::opencode::{Locations, Project};
use crate::storage::capture::{self, CaptureFile, PROBE_SESSION_ID};
use crate::storage::store::{self, Store};

/// The outer error is the database's, after which the load can be retried without the database.
type DatabaseResult<T> = Result<Result<T>>;

pub fn load_conversation(query: &SessionQuery, cache: &mut LocalCache) -> Result<Conversation> {
    let result = load_with_fallback(query, cache);
    let Readers { locations, store, .. } = &mut cache.readers;
    let should_check_store = match &result {
        Ok(conversation) if conversation.origin == Origin::Capture => {
            let sessions = conversation.subagents.iter().chain([&conversation.session]);
            let snapshots = sessions.filter_map(|session| store.get_snapshot_path(session)).collect();
            deleted_sessions::has_deleted_session(locations, snapshots)
        }
        Ok(_) => false,
        // A deleted session can make an id prefix ambiguous, or have a capture that cannot be read.
        Err(_) => true,
    };
    if should_check_store && deleted_sessions::discard_deleted_sessions(locations, store) {
        return load_with_fallback(query, cache);
    }
    result
}

fn load_with_fallback(
    query: &SessionQuery,
    LocalCache { database_file, readers }: &mut LocalCache,
) -> Result<Conversation> {
    let locations = readers.locations.clone();
    let project = Project::new(&query.directory, &locations.home);
    let mut run_load = |database: Option<&_>| {
        // The query reads every session of the project, and a load by id does not need it.
        let has_id = query.session.as_deref().is_some_and(|id| id != PROBE_SESSION_ID);
        let former_directories = database
            .filter(|_| !has_id)
            .map_or_default(|database: &Database| database.list_former_directories(&project));
        let project = project.clone().with_former_directories(former_directories);
        LoadOperation { readers, project: &project, database }.load_query(query.session.as_deref())
    };
    match database_file.run_transaction(&locations, |database| run_load(Some(database))) {
        Ok(Some(result)) => result,
        Ok(None) => run_load(None)?,
        // Without the database, an estimate or `NotFound` may be wrong, but a capture is still usable.
        Err(database_error) => match run_load(None)? {
            Ok(mut conversation) if conversation.degraded.is_none() => {
                conversation.warnings.push(Warning::UnverifiedCapture { error: database_error.to_string() });
                Ok(conversation)
            }
            Err(error) if !error.is::<NotFound>() => Err(error),
            _ => Err(database_error),
        },
    }
}

struct LoadOperation<'a> {
    readers: &'a mut Readers,
    project: &'a Project,
    database: Option<&'a Database>,
}

impl LoadOperation<'_> {
    fn load_query(mut self, id_prefix: Option<&str>) -> DatabaseResult<Conversation> {
        self.readers.reply_deadline = None;
        self.readers.compaction_resolver = CompactionResolver::default();
        self.readers.environment.evict_stale();
        self.readers.dependencies = StoreDependencies::default();
        self.readers.dependencies.directories = self.readers.store.list_project_directories(self.project);
        let mut result = match id_prefix {
            Some(PROBE_SESSION_ID) => self.load_probe().unwrap_or_else(|| Err(NotFound::Probe.into())),
            Some(prefix) => match self.resolve_id(prefix)? {
                Ok(id) => self.load_session(&id)?,
                Err(error) => Err(error),
            },
            None => match self.find_default_session()? {
                Some(session) => self.load_session(&session.id)?,
                None => self.load_probe().unwrap_or_else(|| self.build_estimate()),
            },
        };
        if let Ok(conversation) = &mut result {
            conversation.warnings.extend(self.database.and_then(|database| database.warning.clone()));
        }
        Ok(result)
    }

    /// Runs `query`, and records it as a dependency of this load.
    fn track_query<T>(&mut self, query: impl Fn(&mut Store, &Project) -> T + Send + 'static) -> T
    where
        T: Clone + PartialEq + Send + 'static,
    {
        let project = self.project.clone();
        self.readers.dependencies.track_query(&mut self.readers.store, move |store| query(store, &project))
    }

    fn find_default_session(&mut self) -> Result<Option<Session>> {
        let captured = self
            .track_query(|store, project| selection::select_best_session(project, store.list_latest_sessions(project)));
        match self.database {
            Some(database) => selection::find_default_session(self.project, captured, database, &self.readers.store),
            None => Ok(captured),
        }
    }

    /// Searches the store only if `prefix` is not a complete id in the database.
    fn resolve_id(&mut self, prefix: &str) -> DatabaseResult<String> {
        let mut ids =
            self.database.map(|database| database.find_ids_by_prefix(prefix)).transpose()?.unwrap_or_default();
        if !ids.iter().any(|id| id == prefix) {
            let prefix = prefix.to_owned();
            ids.extend(self.track_query(move |store, _| store.find_ids_by_prefix(&prefix)));
        }
        Ok(resolve_id_prefix(prefix, ids))
    }

    fn load_probe(&mut self) -> Option<Result<Conversation>> {
        let snapshot = self.track_query(|store, project| store.find_probe(project))?;
        Some(self.read_capture(&snapshot, None).map(|mut probe| {
            let session = probe.session.clone();
            let Readers { locations, store, environment, .. } = self.readers;
            let mut find_reference = store.create_reference_finder(locations, &session);
            environment.resolve_probe_limits(&mut probe, self.database, &mut find_reference);
            probe
        }))
    }

    fn build_estimate(&mut self) -> Result<Conversation> {
        let Locations { config, data, cache, .. } = &*self.readers.locations;
        let global_paths = [config.clone(), data.clone(), cache.clone()];
        let has_opencode_files = self.track_query(move |_, project| {
            let list_config_paths =
                |directory: &Path| [".opencode", "opencode.json", "opencode.jsonc"].map(|name| directory.join(name));
            global_paths.iter().any(|path| path.exists())
                || project.list_ancestors().flat_map(list_config_paths).any(|path| path.exists())
        });
        if !has_opencode_files && self.database.is_none() {
            bail!(NotFound::DataDirectory(self.readers.locations.data.clone()));
        }
        let degraded = Some(self.resolve_degraded_reason(DegradedReason::NothingSent));
        let Readers { builder, environment, .. } = self.readers;
        Ok(Conversation {
            degraded,
            ..builder.build_estimate(self.project.get_directory(), self.database, environment)
        })
    }

    fn load_session(&mut self, id: &str) -> DatabaseResult<Conversation> {
        let database_row = match self.database {
            Some(database) => database.find_session(id)?.map(|row| (database, row)),
            None => None,
        };
        let new_directory = database_row.as_ref().and_then(|(database, row)| self.find_new_directory(database, row));
        let session_id = id.to_owned();
        let snapshot = self.track_query(move |store, _| store.find_snapshot(&session_id));
        let captured = snapshot.as_ref().map(|snapshot| self.read_capture(snapshot, new_directory.as_deref()));
        let Some((database, mut row)) = database_row else {
            let Some((snapshot, captured)) = snapshot.zip(captured) else {
                return Ok(Err(NotFound::DeletedSession { id: id.to_owned() }.into()));
            };
            return Ok(captured.map(|conversation| Conversation {
                subagents: self.list_captured_subagents(&conversation.session, &snapshot),
                ..conversation
            }));
        };
        row.session.directory = new_directory.unwrap_or(row.session.directory);
        let (mut conversation, uncaptured_steps) = self.select_capture_or_database(database, &row, captured)?;
        let mut resolve_model = |name: &_| {
            self.readers.environment.resolve_model(&row.session.directory, row.host.major_version, name, Some(database))
        };
        charges::add_charges(&mut conversation, &database.read_bill(&row)?, &uncaptured_steps, &mut resolve_model);
        list_prices::fill_list_prices(&mut conversation, resolve_model);
        conversation.subagents = self.list_database_subagents(database, id)?;
        Ok(Ok(conversation))
    }

    /// The project's root, which now has the config of `row`, if the project was renamed after that session.
    fn find_new_directory(&self, database: &Database, row: &SessionRow) -> Option<PathBuf> {
        let directory = &row.session.directory;
        let is_renamed = !directory.exists() && database.list_former_directories(self.project).contains(directory);
        is_renamed.then(|| self.project.get_root().to_owned())
    }

    /// Also returns the steps that the selected capture lacks, with their start times.
    fn select_capture_or_database(
        &mut self,
        database: &Database,
        row: &SessionRow,
        captured: Option<Result<Conversation>>,
    ) -> Result<(Conversation, Vec<(Millis, StoredStep)>)> {
        let transcript = Transcript::get_or_create(row, &mut self.readers.transcript);
        let (reason, warnings) = match captured {
            None => (DegradedReason::NotCaptured, Vec::new()),
            Some(Err(error)) => (DegradedReason::CaptureUnreadable, vec![Warning::ReadFailure(format!("{error:#}"))]),
            Some(Ok(mut conversation)) => {
                let mut diff =
                    transcript.compare_capture(database, row, &coverage::collect_message_ids(&conversation))?;
                let coverage =
                    coverage::reconcile_capture(&mut conversation, &mut diff, store::to_millis(SystemTime::now()));
                if let Coverage::AwaitingReply { deadline } = coverage {
                    self.readers.reply_deadline = Some(deadline);
                }
                if coverage != Coverage::Outdated {
                    conversation.session.title = row.session.title.clone().or(conversation.session.title);
                    return Ok((conversation, diff.missing));
                }
                (DegradedReason::CaptureOutdated, conversation.warnings)
            }
        };
        let Readers { locations, store, environment, builder, dependencies, .. } = self.readers;
        dependencies
            .track_file(&store::get_probe_snapshot_path(locations.get_store_directory(), &row.session.directory));
        let mut conversation = {
            let mut find_reference = store.create_reference_finder(locations, &row.session);
            builder.build_from_database(database, row, transcript, environment, &mut find_reference)?
        };
        let reason = if conversation.origin == Origin::Estimate { DegradedReason::NothingSent } else { reason };
        conversation.degraded = Some(self.resolve_degraded_reason(reason));
        conversation.warnings.extend(warnings);
        conversation.warnings.dedup();
        Ok((conversation, Vec::new()))
    }

    /// A missing plugin is the root cause of every other `reason`.
    fn resolve_degraded_reason(&mut self, reason: DegradedReason) -> DegradedReason {
        let plugin_directory = self.readers.locations.get_plugin_directory();
        if self.track_query(move |_, _| plugin_directory.exists()) {
            reason
        } else {
            DegradedReason::PluginNotInstalled
        }
    }

    fn read_capture(&mut self, snapshot: &Path, new_directory: Option<&Path>) -> Result<Conversation> {
        let Readers { capture_file, dependencies, compaction_resolver, locations, .. } = self.readers;
        capture_file.take_if(|file| file.get_snapshot_path() != snapshot);
        let file = capture_file.get_or_insert_with(|| CaptureFile::new(snapshot));
        dependencies.track_file(snapshot);
        dependencies.track_file(&file.get_log_path());
        let mut conversation = file.read_conversation()?;
        conversation.session.directory = new_directory.map_or(conversation.session.directory, Path::to_owned);
        compaction_resolver.resolve_settings(locations, &mut conversation);
        Ok(conversation)
    }

    fn list_database_subagents(&mut self, database: &Database, id: &str) -> Result<Vec<Session>> {
        let Readers { store, dependencies, environment, .. } = self.readers;
        collect_descendants(id, |parent_id| {
            let read_summary = |row: &SessionRow| {
                let snapshot = store.get_snapshot_path(&row.session).inspect(|path| dependencies.track_file(path));
                let captured = snapshot.and_then(|snapshot| capture::read_summary(&snapshot));
                Ok(listing::merge_summary(database, row, captured, environment)?.session)
            };
            database.list_children(parent_id)?.iter().map(read_summary).collect()
        })
    }

    /// With no database index, this reads every sibling of `snapshot` that was written since `session` was created.
    fn list_captured_subagents(&mut self, session: &Session, snapshot: &Path) -> Vec<Session> {
        let (directory, created) = (snapshot.parent().map_or_default(PathBuf::from), session.created);
        let snapshots = self.track_query(move |store, _| store.list_written_since(&directory, created));
        let sessions: Vec<Session> = snapshots.iter().filter_map(|(_, path)| capture::read_summary(path)).collect();
        select_descendants(sessions.iter(), &session.id)
    }
}
