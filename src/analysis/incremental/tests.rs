use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage};
use crate::model::{Part, PartKind, Usage};

fn count_texts(analysis: &mut Analysis, counts: &mut TokenCounts) -> usize {
    counts.extend(analysis.uncounted_texts.iter().map(|text| (text.get_hash(), text.len() as u32 / 2)));
    analysis.update_conversation(Arc::clone(&analysis.conversation), counts)
}

fn remove_last_reply(conversation: &Conversation) -> Conversation {
    let mut conversation = conversation.clone();
    conversation.requests.iter_mut().rev().take(1).for_each(|request| request.reply = None);
    conversation
}

fn format_results(analysis: &Analysis) -> String {
    let windows: Vec<_> = analysis.steps.iter().map(|step| analysis.build_window(Some(step.number)).unwrap()).collect();
    format!("{windows:?} {:?}", analysis.uncounted_texts)
}

#[test]
fn update_fits_only_new_requests() {
    let (mut script, mut analysis, mut counts) =
        (ScriptedConversation::from_default_prompt(), Analysis::default(), TokenCounts::default());
    for index in 0..50 {
        script.add_text(PartKind::Result, "log", 100 + index);
        script.send_request(create_usage(5_100 + 150 * index as u32, 10));
        for conversation in [remove_last_reply(&script.conversation), script.conversation.clone()] {
            assert_eq!(analysis.update_conversation(Arc::new(conversation), &counts), 1);
            assert!(count_texts(&mut analysis, &mut counts) <= 1);
        }
    }
    assert_eq!(analysis.update_conversation(Arc::new(script.conversation.clone()), &counts), 0);
    script.conversation.requests.truncate(40);
    assert_eq!(analysis.update_conversation(Arc::new(script.conversation), &counts), 40);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 150, ..ProptestConfig::default() })]

    #[test]
    fn incremental_updates_equal_a_full_pass(
        actions in vec((0..11usize, 0..6usize, 0..900usize, 0..9_000u32, 0..8u32), 1..24),
    ) {
        use PartKind::*;
        let (mut script, mut analysis, mut counts) = (ScriptedConversation::from_default_prompt(), Analysis::default(), TokenCounts::default());
        for (action, kind, size, noise, update_mode) in actions {
            let part = Part::new([System, User, Result, Thinking, Call, Agent][kind], " a".repeat(size));
            let cache_read = noise % 4 * [1_024, 1_000][size % 2];
            let input = 5_000 + noise / [1, 10, 100][size % 3] - cache_read;
            let usage = Some(Usage { input, cache_read, output: size as u32, reasoning: noise % 3 * 100, cache_write: 0 });
            match action {
                0 | 1 => drop(script.push_part(part)),
                2 if !script.parts.is_empty() => drop(script.parts.remove(size % script.parts.len())),
                3 => script.add_compaction(usage),
                4 => script.settings.model.id = format!("model {}", kind % 2),
                5 => script.send_with_reply(vec![part], None),
                _ => script.send_with_reply(vec![part], usage),
            }
            let mut conversation = script.conversation.clone();
            match update_mode {
                0 => continue,
                1 => conversation.requests.truncate(kind),
                2 | 3 => conversation = remove_last_reply(&conversation),
                _ => {}
            }
            analysis.update_conversation(Arc::new(conversation), &counts);
            if update_mode % 2 == 1 {
                count_texts(&mut analysis, &mut counts);
            }
            let expected = Analysis::new(Arc::clone(&analysis.conversation), &counts);
            prop_assert!(format_results(&analysis) == format_results(&expected));
        }
    }
}
