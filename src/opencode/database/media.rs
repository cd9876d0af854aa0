//! Measures attachments. Their bytes are not retained.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::connection::Database;
use super::message::PartBuilder;
use super::pdf;
use crate::model::{Media, Part, PartKind};

pub fn build_part(builder: PartBuilder, name: Option<String>, media: Media) -> Part {
    Part { name, media: Some(media), ..builder.build_part(PartKind::Media, "") }
}

pub fn decode_base64(base64: &str) -> Vec<u8> {
    STANDARD.decode(base64).unwrap_or_default()
}

/// `url` is a `data:` URL, or ends in the hash of a row of 2.x's `blob` table.
pub fn read_content(database: &Database, url: &str) -> Vec<u8> {
    if let Some((_, base64)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        return decode_base64(base64);
    }
    let hash = url.rsplit(|character: char| !character.is_ascii_hexdigit()).next();
    database.connection.query_row("SELECT data FROM blob WHERE hash = ?", [hash], |row| row.get(0)).unwrap_or_default()
}

pub fn measure_content(mime: &str, content: &[u8]) -> Media {
    let size = imagesize::blob_size(content).ok();
    Media {
        mime: mime.to_owned(),
        bytes: content.len() as u64,
        width: size.and_then(|size| size.width.try_into().ok()),
        height: size.and_then(|size| size.height.try_into().ok()),
        pages: content.starts_with(b"%PDF").then(|| pdf::count_pages(content)).flatten(),
    }
}
