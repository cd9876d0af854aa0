//! Snapshots of every screen at four widths, and property tests over sizes and key sequences.

use context_view::model::{Conversation, Part, PartKind};
use context_view::session::{SessionQuery, SessionRepository};
use context_view::storage::demo;
use context_view::view::{Glyphs, RenderOptions};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::fuzz::check_all_views;
use crate::pane::Pane;

const KEYS: [&str; 37] = [
    "1", "2", "3", "4", "j", "j", "k", "g", "G", "PgDn", "PgUp", "Enter", "Enter", "Enter", "Esc", "h", "Space", "z",
    "o", "i", "c", "d", "n", "N", "[", "]", "/", "e", "s", "?", "5", "5", "b", "B", "p", "a", "m",
];

#[test]
fn screens_match_their_snapshots() {
    for (width, height) in [(40, 44), (60, 24), (80, 24), (120, 36)] {
        let (mut pane, mut screens) = (Pane::from_demo(width, height), String::new());
        let mut record_screen =
            |name: &str, pane: &mut Pane| screens += &format!("==== {name}\n{}", pane.get_screen_text());
        record_screen("usage", &mut pane);
        record_screen("blocks", pane.select_row("Tool output").press_keys("Enter"));
        record_screen("preview", pane.press_keys("Enter"));
        record_screen("buffer", pane.press_keys("1 G Enter"));
        record_screen("injections", pane.press_keys("2"));
        record_screen("timeline", pane.press_keys("3 n"));
        record_screen("diff", pane.press_keys("d"));
        record_screen("compaction", pane.press_keys("Esc n n d"));
        record_screen("advice", pane.press_keys("4"));
        record_screen("search", pane.search_text("redirect"));
        record_screen("sessions", pane.press_keys("s"));
        record_screen("cost", pane.press_keys("5"));
        record_screen("cost of one source", pane.select_row("Tool output: read").press_keys("Enter"));
        record_screen("help", pane.press_keys("1 ?"));
        insta::assert_snapshot!(format!("{width}_columns"), screens);
    }
}

/// The demo's first four requests, with terminal control sequences in the title, model id, names and texts.
pub fn create_hostile_conversation() -> Conversation {
    const CONTROL_TEXT: &str = "\x1b[31m\x1b]0;x\x07\u{9b}2J\u{202e}\0\r日本e\u{301}👩‍💻#(id)";
    let mut conversation = demo::load_conversations().remove(0);
    conversation.requests.truncate(4);
    conversation.session.title = Some(CONTROL_TEXT.repeat(3));
    for request in &mut conversation.requests {
        std::sync::Arc::make_mut(&mut request.settings).model.id = CONTROL_TEXT.into();
    }
    for part in &mut conversation.parts {
        let text = match part.kind {
            PartKind::Call => serde_json::json!({ "path": CONTROL_TEXT }).to_string(),
            PartKind::System => format!("Instructions from: /{CONTROL_TEXT}\n{CONTROL_TEXT}"),
            _ => format!("{CONTROL_TEXT}\n\t{}", CONTROL_TEXT.repeat(20)),
        };
        let name =
            part.name.as_ref().map(|name| if name == "read" { name.clone() } else { format!("{name}{CONTROL_TEXT}") });
        let author = part.author.as_ref().map(|_| CONTROL_TEXT.to_owned());
        *part =
            Part { name, author, text: text.into(), edits: Vec::new(), regions: Vec::new(), ..(**part).clone() }.into();
    }
    conversation
}

pub fn is_sanitized(text: &str) -> bool {
    !text.contains(|character: char| character.is_control() && character != '\n' || character == '\u{202e}')
}

/// ratatui drops control characters itself, so `is_sanitized` alone cannot detect missing escaping in a frame.
#[test]
fn control_characters_are_shown_in_caret_notation() {
    let repository = SessionRepository::from_conversations(vec![create_hostile_conversation()]);
    let mut pane = Pane::new(repository, SessionQuery::default(), RenderOptions::default(), (120, 36));
    pane.assert_shows("^[[31m").select_row("User").press_keys("Enter").assert_shows("^[]0;x^G");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_row_exceeds_the_width(width in prop_oneof![0..12usize, 0..130usize], is_hostile: bool) {
        check_all_views(if is_hostile { create_hostile_conversation() } else { demo::load_conversations().remove(0) }, width)?;
    }

    #[test]
    fn any_size_and_key_sequence_renders_a_sanitized_frame(
        steps in prop::collection::vec((prop_oneof![0..12u16, 0..140u16], prop_oneof![0..6u16, 0..50u16], select(&KEYS[..])), 1..40),
        is_ascii: bool,
        is_hostile: bool,
    ) {
        let options = RenderOptions { glyphs: if is_ascii { &Glyphs::ASCII } else { &Glyphs::UNICODE }, ..RenderOptions::default() };
        let conversations = if is_hostile { vec![create_hostile_conversation()] } else { demo::load_conversations() };
        let mut pane = Pane::new(SessionRepository::from_conversations(conversations), SessionQuery::default(), options, (80, 24));
        for (width, height, key) in steps {
            // Drawing outside the frame panics.
            pane.resize_terminal(width, height);
            pane.press_keys(key);
            prop_assert!(is_sanitized(&pane.get_screen_text()));
            if key == "z" {
                pane.click_cell(width / 3, height / 2).draw_frame();
            }
        }
    }
}
