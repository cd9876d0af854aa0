//! What opencode was billed for a session, undone steps included and a fork's copies excluded.

use anyhow::Result;
use rusqlite::Row;

use super::connection::{Database, get_text};
use super::message::{MessageInfo, StoredStep};
use super::sessions::SessionRow;
use crate::model::{Conversation, MajorVersion, Millis, Usage, Warning};

const V1_COST_QUERY: &str = "SELECT total(iif(json_valid(data), data ->> 'cost', 0)) FROM message
    WHERE session_id = ? AND time_created >= ?";
const V2_COST_QUERY: &str = "SELECT total(iif(json_valid(data), data ->> 'cost', 0)) FROM session_message
    WHERE session_id = ? AND time_created >= ? AND type IN ('assistant', 'compaction')";

#[derive(Default)]
pub struct Bill {
    /// In dollars.
    pub cost: f64,
    /// The sum over all requests, the title request included. Only 2.x has it.
    pub usage: Option<Usage>,
    /// Only 1.x keeps them, in its event log.
    pub deleted_steps: Vec<DeletedStep>,
}

pub struct DeletedStep {
    pub message: String,
    pub time: Millis,
    pub step: StoredStep,
}

impl Database {
    pub fn read_bill(&self, row: &SessionRow) -> Result<Bill> {
        self.build_bill(row, |query, since| {
            Ok(self.connection.prepare_cached(query)?.query_row((&row.session.id, since), |row| row.get(0))?)
        })
    }

    /// Equals [`Database::read_bill`], without parsing again the messages that `conversation` was built from.
    pub fn read_bill_of_conversation(&self, row: &SessionRow, conversation: &Conversation) -> Result<Bill> {
        let is_incomplete =
            conversation.warnings.iter().any(|warning| matches!(warning, Warning::UnreadableRows { .. }));
        let requests = &conversation.before_undo.as_deref().unwrap_or(conversation).requests;
        if is_incomplete || requests.iter().any(|request| request.reply.is_none()) {
            return self.read_bill(row);
        }
        self.build_bill(row, |_, since| {
            let requests = requests.iter().filter(|request| request.time >= since);
            Ok(requests.filter_map(|request| request.reply.as_ref()?.cost).fold(0.0, |sum, cost| sum + cost))
        })
    }

    /// `sum_steps` gives the result of a cost query for the steps since a time.
    fn build_bill(&self, row: &SessionRow, sum_steps: impl Fn(&str, Millis) -> Result<f64>) -> Result<Bill> {
        let created = row.session.created;
        if row.host.major_version == MajorVersion::V1 {
            // Its running sum has a fork's copies, and lacks undone steps and those of an imported session.
            let deleted_steps = self.read_deleted_steps(row).unwrap_or_default();
            let deleted_cost: f64 = deleted_steps.iter().filter_map(|deleted| deleted.step.cost).sum();
            return Ok(Bill { cost: sum_steps(V1_COST_QUERY, created)? + deleted_cost, usage: None, deleted_steps });
        }
        let (stored_cost, usage) = (row.session.cost.unwrap_or(0.0), self.read_total_usage(row).ok());
        let is_from_v1 = row.host.version.as_ref().is_some_and(|version| version.starts_with("1."));
        // A 2.x message holds its content, so the messages are read only if the running sum may be wrong.
        if !is_from_v1 && usage.is_some_and(|usage| usage.sum_total() > 0) {
            return Ok(Bill { cost: stored_cost, usage, ..Bill::default() });
        }
        let own_cost = sum_steps(V2_COST_QUERY, created)?;
        let inherited_cost = sum_steps(V2_COST_QUERY, Millis::MIN)? - own_cost;
        Ok(Bill { cost: own_cost.max(stored_cost - inherited_cost), ..Bill::default() })
    }

    /// Fails on a release without these columns.
    fn read_total_usage(&self, row: &SessionRow) -> Result<Usage> {
        let query = "SELECT tokens_input, tokens_output, tokens_reasoning, tokens_cache_read, tokens_cache_write
                     FROM session_v2 WHERE id = ?";
        Ok(self.connection.prepare_cached(query)?.query_row([&row.session.id], |row| {
            let [input, output, reasoning, cache_read, cache_write] =
                [0, 1, 2, 3, 4].map(|index| row.get::<_, f64>(index).unwrap_or(0.0) as u32);
            Ok(Usage { input, output, reasoning, cache_read, cache_write })
        })?)
    }

    /// The last version of each step that `/undo` deleted. Fails on a release without an event log.
    fn read_deleted_steps(&self, session: &SessionRow) -> Result<Vec<DeletedStep>> {
        let query = "WITH deleted AS MATERIALIZED (SELECT data ->> 'messageID' AS id FROM event
                WHERE aggregate_id = ?1 AND type = 'message.removed.1')
            SELECT data ->> '$.info.id', data ->> '$.info.time.created', data -> 'info', max(seq) FROM event
            WHERE aggregate_id = (SELECT ?1 FROM deleted) AND type = 'message.updated.1'
                AND data ->> '$.info.id' IN deleted GROUP BY 1";
        let parse_step = |row: &Row| {
            let step = MessageInfo::from_row(row, 2)?.into_step().filter(|step| step.usage.is_some())?;
            Some(DeletedStep { message: get_text(row, 0)?, time: row.get(1).ok()?, step })
        };
        let mut statement = self.connection.prepare_cached(query)?;
        let steps = statement.query_map([&session.session.id], |row| Ok(parse_step(row)))?;
        Ok(steps.flatten().flatten().filter(|deleted| !session.is_inherited(deleted.time)).collect())
    }
}
