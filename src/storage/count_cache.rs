//! Token counts by content hash, shared by all sessions and kept between runs.
//!
//! The file is a hash table of fixed size: a header, then buckets of records. A record is the hash (8 bytes), the
//! count (4) and the CRC-32 of both (4), little-endian. A lookup reads one bucket. No lock is needed: a torn or
//! overwritten record is a cache miss, and its text is counted again.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use super::store_cleanup::{self, COUNT_CACHE_HEADER, COUNT_CACHE_NAME};
use crate::platform::files;

const RECORD_BYTES: usize = 16;
const RECORDS_PER_BUCKET: usize = 32;
const BUCKET_BYTES: usize = RECORD_BYTES * RECORDS_PER_BUCKET;
/// About a million records in 16 MiB. The header takes the space of one more bucket.
const BUCKET_COUNT: u64 = 1 << 15;

type Record = [u8; RECORD_BYTES];

/// Holds no open file, so threads can share it and the store can be erased at any time.
#[derive(Clone, Debug)]
pub struct CountCache {
    store_directory: PathBuf,
}

impl CountCache {
    pub fn new(store_directory: &Path) -> CountCache {
        CountCache { store_directory: store_directory.to_owned() }
    }

    /// The cached counts among `hashes`; none if the file cannot be read, since they can all be counted again.
    pub fn get_counts(&self, hashes: impl IntoIterator<Item = u64>) -> Vec<(u64, u32)> {
        let Ok(file) = self.open_file(OpenOptions::new().read(true)) else { return Vec::new() };
        let find_count = |hash| {
            let bucket = read_bucket(&file, hash).ok()?;
            bucket.iter().filter(|record| has_hash(record, hash)).find_map(decode_record)
        };
        hashes.into_iter().filter_map(find_count).collect()
    }

    /// In a full bucket, a new count replaces an arbitrary one.
    pub fn insert_counts(&self, counts: &[(u64, u32)]) -> io::Result<()> {
        files::create_private_directories(&self.store_directory)?;
        let file = self.open_file(&files::build_private_open_options())?;
        if file.metadata()?.len() == 0 {
            files::write_all_at(&file, COUNT_CACHE_HEADER, 0)?;
            store_cleanup::remove_session_counts(&self.store_directory);
        }
        for &(hash, count) in counts {
            let bucket = read_bucket(&file, hash)?;
            let index = bucket
                .iter()
                .position(|record| has_hash(record, hash) || *record == Record::default())
                .unwrap_or((hash / BUCKET_COUNT) as usize % RECORDS_PER_BUCKET);
            files::write_all_at(
                &file,
                &encode_record(hash, count),
                get_bucket_offset(hash) + (index * RECORD_BYTES) as u64,
            )?;
        }
        Ok(())
    }

    fn open_file(&self, options: &OpenOptions) -> io::Result<File> {
        let path = self.store_directory.join(COUNT_CACHE_NAME);
        if path.symlink_metadata().is_ok() && !store_cleanup::has_store_content(&path) {
            return Err(io::Error::other(format!("{} is not a token-count cache", path.display())));
        }
        options.open(path)
    }
}

fn get_bucket_offset(hash: u64) -> u64 {
    (1 + hash % BUCKET_COUNT) * BUCKET_BYTES as u64
}

/// Records beyond the end of the file are zero, like those in its holes.
fn read_bucket(file: &File, hash: u64) -> io::Result<[Record; RECORDS_PER_BUCKET]> {
    let mut bucket = [Record::default(); RECORDS_PER_BUCKET];
    let _byte_count = files::read_at(file, bucket.as_flattened_mut(), get_bucket_offset(hash))?;
    Ok(bucket)
}

fn has_hash(record: &Record, hash: u64) -> bool {
    record.starts_with(&hash.to_le_bytes())
}

fn encode_record(hash: u64, count: u32) -> Record {
    let mut record = (u128::from(hash) | u128::from(count) << 64).to_le_bytes();
    let crc = crc32fast::hash(&record[..12]);
    record[12..].copy_from_slice(&crc.to_le_bytes());
    record
}

/// The hash and the count; `None` if the checksum does not match.
pub(super) fn decode_record(record: &Record) -> Option<(u64, u32)> {
    let fields = u128::from_le_bytes(*record);
    let (hash, count) = (fields as u64, (fields >> 64) as u32);
    (encode_record(hash, count) == *record).then_some((hash, count))
}
