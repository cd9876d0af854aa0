//! Loads a session from the database alone, without the lookups that only a watched session needs.

use std::sync::Arc;

use anyhow::Result;

use crate::model::{Conversation, NotFound};
use crate::opencode::Locations;
use crate::opencode::conversation_builder::ConversationBuilder;
use crate::opencode::database::Transcript;
use crate::session::cache::LocalCache;
use crate::session::{LoadCache, charges};

/// The result has no subagents and no prompt from a capture. It has no message content if `omits_content` is true.
pub(super) fn load_from_database(
    locations: &Locations,
    id: &str,
    omits_content: bool,
    cache: &mut LoadCache,
) -> Result<Conversation> {
    // The cache is tied to one `Arc`, which the loader may have created.
    let locations =
        cache.0.as_ref().map_or_else(|| Arc::new(locations.clone()), |cache| cache.readers.locations.clone());
    let LocalCache { database_file, readers } = cache.get_or_create(&locations);
    let environment = &mut readers.environment;
    let conversation = database_file.run_transaction(&locations, |database| {
        let Some(row) = database.find_session(id)? else { return Ok(None) };
        let mut transcript = None;
        let transcript = Transcript::get_or_create(&row, &mut transcript);
        transcript.omits_content = omits_content;
        let mut conversation =
            ConversationBuilder::default()
                .build_from_database(database, &row, transcript, environment, &mut |_| None)?;
        let bill = database.read_bill_of_conversation(&row, &conversation)?;
        charges::add_charges(&mut conversation, &bill, &[], |name| {
            environment.resolve_model(&row.session.directory, row.host.major_version, name, Some(database))
        });
        Ok(Some(conversation))
    })?;
    Ok(conversation.flatten().ok_or_else(|| NotFound::DeletedSession { id: id.to_owned() })?)
}
