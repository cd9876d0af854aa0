//! The columns of a stored record. Numbers are postcard, and keys are JSON, so that keys can gain fields and variants.

use serde::{Deserialize, Serialize};

use crate::analysis::cost::{Amount, Breakdown, CacheMiss, CostRecord, Slice};
use crate::model::{Millis, Session, Tokens};
use crate::storage::cost_index::{EncodedRecord, Revision};

#[derive(Serialize, Deserialize)]
struct StoredAmount(Tokens, f64, f64, Option<(u32, Tokens, f64, f64)>);

impl From<Amount> for StoredAmount {
    fn from(Amount { tokens, billed, list_price, cache_miss: miss }: Amount) -> StoredAmount {
        let miss =
            (miss.break_count > 0).then_some((miss.break_count, miss.resent_tokens, miss.billed, miss.list_price));
        StoredAmount(tokens, billed, list_price, miss)
    }
}

impl From<StoredAmount> for Amount {
    fn from(StoredAmount(tokens, billed, list_price, miss): StoredAmount) -> Amount {
        let cache_miss = miss.map_or_default(|(break_count, resent_tokens, billed, list_price)| CacheMiss {
            break_count,
            resent_tokens,
            billed,
            list_price,
        });
        Amount { tokens, billed, list_price, cache_miss }
    }
}

/// The order of the fields is the format.
#[derive(Serialize, Deserialize)]
struct StoredSlice {
    start: Millis,
    model: Option<(String, String)>,
    agent: Option<String>,
    is_auxiliary: bool,
    is_captured: bool,
    is_unpriced: bool,
    request_count: u32,
    total: StoredAmount,
}

pub(super) fn encode_record(session: &Session, revision: Revision, record: &CostRecord) -> EncodedRecord {
    let (slices, breakdown) = (encode_slices(&record.slices), record.breakdown.as_ref().map(encode_breakdown));
    EncodedRecord { session: session.clone(), revision, slices, breakdown }
}

/// `None` if a column is damaged.
pub(super) fn decode_record(slices: &[u8], breakdown: Option<&[u8]>) -> Option<CostRecord> {
    let slices = decode_slices(slices)?;
    let breakdown = match breakdown {
        Some(bytes) => Some(decode_breakdown(bytes, slices.len())?),
        None => None,
    };
    Some(CostRecord { slices, breakdown })
}

fn encode_slices(slices: &[Slice]) -> Vec<u8> {
    let to_stored = |Slice { start, model, agent, is_auxiliary, is_captured, is_unpriced, request_count, total }| {
        StoredSlice { start, model, agent, is_auxiliary, is_captured, is_unpriced, request_count, total: total.into() }
    };
    encode_value(&slices.iter().cloned().map(to_stored).collect::<Vec<_>>())
}

fn decode_slices(bytes: &[u8]) -> Option<Vec<Slice>> {
    let to_slice =
        |StoredSlice { start, model, agent, is_auxiliary, is_captured, is_unpriced, request_count, total }| Slice {
            start,
            model,
            agent,
            is_auxiliary,
            is_captured,
            is_unpriced,
            request_count,
            total: total.into(),
        };
    Some(decode_value::<Vec<StoredSlice>>(bytes)?.into_iter().map(to_slice).collect())
}

fn encode_breakdown(Breakdown { keys, shares }: &Breakdown) -> Vec<u8> {
    let to_stored = |shares: &Vec<(u32, Amount)>| shares.iter().map(|&(key, amount)| (key, amount.into())).collect();
    let shares: Vec<Vec<(u32, StoredAmount)>> = shares.iter().map(to_stored).collect();
    encode_value(&(serde_json::to_string(keys).expect("keys hold only strings"), shares))
}

fn decode_breakdown(bytes: &[u8], slice_count: usize) -> Option<Breakdown> {
    let (keys, shares): (&str, Vec<Vec<(u32, StoredAmount)>>) = decode_value(bytes)?;
    let keys: Vec<_> = serde_json::from_str(keys).ok()?;
    let is_valid = shares.len() == slice_count && shares.iter().flatten().all(|(key, _)| (*key as usize) < keys.len());
    let to_shares =
        |shares: Vec<(u32, StoredAmount)>| shares.into_iter().map(|(key, amount)| (key, amount.into())).collect();
    is_valid.then(|| Breakdown { keys, shares: shares.into_iter().map(to_shares).collect() })
}

/// Appends a CRC-32, because SQLite does not detect damage inside a value.
fn encode_value(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_vec(value).expect("every sequence has a known length");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn decode_value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (payload, crc) = bytes.split_last_chunk()?;
    (crc32fast::hash(payload).to_le_bytes() == *crc).then(|| postcard::from_bytes(payload).ok())?
}
