//! The log's framing: finds the valid records in a byte range.

use std::ops::Range;
use std::sync::Arc;

const START_BYTE: u8 = 0xFF;
/// A header is about 50 bytes long.
const MAX_HEADER_LENGTH: usize = 128;

/// Hex digits in the log.
pub type RecordId = u64;

pub fn parse_id(digits: &str) -> Option<RecordId> {
    RecordId::from_str_radix(digits, 16).ok()
}

pub struct Record {
    pub kind: Range<usize>,
    pub id: RecordId,
    pub payload: Range<usize>,
}

pub struct ScanResult {
    /// The bytes, with everything outside valid records zeroed. Every text of the log is a range of it.
    pub buffer: Arc<String>,
    pub records: Vec<Record>,
    /// The number of contiguous corrupt ranges.
    pub corrupt_count: usize,
    /// The length of a truncated last record, which may still be being written.
    pub incomplete_length: usize,
}

enum RecordError {
    Truncated,
    Corrupt,
}

pub fn scan_records(mut bytes: Vec<u8>) -> ScanResult {
    let (mut records, mut corrupt_count, mut incomplete_length, mut start) = (Vec::new(), 0, 0, 0);
    while start < bytes.len() {
        let end = memchr::memchr(START_BYTE, &bytes[start + 1..]).map_or(bytes.len(), |index| start + 1 + index);
        match parse_record(&bytes[..end], start) {
            Ok(record) => {
                bytes[start] = b' ';
                start = record.payload.end + 1;
                records.push(record);
                continue;
            }
            Err(RecordError::Truncated) if end == bytes.len() => incomplete_length = end - start,
            // Adjacent corrupt records count as one range.
            Err(_) => corrupt_count += usize::from(start == 0 || bytes[start - 1] != 0),
        }
        bytes[start..end].fill(0);
        start = end;
    }
    bytes.truncate(bytes.len() - incomplete_length);
    let buffer = String::from_utf8(bytes).expect("every record was validated, and the other bytes zeroed");
    ScanResult { buffer: Arc::new(buffer), records, corrupt_count, incomplete_length }
}

/// Reads the record at `start`, which has to end within `bytes`.
fn parse_record(bytes: &[u8], start: usize) -> Result<Record, RecordError> {
    let Some((&START_BYTE, rest)) = bytes[start..].split_first() else { return Err(RecordError::Corrupt) };
    let Some(header_length) = memchr::memchr(b'\n', &rest[..rest.len().min(MAX_HEADER_LENGTH)]) else {
        return Err(if rest.len() < MAX_HEADER_LENGTH { RecordError::Truncated } else { RecordError::Corrupt });
    };
    let (crc, kind, id, length) = parse_header(&rest[..header_length]).ok_or(RecordError::Corrupt)?;
    let crc_start = start + "_01234567 ".len();
    let payload = start + header_length + 2..(start + header_length + 2).saturating_add(length);
    let terminator = *bytes.get(payload.end).ok_or(RecordError::Truncated)?;
    let is_valid = terminator == b'\n'
        && crc32fast::hash(&bytes[crc_start..payload.end]) == crc
        && str::from_utf8(&bytes[payload.clone()]).is_ok();
    if is_valid {
        Ok(Record { kind: crc_start..crc_start + kind.len(), id, payload })
    } else {
        Err(RecordError::Corrupt)
    }
}

fn parse_header(line: &[u8]) -> Option<(u32, &str, RecordId, usize)> {
    let mut fields = str::from_utf8(line).ok()?.split(' ');
    let crc = u32::from_str_radix(fields.next().filter(|digits| digits.len() == 8)?, 16).ok()?;
    Some((crc, fields.next()?, parse_id(fields.next()?)?, fields.next()?.parse().ok()?))
}
