//! A conversation without a capture: from the database, or for a project with no session from the disk alone.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::database::replay::{self, PartTable, RequestPrefix};
use super::database::{Database, Message, ModelName, SessionRow, StoredStep, Transcript};
use super::environment::ProjectEnvironment;
use super::prompt::Prompt;
use super::reference::FindReference;
use super::request_prefix::PrefixBuilder;
use crate::model::{Conversation, Host, Origin, RequestKind, Session};

/// The session id of an estimate.
const ESTIMATE_SESSION_ID: &str = "estimate";

/// Caches the parts of the last built session.
#[derive(Default)]
pub struct ConversationBuilder {
    session: Option<Session>,
    part_table: PartTable,
}

struct ConversationInputs<'a> {
    session: Session,
    host: Host,
    messages: &'a [Message],
    stored_prompt: Option<Prompt>,
    /// Used if neither a step nor the config names a model.
    fallback_model: Option<ModelName>,
}

impl ConversationBuilder {
    pub fn build_from_database(
        &mut self,
        database: &Database,
        row: &SessionRow,
        transcript: &mut Transcript,
        environment: &mut ProjectEnvironment,
        find_reference: FindReference,
    ) -> Result<Conversation> {
        let (messages, warning) = transcript.read_messages(database, row)?;
        let (session, _) = database.read_summary(row)?;
        let stored_prompt = transcript.read_instructions(database).and_then(Prompt::from_stored);
        let inputs = ConversationInputs {
            session,
            host: row.host.clone(),
            messages: &messages,
            stored_prompt,
            fallback_model: None,
        };
        let mut conversation = self.build_conversation(inputs, environment, Some(database), find_reference);
        conversation.warnings.extend(warning);
        if let Some(row) = row.without_revert() {
            // Separate caches keep the reverted parts out of this conversation.
            let mut transcript = None;
            let before_undo = ConversationBuilder::default().build_from_database(
                database,
                &row,
                Transcript::get_or_create(&row, &mut transcript),
                environment,
                find_reference,
            )?;
            conversation.before_undo = Some(Arc::new(before_undo));
        }
        if messages.iter().any(|message| message.step.is_some()) {
            conversation.origin = Origin::Database;
            conversation.requests.iter_mut().for_each(|request| request.inherited = row.is_inherited(request.time));
            let own_requests = conversation.requests.iter().filter(|request| !request.inherited);
            conversation.session.cost =
                Some(own_requests.filter_map(|request| request.reply.as_ref()?.cost).fold(0.0, |sum, cost| sum + cost));
        }
        Ok(conversation)
    }

    /// A first request in `directory`, with the major version and model of the user's latest session.
    pub fn build_estimate(
        &mut self,
        directory: &Path,
        database: Option<&Database>,
        environment: &mut ProjectEnvironment,
    ) -> Conversation {
        let newest = database.and_then(|database| database.find_newest_session().ok()?);
        let fallback_model =
            database.zip(newest.as_ref()).and_then(|(database, row)| database.read_summary(row).ok()?.1?.model);
        let major_version =
            newest.map(|row| row.host.major_version).or_else(|| database?.get_major_version()).unwrap_or_default();
        let session =
            Session { id: ESTIMATE_SESSION_ID.to_owned(), directory: directory.to_owned(), ..Session::default() };
        let inputs = ConversationInputs {
            session,
            host: Host { major_version, version: None },
            messages: &[],
            stored_prompt: None,
            fallback_model,
        };
        self.build_conversation(inputs, environment, database, &mut |_| None)
    }

    fn build_conversation(
        &mut self,
        inputs: ConversationInputs,
        environment: &mut ProjectEnvironment,
        database: Option<&Database>,
        find_reference: FindReference,
    ) -> Conversation {
        let ConversationInputs { mut session, host, messages, stored_prompt, fallback_model } = inputs;
        if self
            .session
            .replace(session.clone())
            .is_none_or(|previous| previous.id != session.id || previous.directory != session.directory)
        {
            self.part_table = PartTable::default();
        }
        let (directory, major_version) = (&session.directory, host.major_version);
        let prompt = stored_prompt.map_or_else(|| environment.get_prompt(directory, major_version), Arc::new);
        let config = environment.get_config(directory, major_version);
        let (mut warnings, mut model) = (config.warnings.clone(), config.get_default_model().or(fallback_model));

        let mut prefix_builder = PrefixBuilder {
            session: &session,
            host: &host,
            messages,
            prompt: &prompt,
            database,
            environment,
            find_reference,
            warnings: &mut warnings,
        };
        let mut prefixes: Vec<(Option<ModelName>, RequestPrefix)> = Vec::new();
        let requests = replay::build_requests(messages, &mut self.part_table, |step: &StoredStep| {
            // A compaction that a plugin answered names no model.
            model = step.model.clone().or(model.take());
            if let Some((_, prefix)) = prefixes.iter().find(|(cached_model, (settings, _))| {
                *cached_model == model && settings.agent == step.agent && settings.variant == step.variant
            }) {
                return prefix.clone();
            }
            let prefix = prefix_builder.build_prefix(step, model.as_ref());
            prefixes.push((model.clone(), prefix.clone()));
            prefix
        });

        if let Some(request) = requests.iter().rfind(|request| request.kind == RequestKind::Primary) {
            session.model = Some(request.settings.model.id.clone()).filter(|id| !id.is_empty());
            session.window = request.settings.model.get_window();
        }
        let parts = self.part_table.parts.clone();
        Conversation { session, origin: Origin::Estimate, parts, requests, warnings, ..Conversation::default() }
    }
}
