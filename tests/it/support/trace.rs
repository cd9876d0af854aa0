//! Loads a trace (tests/traces/README.md) into a 1.x database.

use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{Home, SESSION_ID, get_fixture_path, read_json};

const START_TIME: i64 = 1_799_000_000_000;
/// Each is one o200k token after a space. The index is its length minus 1.
const WORDS: [&str; 8] = ["a", "of", "the", "file", "value", "client", "session", "function"];

impl Home {
    /// Reads tests/traces/`name`.json.
    pub fn read_trace(name: &str) -> Value {
        read_json(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/traces/{name}.json")))
    }

    /// The database has `trace` as its only session, as after `opencode import`: the session's own totals are 0.
    pub fn from_trace(trace: &Value) -> Home {
        let home = Home::new_empty();
        home.restore_database(&get_fixture_path("compaction-v1").join("opencode.sql"));
        let mut database = Connection::open(home.get_database_path()).unwrap();
        let transaction = database.transaction().unwrap();
        transaction.execute_batch("DELETE FROM part; DELETE FROM message").unwrap();
        let (mut prompt_index, mut created) = (0, START_TIME);
        for (index, message) in trace["messages"].as_array().unwrap().iter().enumerate() {
            prompt_index = if message["role"] == "user" { index } else { prompt_index };
            created = to_absolute_time(&message["created"]).unwrap();
            let (id, info) = (format_message_id(index), expand_message(message, prompt_index));
            let values = (&id, SESSION_ID, created, info.to_string());
            transaction.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", values).unwrap();
            for (part_index, part) in message["parts"].as_array().unwrap().iter().enumerate() {
                let part_id = format!("prt_{index:06}_{part_index:03}");
                let values = (&part_id, &id, SESSION_ID, created, expand_part(part, &part_id).to_string());
                transaction.execute("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", values).unwrap();
            }
        }
        let statement =
            "UPDATE session SET version = ?, time_created = ?, time_updated = ?, cost = 0, tokens_input = 0,
            tokens_output = 0, tokens_reasoning = 0, tokens_cache_read = 0, tokens_cache_write = 0";
        transaction.execute(statement, (trace["version"].as_str(), START_TIME, created)).unwrap();
        transaction.commit().unwrap();
        home
    }
}

fn format_message_id(index: usize) -> String {
    format!("msg_{index:06}")
}

fn to_absolute_time(offset: &Value) -> Option<i64> {
    Some(START_TIME + offset.as_i64()?)
}

fn expand_message(message: &Value, prompt_index: usize) -> Value {
    let mut info = json!({ "role": message["role"], "agent": message["agent"] });
    info["time"]["created"] = to_absolute_time(&message["created"]).into();
    if message["role"] == "user" {
        info["model"] = json!({ "providerID": message["providerID"], "modelID": message["modelID"] });
        return info;
    }
    info["mode"] = message["agent"].clone();
    info["parentID"] = format_message_id(prompt_index).into();
    if let Some(time) = to_absolute_time(&message["completed"]) {
        info["time"]["completed"] = time.into();
    }
    for (key, value) in message.as_object().unwrap() {
        match key.as_str() {
            "providerID" | "modelID" | "variant" | "tokens" | "cost" | "finish" => info[key] = value.clone(),
            "isSummary" => info["summary"] = value.clone(),
            "errorName" => info["error"] = json!({ "name": value, "data": { "message": "Aborted" } }),
            _ => {}
        }
    }
    info
}

fn expand_part(part: &Value, id: &str) -> Value {
    let mut expanded = part.clone();
    if let Some(size) = part.get("size") {
        expanded["text"] = generate_filler(size).into();
    }
    if let Some(index) = part["tailIndex"].as_u64() {
        expanded["tail_start_id"] = format_message_id(index as usize).into();
    }
    if part["type"] != "tool" {
        return expanded;
    }
    let input = match (part["fileIndex"].as_u64(), part["program"].as_str(), generate_filler(&part["inputSize"])) {
        (_, Some(program), filler) => json!({ "command": format!("{program}{filler}") }),
        (Some(index), _, _) if part["tool"] == "read" => {
            json!({ "filePath": format!("file{index}.txt"), "offset": part["offset"], "limit": part["limit"] })
        }
        (Some(index), _, filler) => json!({ "filePath": format!("file{index}.txt"), "content": filler }),
        (None, _, filler) => json!({ "content": filler }),
    };
    let mut state = json!({ "status": part["status"], "input": input, "time": {} });
    state[if part["status"] == "error" { "error" } else { "output" }] = generate_filler(&part["outputSize"]).into();
    for (trace_key, key) in [("start", "start"), ("end", "end"), ("prunedAt", "compacted")] {
        if let Some(time) = to_absolute_time(&part[trace_key]) {
            state["time"][key] = time.into();
        }
    }
    json!({ "type": "tool", "tool": part["tool"], "callID": id, "state": state })
}

/// A text of `size[0]` o200k tokens and about `size[1]` bytes.
fn generate_filler(size: &Value) -> String {
    let [token_count, byte_count] = [0, 1].map(|index| size[index].as_u64().unwrap_or(0) as usize);
    let mut text = String::new();
    for remaining_tokens in (1..=token_count).rev() {
        let token_length = byte_count.saturating_sub(text.len()) / remaining_tokens;
        text.push(' ');
        text.push_str(WORDS[token_length.saturating_sub(2).min(WORDS.len() - 1)]);
    }
    text
}
