//! Counts tokens with o200k, the baseline for calibration.

pub mod family;
pub mod media;
pub mod priors;

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rustc_hash::FxHashMap;

use crate::model::{Item, ItemKind, Text, Tokens};

/// o200k counts by [`Text::get_hash`].
pub type TokenCounts = FxHashMap<u64, u32>;

/// The tokenizer's pattern fails on a very long run of one character class, so text is counted in chunks.
const MAX_CHUNK_BYTES: usize = 32 * 1024;

/// Loads the tokenizer, which takes about 100 ms once per process.
pub fn load_encoder() {
    tiktoken_rs::o200k_base_singleton();
}

pub fn count_tokens(text: &str) -> Tokens {
    split_chunks(text).map(count_chunk).sum()
}

/// Counts in parallel, and returns the hash and token count of each text.
pub fn count_texts(texts: &[Text]) -> Vec<(u64, u32)> {
    let chunks: Vec<(usize, &str)> = texts
        .iter()
        .enumerate()
        .flat_map(|(index, text)| split_chunks(text).map(move |chunk| (index, chunk)))
        .collect();
    let next_index = AtomicUsize::new(0);
    let count_pending_chunks = || -> Vec<(usize, Tokens)> {
        std::iter::from_fn(|| chunks.get(next_index.fetch_add(1, Ordering::Relaxed)))
            .map(|&(index, chunk)| (index, count_chunk(chunk)))
            .collect()
    };
    let byte_count: usize = texts.iter().map(|text| text.len()).sum();
    let worker_count =
        (thread::available_parallelism().map_or(1, usize::from) - 1).min(byte_count / (8 * MAX_CHUNK_BYTES));
    let mut counts: Vec<(u64, u32)> = texts.iter().map(|text| (text.get_hash(), 0)).collect();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..worker_count).map(|_| scope.spawn(count_pending_chunks)).collect();
        let local_counts = count_pending_chunks();
        let worker_counts = threads.into_iter().flat_map(|thread| thread.join().expect("counting does not panic"));
        for (index, tokens) in local_counts.into_iter().chain(worker_counts) {
            counts[index].1 += tokens as u32;
        }
    });
    counts
}

/// An item's size in o200k tokens: estimated from its length if `counts` lacks it. It is 0 for media.
pub fn get_item_size(item: &Item, counts: &TokenCounts) -> Tokens {
    if let Some(metadata) = &item.metadata {
        return metadata.tokens.min(u32::MAX.into());
    }
    let text_tokens =
        counts.get(&item.text.get_hash()).map_or_else(|| estimate_tokens(&item.text), |&tokens| tokens.into());
    // A tool's name is sent with its definition and with each call, outside the recorded text.
    let tool = item.tool.as_ref().filter(|_| matches!(item.kind, ItemKind::Definition | ItemKind::Call));
    text_tokens + tool.map_or(0, |tool| estimate_tokens(&tool.name))
}

fn estimate_tokens(text: &str) -> Tokens {
    text.len().div_ceil(4) as Tokens
}

fn count_chunk(chunk: &str) -> Tokens {
    let result = tiktoken_rs::o200k_base_singleton().count(chunk, &HashSet::new());
    result.map_or_else(|_| estimate_tokens(chunk), |tokens| tokens as Tokens)
}

/// Splits after a line or before a word where possible, since few tokens span those boundaries.
fn split_chunks(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let head = &text[..text.floor_char_boundary(MAX_CHUNK_BYTES)];
        let find_boundary = || {
            head.rfind('\n')
                .map(|newline| newline + 1)
                .or_else(|| head.rfind(' '))
                .filter(|&offset| offset > MAX_CHUNK_BYTES / 2)
        };
        let end = (head.len() < text.len()).then(find_boundary).flatten().unwrap_or(head.len());
        let (chunk, rest) = text.split_at(end);
        text = rest;
        (!chunk.is_empty()).then_some(chunk)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_special_token_is_ordinary_text() {
        assert_eq!(count_tokens("hello world"), 2);
        assert!(count_tokens("<|endoftext|>") > 1);
    }

    #[test]
    fn a_million_spaces_are_counted() {
        assert!((5_000..20_000).contains(&count_tokens(&" ".repeat(1_000_000))));
    }

    #[test]
    fn parallel_chunked_count_equals_the_unchunked_count() {
        let text = Text::from("let größe = measure(42);\n".repeat(30_000));
        let expected = tiktoken_rs::o200k_base_singleton().count_ordinary(&text) as u32;
        assert_eq!(count_texts(std::slice::from_ref(&text)), [(text.get_hash(), expected)]);
    }
}
