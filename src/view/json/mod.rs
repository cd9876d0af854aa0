//! The `--json` output. docs/commands.md describes the fields.

mod baseline;
mod cost;
mod findings;
mod history_search;
mod views;

use std::io::{self, BufWriter, Write};

pub use baseline::serialize_baseline_diff;
pub use cost::serialize_cost;
pub use findings::{serialize_advice, serialize_check};
pub use history_search::serialize_history_search;
use serde::Serialize;
pub use views::{
    serialize_diff, serialize_list, serialize_search, serialize_sessions, serialize_timeline, serialize_usage,
    serialize_view,
};

use crate::analysis::Entry;
use crate::model::{Category, Source, Tokens};

const SCHEMA_VERSION: u32 = 1;

/// Writes the fields of `body` and the schema version as a single-line object.
pub fn write_json(writer: impl Write, body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Envelope<T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
    }
    let mut writer = BufWriter::new(writer);
    Envelope { schema: SCHEMA_VERSION, body }
        .serialize(&mut serde_json::Serializer::with_formatter(&mut writer, EscapingFormatter))?;
    writeln!(writer)?;
    writer.flush()
}

/// Escapes C1 controls and bidirectional overrides, which JSON allows unescaped and a terminal would interpret.
struct EscapingFormatter;

impl serde_json::ser::Formatter for EscapingFormatter {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut written_length = 0;
        for (offset, character) in fragment.match_indices(super::text::is_unsafe) {
            writer.write_all(&fragment.as_bytes()[written_length..offset])?;
            character.encode_utf16().try_for_each(|unit| write!(writer, "\\u{unit:04x}"))?;
            written_length = offset + character.len();
        }
        writer.write_all(&fragment.as_bytes()[written_length..])
    }
}

#[derive(Serialize)]
pub struct Item<'a> {
    id: String,
    category: Category,
    name: &'a str,
    source: &'a Source,
    tokens: Tokens,
    path: Option<&'a str>,
    command: Option<&'a str>,
    since: usize,
}

impl<'a> From<&'a Entry> for Item<'a> {
    fn from(Entry { id, item, tokens, .. }: &'a Entry) -> Item<'a> {
        Item {
            id: id.to_string(),
            category: item.category,
            name: &item.name,
            source: &item.source,
            tokens: *tokens,
            path: item.get_path(),
            command: item.command.as_deref(),
            since: item.first_request,
        }
    }
}

fn serialize_items<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Item<'a>> {
    entries.into_iter().map(Item::from).collect()
}
