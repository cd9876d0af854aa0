//! Mutated captures, exports and prompts. `PROPTEST_CASES=50000 FUZZ_SEED=2 cargo test fuzz` runs longer.

use std::sync::{Arc, LazyLock};

use context_view::advice::{self, ProjectState, UsageHistory};
use context_view::analysis::{Analysis, redact_conversation};
use context_view::model::{Conversation, MajorVersion, Part, PartKind, Request, RequestSettings, Splice};
use context_view::storage::{capture, export};
use context_view::view::{
    self, RenderOptions, ViewContext, compaction_buffer, diff, header, items, timeline, tree, usage,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use regex::bytes::Regex;

use crate::support::{Home, SESSION_ID};

struct Recording {
    snapshot: Vec<u8>,
    log: Vec<u8>,
    exports: [Vec<u8>; 2],
    system_prompt: String,
}

static RECORDINGS: LazyLock<[Recording; 3]> = LazyLock::new(|| {
    ["tour-v1", "tour-v2", "compaction-v2"].map(|name| {
        let home = Home::from_fixture(name);
        let [snapshot, log] = ["json", "log"].map(|extension| {
            std::fs::read(home.get_capture_directory().join(format!("{SESSION_ID}.{extension}"))).unwrap()
        });
        let parts = capture::parse_capture(&snapshot, log.clone()).unwrap().parts;
        let system_prompt = parts.iter().filter(|part| part.kind == PartKind::System).map(|part| &*part.text).collect();
        let exports =
            [&["export", "-"][..], &["export", "-", "--with-content"]].map(|args| home.run_text(args).into_bytes());
        Recording { snapshot, log, exports, system_prompt }
    })
});

static JSON_VALUE_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)[:\[,](-?[0-9.]+|"[^"\\]{0,40}"|true|false)"#).unwrap());

const REPLACEMENT_VALUES: [&str; 16] = [
    "0",
    "1",
    "2",
    "7",
    "300",
    "99999",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "1e308",
    "null",
    "\"\"",
    "\"compaction\"",
    "\"tool\"",
    "\"\\ud800é\"",
];

type Mutations = Vec<(Index, Index, &'static str)>;

fn generate_mutations() -> impl Strategy<Value = Mutations> {
    prop::collection::vec((any::<Index>(), any::<Index>(), select(&REPLACEMENT_VALUES[..])), 1..4)
}

/// Replaces one scalar and keeps the syntax valid, so that the mutation reaches the code after the parser.
fn replace_value(json: &mut Vec<u8>, value_index: Index, value: &str) {
    let values: Vec<_> =
        JSON_VALUE_PATTERN.find_iter(json).map(|value_match| value_match.start() + 1..value_match.end()).collect();
    if !values.is_empty() {
        json.splice(value_index.get(&values).clone(), value.bytes());
    }
}

/// Analyzes `conversation`, builds every view, and asserts that no row exceeds `width`.
pub fn check_all_views(conversation: Conversation, width: usize) -> Result<(), TestCaseError> {
    let (analysis, options) = (Analysis::new(Arc::new(conversation), &Default::default()), RenderOptions::default());
    let project = ProjectState { history: UsageHistory::from_analysis(&analysis), ..ProjectState::default() };
    prop_assert!(!analysis.steps.is_empty());
    for number in 1..=analysis.steps.len() {
        let window = analysis.build_window(Some(number)).unwrap();
        prop_assert_eq!(window.entries.iter().map(|entry| entry.tokens).sum::<u64>(), window.step.get_used_tokens());
        let context = ViewContext { analysis: &analysis, window: &window, options: &options };
        let mut rows =
            [header::build_rows(context, width), usage::build_rows(context, Default::default(), width)].concat();
        match analysis.diff_requests(None, Some(number)) {
            Ok(diff) => rows.extend(diff::build_rows(context, &diff, analysis.find_compaction(&diff).as_ref(), width)),
            Err(error) => prop_assert!(number == 1, "request {number}: {error}"),
        }
        if !window.is_past {
            rows.extend(tree::build_rows(context, &project.history.usage_set, &Default::default(), width));
            rows.extend(view::advice::build_rows(context, &advice::build_advice(&analysis, &window, &project), width));
            rows.extend([timeline::build_rows(context, width), compaction_buffer::build_rows(context, width)].concat());
            rows.extend(window.entries.iter().flat_map(|entry| items::build_detail_rows(context, entry, width)));
            rows.extend(window.entries.iter().map(|entry| items::build_heading(context, entry, width).into()));
        }
        prop_assert!(rows.iter().all(|row| view::measure_spans(&row.line.spans) <= width));
    }
    redact_conversation(&analysis, "/home/dev".as_ref());
    Ok(())
}

#[test]
fn extreme_timestamps_do_not_overflow() {
    for recording in &*RECORDINGS {
        for times in [[i64::MIN, i64::MAX], [i64::MAX, i64::MIN]] {
            let mut conversation = capture::parse_capture(&recording.snapshot, recording.log.clone()).unwrap();
            conversation.requests.iter_mut().zip(times.iter().cycle()).for_each(|(request, &time)| request.time = time);
            check_all_views(conversation, 60).unwrap();
        }
    }
}

fn build_config() -> ProptestConfig {
    let seed = std::env::var("FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
    let cases = std::env::var("PROPTEST_CASES").map_or(64, |cases| cases.parse().unwrap());
    // Inputs that fail to parse do not count as cases, and the test fails if they exceed 80%.
    ProptestConfig { cases, max_global_rejects: 4 * cases, rng_seed: RngSeed::Fixed(seed), ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(build_config())]

    #[test]
    fn mutated_log_never_panics(recording_index: Index, mutations in generate_mutations(), cut: Option<Index>) {
        let Recording { snapshot, log, .. } = recording_index.get(&*RECORDINGS);
        let mut records: Vec<Vec<u8>> = log.split(|&byte| byte == 0xFF).skip(1).map(<[u8]>::to_vec).collect();
        for (record, value_index, value) in mutations {
            let record = record.get_mut(&mut records);
            let end = record.iter().position(|&byte| byte == b'\n').unwrap();
            let fields: Vec<&str> = str::from_utf8(&record[..end]).unwrap().split(' ').collect();
            let mut payload = record[end + 1..record.len() - 1].to_vec();
            replace_value(&mut payload, value_index, value);
            // A faulty writer would produce a valid checksum.
            let body = [format!("{} {} {}\n", fields[1], fields[2], payload.len()).into_bytes(), payload].concat();
            *record = [format!("{:08x} ", crc32fast::hash(&body)).as_bytes(), &body, b"\n"].concat();
        }
        let mut log: Vec<u8> = records.iter().flat_map(|record| [&[0xFF], &record[..]]).flatten().copied().collect();
        if let Some(start) = cut.map(|cut| cut.index(log.len())) {
            log.drain(start..log.len().min(start + 500));
        }
        let conversation = capture::parse_capture(snapshot, log).map_err(|error| TestCaseError::reject(error.to_string()))?;
        check_all_views(conversation, 60)?;
    }

    #[test]
    fn mutated_export_never_panics(recording_index: Index, export_index: Index, mutations in generate_mutations()) {
        let original = export_index.get(&recording_index.get(&*RECORDINGS).exports);
        let mut json = original.clone();
        // Most replacements have the wrong type. They exercise the parser's error path and are then discarded.
        for (_, value_index, value) in mutations {
            let mut mutated = json.clone();
            replace_value(&mut mutated, value_index, value);
            if export::parse_export(&mutated).is_ok() {
                json = mutated;
            }
        }
        prop_assume!(json != *original);
        let conversations = export::parse_export(&json).unwrap();
        prop_assert!(!conversations.is_empty());
        conversations.into_iter().try_for_each(|conversation| check_all_views(conversation, 60))?;
    }

    #[test]
    fn splitting_a_shuffled_prompt_preserves_its_length(
        lines in prop::collection::vec((any::<Index>(), any::<Index>(), prop::option::weighted(0.1, any::<Index>())), 0..60),
        kind in select(vec![PartKind::System, PartKind::Notice, PartKind::Synthetic, PartKind::Result]),
        is_v1: bool,
    ) {
        let mut text = String::new();
        for (recording_index, line, cut) in lines {
            let system_lines: Vec<&str> = recording_index.get(&*RECORDINGS).system_prompt.split_inclusive('\n').collect();
            // The markers are in the second half.
            let line = *line.get(&system_lines[system_lines.len() / 2..]);
            text += &line[..cut.map_or(line.len(), |cut| line.floor_char_boundary(cut.index(line.len())))];
        }
        let mut settings = RequestSettings { servers: vec!["tracker".into()], ..RequestSettings::default() };
        settings.host.major_version = if is_v1 { MajorVersion::V1 } else { MajorVersion::V2 };
        let request = Request { settings: settings.into(), splices: Splice::diff_lists(&[], &[0]), ..Request::default() };
        let parts = vec![Part { name: Some("read".into()), ..Part::new(kind, &*text) }.into()];
        let conversation = Conversation { parts, requests: vec![request], ..Conversation::default() };
        let window = Analysis::new(conversation.clone().into(), &Default::default()).build_window(None).unwrap();
        prop_assert_eq!(window.entries.iter().map(|entry| entry.item.text.len()).sum::<usize>(), text.len());
        check_all_views(conversation, 60)?;
    }
}
