//! The token-count cache that all sessions share.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use context_view::session::{Inspector, SessionQuery, SessionRepository};
use context_view::storage::CountCache;

use crate::support::Home;

const CACHE_FILE: &str = ".cache/opencode/context-view/counts.bin";

fn create_counts(indexes: std::ops::Range<u32>) -> Vec<(u64, u32)> {
    indexes.map(|index| (xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()), index)).collect()
}

fn look_up_counts(cache: &CountCache, counts: &[(u64, u32)]) -> Vec<(u64, u32)> {
    cache.get_counts(counts.iter().map(|&(hash, _)| hash))
}

#[test]
fn second_run_counts_no_text_and_gives_the_same_sizes() {
    let home = Home::from_fixture("tour-v2").without_store();
    let query = SessionQuery { session: None, directory: home.project.clone() };
    let create_inspector = || Inspector::new(SessionRepository::from_locations(home.get_locations()));
    assert!(!create_inspector().analyze_uncounted(&query).unwrap().uncounted_texts.is_empty());
    let expected = home.run_json(&["usage"]);
    assert!(create_inspector().analyze_uncounted(&query).unwrap().uncounted_texts.is_empty());
    assert_eq!(home.run_json(&["usage"]), expected);
    assert_eq!(fs::metadata(home.path.join(CACHE_FILE)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn concurrent_writers_never_produce_a_wrong_count() {
    let home = Home::new_empty();
    let cache = &CountCache::new(&home.get_locations().get_store_directory());
    thread::scope(|scope| {
        for start in [0, 500, 1000, 1500] {
            scope.spawn(move || cache.insert_counts(&create_counts(start..start + 1000)).unwrap());
        }
    });
    let expected = create_counts(0..2500);
    let actual = look_up_counts(cache, &expected);
    assert!(actual.len() > 2400 && actual.iter().all(|&entry| expected[entry.1 as usize] == entry));
}

#[test]
fn corrupt_record_is_a_cache_miss_until_rewritten() {
    let home = Home::new_empty();
    let (cache, counts) = (CountCache::new(&home.get_locations().get_store_directory()), [(1, 10), (2, u32::MAX)]);
    cache.insert_counts(&counts).unwrap();
    let mut bytes = fs::read(home.path.join(CACHE_FILE)).unwrap();
    *bytes.iter_mut().nth_back(5).unwrap() ^= 1;
    home.write_file(CACHE_FILE, bytes);
    assert_eq!(look_up_counts(&cache, &counts), counts[..1]);
    cache.insert_counts(&counts[1..]).unwrap();
    assert_eq!(look_up_counts(&cache, &counts), counts);
}

#[test]
fn full_bucket_evicts_without_growing_the_file() {
    let home = Home::new_empty();
    let cache = CountCache::new(&home.get_locations().get_store_directory());
    let counts: Vec<_> = (0..1000).map(|index| (u64::MAX - (u64::from(index) << 15), index)).collect();
    cache.insert_counts(&counts).unwrap();
    let actual = look_up_counts(&cache, &counts);
    assert_eq!((actual.len(), actual.last()), (32, counts.last()));
    assert_eq!(fs::metadata(home.path.join(CACHE_FILE)).unwrap().len(), (16 << 20) + 512);
}

#[test]
fn foreign_file_or_symlink_is_not_written() {
    let home = Home::new_empty();
    let (cache, file) = (CountCache::new(&home.get_locations().get_store_directory()), home.path.join(CACHE_FILE));
    home.write_file(CACHE_FILE, "foreign");
    assert!(cache.insert_counts(&[(1, 1)]).is_err());
    assert_eq!(fs::read(&file).unwrap(), b"foreign");

    fs::remove_file(&file).unwrap();
    home.write_file("target", "");
    symlink(home.path.join("target"), &file).unwrap();
    assert!(cache.insert_counts(&[(1, 1)]).is_err());
    assert_eq!(fs::read(&file).unwrap(), b"");
}

#[test]
fn creating_the_cache_removes_per_session_counts() {
    let home = Home::new_empty();
    let [legacy_file, foreign_file] =
        ["ses_a.counts", "ses_b.counts"].map(|name| home.get_capture_directory().join(name));
    home.write_file(&legacy_file, [&[1; 12][..], &crc32fast::hash(&[1; 12]).to_le_bytes()].concat());
    home.write_file(&foreign_file, "a foreign file of more than one record");
    CountCache::new(&home.get_locations().get_store_directory()).insert_counts(&[(1, 1)]).unwrap();
    assert_eq!((legacy_file.exists(), foreign_file.exists()), (false, true));
}
