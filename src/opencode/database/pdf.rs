//! The page count of a PDF. The plugin's `capture/pdf.js` has the same rule; tests/rules/pdf-pages.json tests both.

use std::sync::LazyLock;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use regex::bytes::Regex;
use rustc_hash::FxHashMap;

/// The limit on the total decompressed size of the object streams.
const MAX_INFLATED_BYTES: usize = 1 << 24;

/// An object's number, and its body up to any stream data.
static OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)(\d{1,10})\s{1,4}\d{1,5}\s{1,4}obj\b(.*?)(?:endobj|stream\r?\n|$)").expect("a valid pattern")
});
/// A dictionary key, its integer value, and the suffix that makes the value a reference.
static INTEGER_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)/(Root|Pages|Count|First)\s+(\d{1,10})(\s+\d+\s+R)?").expect("a valid pattern"));

/// The `/Count` of the page tree that the last trailer refers to.
pub fn count_pages(pdf: &[u8]) -> Option<u32> {
    let objects = read_objects(pdf);
    let resolve_entry = |dictionary: &[u8], key| {
        let (value, is_reference) = find_last_entry(dictionary, key)?;
        if is_reference { objects.get(&value).cloned() } else { Some(value.to_string().into_bytes()) }
    };
    let page_tree = resolve_entry(&resolve_entry(pdf, "Root")?, "Pages")?;
    parse_integer(&resolve_entry(&page_tree, "Count")?)?.try_into().ok().filter(|&page_count| page_count > 0)
}

/// Object bodies by number. An incremental update appends new versions, so the last version wins.
fn read_objects(pdf: &[u8]) -> FxHashMap<usize, Vec<u8>> {
    let (mut objects, mut remaining_bytes, mut inflated_bytes) = (FxHashMap::default(), MAX_INFLATED_BYTES, 0);
    for captures in OBJECT.captures_iter(pdf) {
        let (body, data) = (&captures[2], &pdf[captures.get_match().end()..]);
        objects.extend(parse_integer(&captures[1]).map(|number| (number, body.to_vec())));
        if memchr::memmem::find(body, b"/ObjStm").is_some()
            && let Some((first_offset, _)) = find_last_entry(body, "First")
            // After an encrypted, corrupt or oversized stream, the limit is 0.
            && let Ok(stream) = decompress_to_vec_zlib_with_limit(data, std::mem::take(&mut remaining_bytes))
        {
            inflated_bytes += stream.len();
            remaining_bytes = MAX_INFLATED_BYTES.saturating_sub(inflated_bytes);
            objects.extend(split_object_stream(&stream, first_offset).unwrap_or_default());
        }
    }
    objects
}

/// The first `first_offset` bytes of `stream` are pairs of an object number and an offset.
fn split_object_stream(stream: &[u8], first_offset: usize) -> Option<Vec<(usize, Vec<u8>)>> {
    let (header, bodies) = stream.split_at_checked(first_offset)?;
    let integers: Vec<usize> = header.split(u8::is_ascii_whitespace).filter_map(parse_integer).collect();
    let pairs = integers.as_chunks::<2>().0;
    let ends = pairs.iter().skip(1).map(|[_, offset]| *offset).chain([bodies.len()]);
    pairs.iter().zip(ends).map(|(&[number, start], end)| Some((number, bodies.get(start..end)?.to_vec()))).collect()
}

/// The value of `key`, and whether it is an object reference.
fn find_last_entry(dictionary: &[u8], key: &str) -> Option<(usize, bool)> {
    let captures = INTEGER_ENTRY.captures_iter(dictionary).filter(|captures| &captures[1] == key.as_bytes()).last()?;
    Some((parse_integer(&captures[2])?, captures.get(3).is_some()))
}

fn parse_integer(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.trim().parse().ok()
}
