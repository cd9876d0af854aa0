//! Brings the index up to date for a scope, in parallel, and adds each session's record to a report.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::ScanProgress;
use super::encoding::{decode_record, encode_record};
use super::inventory::{Inventory, InventoryEntry};
use super::reader::{ReadMode, RecordReader, SessionRecord};
use crate::analysis::cost::{CostRecord, CostWarning, ReportBuilder, Slice};
use crate::model::NotFound;
use crate::session::scan::scan_sessions;
use crate::session::{LoadCache, SessionQuery};
use crate::storage::cost_index::{self, CostIndex, EncodedRecord, Lookup, Revision};

/// Records are committed once they reach this size or age, which bounds the work that a kill loses.
const MAX_PENDING_BYTES: usize = 4 << 20;
const MAX_PENDING_DURATION: Duration = Duration::from_secs(1);

struct Job<'a> {
    entry: &'a InventoryEntry,
    mode: ReadMode,
    /// Whether the stored record has an attribution from a capture.
    is_retained: bool,
}

pub(super) struct Scan<'a> {
    pub reader: &'a RecordReader<'a>,
    pub index: &'a CostIndex,
    pub inventory: &'a Inventory,
    pub builder: ReportBuilder,
    pub needs_breakdown: bool,
    /// Whether a record failed its checksum.
    pub has_damage: bool,
    /// Why a write failed. The report is complete regardless.
    pub write_error: Option<anyhow::Error>,
}

impl<'a> Scan<'a> {
    pub fn add_sessions(
        &mut self,
        on_progress: &mut dyn FnMut(ScanProgress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        self.write_changes(&[], &self.inventory.deleted_ids)?;
        let jobs = self.add_indexed_sessions()?;
        let reader = self.reader;
        let read_record = |job: &Job, cache: &mut LoadCache| {
            reader.read_record(&SessionQuery::from_session(&job.entry.session), job.mode, cache)
        };
        scan_sessions(&jobs, read_record, |results| {
            let (mut pending, mut pending_bytes, mut last_write) = (Vec::new(), 0, Instant::now());
            let mut flow = ControlFlow::Continue(());
            for (completed_count, (job, result)) in (1..).zip(jobs.iter().zip(results)) {
                let record = self.add_result(job, result)?;
                pending_bytes += record.as_ref().map_or(0, EncodedRecord::count_bytes);
                pending.extend(record);
                if pending_bytes > MAX_PENDING_BYTES || last_write.elapsed() > MAX_PENDING_DURATION {
                    self.write_changes(&std::mem::take(&mut pending), &[])?;
                    (pending_bytes, last_write) = (0, Instant::now());
                }
                flow = on_progress(ScanProgress { completed_count, total_count: jobs.len(), builder: &self.builder });
                if flow.is_break() {
                    break;
                }
            }
            self.write_changes(&pending, &[])?;
            Ok(flow)
        })
    }

    /// Returns the sessions that have to be read.
    fn add_indexed_sessions(&mut self) -> Result<Vec<Job<'a>>> {
        let _transaction = self.index.begin_read()?;
        let mut jobs = Vec::new();
        for entry in &self.inventory.entries {
            let stored = self.read_stored(entry, self.needs_breakdown)?;
            let is_retained = stored.as_ref().is_some_and(|(_, record)| has_captured_slice(&record.slices));
            match stored {
                Some((revision, record)) if self.is_current(entry, revision, &record) => {
                    self.builder.add_session(&entry.session, &entry.project, &record);
                }
                _ if !entry.is_readable() => {}
                _ => {
                    let mode = match entry.revision.capture {
                        Some(_) => ReadMode::Full,
                        None if !self.needs_breakdown && !is_retained => ReadMode::Usage,
                        None if entry.revision.has_reference => ReadMode::Full,
                        None => ReadMode::Database,
                    };
                    jobs.push(Job { entry, mode, is_retained });
                }
            }
        }
        Ok(jobs)
    }

    fn read_stored(&mut self, entry: &InventoryEntry, reads_breakdown: bool) -> Result<Option<(Revision, CostRecord)>> {
        let lookup = self.index.read_record(&entry.session.id, reads_breakdown, decode_record)?;
        self.has_damage |= matches!(lookup, Lookup::Damaged);
        Ok(if let Lookup::Found(revision, record) = lookup { Some((revision, record)) } else { None })
    }

    fn is_current(&self, entry: &InventoryEntry, stored: Revision, record: &CostRecord) -> bool {
        let current = entry.revision;
        // Without the database, a record that includes it is better than the capture alone.
        let is_database_unchanged =
            stored.database == current.database || current.database.is_none() && !self.inventory.has_database;
        if !is_database_unchanged || current.capture.is_some_and(|capture| Some(capture) != stored.capture) {
            return false;
        }
        if !entry.is_readable() || current.capture.is_none() && has_captured_slice(&record.slices) {
            return true;
        }
        let has_new_reference = current.has_reference && !stored.has_reference;
        let mut unpriced_models =
            record.slices.iter().filter(|slice| slice.is_unpriced).filter_map(|slice| slice.model.clone());
        stored.rules_version == current.rules_version
            && !(self.needs_breakdown && (record.breakdown.is_none() || has_new_reference))
            && unpriced_models
                .all(|model| self.reader.prices.find_price(&entry.session.directory, &entry.host, model).is_none())
    }

    /// Returns the record to store.
    fn add_result(&mut self, job: &Job, result: Result<SessionRecord>) -> Result<Option<EncodedRecord>> {
        let InventoryEntry { session, project, revision, .. } = job.entry;
        let id = session.id.clone();
        let SessionRecord { mut record, warning } = match result {
            Ok(result) => result,
            // It was deleted during the scan.
            Err(error) if error.is::<NotFound>() => return Ok(None),
            Err(error) => {
                self.builder.warnings.push(CostWarning::UnreadableSession { id, error: format!("{error:#}") });
                return Ok(None);
            }
        };
        if job.is_retained
            && let Some((_, retained)) = self.read_stored(job.entry, true)?
        {
            record.merge_breakdown(&retained, |slices, retained| {
                count_captured_requests(retained) > count_captured_requests(slices)
            });
        }
        self.builder.add_session(session, project, &record);
        // No release has rules version 0, so the next scan reads the session again and repeats the warning.
        let rules_version = if warning.is_some() { 0 } else { revision.rules_version };
        self.builder.warnings.extend(warning.map(|warning| CostWarning::IncompleteSession { id, warning }));
        Ok(Some(encode_record(session, Revision { rules_version, ..*revision }, &record)))
    }

    fn write_changes(&mut self, records: &[EncodedRecord], removed_ids: &[String]) -> Result<()> {
        if self.write_error.is_none() {
            self.write_error = self.index.write_changes(records, removed_ids).err();
        }
        self.write_error.take_if(|error| cost_index::is_damage(error)).map_or(Ok(()), Err)
    }
}

fn has_captured_slice(slices: &[Slice]) -> bool {
    slices.iter().any(|slice| slice.is_captured)
}

fn count_captured_requests(slices: &[&Slice]) -> u32 {
    slices.iter().filter(|slice| slice.is_captured).map(|slice| slice.request_count).sum()
}
