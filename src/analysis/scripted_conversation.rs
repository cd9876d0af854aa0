//! Builds conversations for tests, one request at a time.

use std::sync::Arc;

use super::{Analysis, Entry, Window};
use crate::model::*;
use crate::tokenizer::{self, TokenCounts};

#[derive(Default)]
pub struct ScriptedConversation {
    pub conversation: Conversation,
    pub settings: RequestSettings,
    /// The parts of the next request.
    pub parts: Vec<PartId>,
    pub time: Millis,
    sent_parts: Vec<PartId>,
}

/// A text of exactly `tokens` o200k tokens.
pub fn repeat_word(word: &str, tokens: usize) -> String {
    let text = format!(" {word}").repeat(tokens);
    assert_eq!(tokenizer::count_tokens(&text), tokens as Tokens, "{word} is not one token");
    text
}

pub fn create_usage(input: u32, output: u32) -> Option<Usage> {
    Some(Usage { input, output, ..Usage::default() })
}

impl ScriptedConversation {
    /// A system prompt of 2,000 tokens, a tool of 3,000 and a question of 10: 5,010 in all.
    pub fn from_default_prompt() -> ScriptedConversation {
        let mut script = ScriptedConversation::default();
        script.settings.model.id = "claude-sonnet-4-5".into();
        script.settings.model.limit.context = 200_000;
        script.settings.model.price =
            Some(Rates { input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 }.into());
        script.push_part(Part { name: Some("read".into()), ..Part::new(PartKind::Tool, repeat_word("tool", 2_999)) });
        script.add_text(PartKind::System, "rule", 2_000);
        script.add_text(PartKind::User, "why", 10);
        script
    }

    /// Adds a part to the conversation without sending it.
    pub fn register_part(&mut self, mut part: Part) -> PartId {
        let id = self.conversation.parts.len();
        part.message = part.message.or_else(|| (!part.kind.is_preamble()).then(|| format!("message {id}")));
        self.conversation.parts.push(Arc::new(part));
        id
    }

    pub fn push_part(&mut self, part: Part) -> PartId {
        let id = self.register_part(part);
        self.parts.push(id);
        id
    }

    pub fn add_text(&mut self, kind: PartKind, word: &str, tokens: usize) -> PartId {
        self.push_part(Part::new(kind, repeat_word(word, tokens)))
    }

    /// Sends the parts, and gets an answer of 10 tokens.
    pub fn send_request(&mut self, usage: Option<Usage>) {
        self.send_with_reply(vec![Part::new(PartKind::Agent, repeat_word("yes", 10))], usage);
    }

    pub fn send_with_reply(&mut self, reply: Vec<Part>, usage: Option<Usage>) {
        let splices = Splice::diff_lists(&self.sent_parts, &self.parts);
        self.sent_parts = self.parts.clone();
        let parts = reply.into_iter().map(|part| self.push_part(part)).collect();
        self.push_request(RequestKind::Primary, splices, Reply { parts, usage, cost: Some(0.25), ..Reply::default() });
    }

    /// Replaces the messages with a summary of 500 tokens.
    pub fn add_compaction(&mut self, usage: Option<Usage>) {
        let last_reply = self.conversation.requests.last().and_then(|request| request.reply.as_ref()?.parts.last());
        let incoming = self.parts.iter().rev().take_while(|&part| Some(part) != last_reply).copied().collect();
        self.parts.retain(|&part| self.conversation.parts[part].kind.is_preamble());
        let parts = vec![self.add_text(PartKind::Summary, "short", 500)];
        let reply = Reply { parts, usage, trigger: Some(CompactionTrigger::Auto), ..Reply::default() };
        self.push_request(RequestKind::Compaction, Vec::new(), reply);
        self.conversation.requests.last_mut().unwrap().incoming = incoming;
    }

    fn push_request(&mut self, kind: RequestKind, splices: Vec<Splice>, reply: Reply) {
        self.time += 1_000;
        let (time, settings) = (self.time, Arc::new(self.settings.clone()));
        self.conversation.requests.push(Request {
            kind,
            time,
            settings,
            splices,
            reply: Some(reply),
            ..Request::default()
        });
    }

    pub fn build_analysis(&self) -> Analysis {
        let conversation = Arc::new(self.conversation.clone());
        let mut analysis = Analysis::new(Arc::clone(&conversation), &TokenCounts::default());
        let counts = tokenizer::count_texts(&analysis.uncounted_texts).into_iter().collect();
        analysis.update_conversation(conversation, &counts);
        analysis
    }

    pub fn build_window(&self) -> Window {
        self.build_analysis().build_window(None).unwrap()
    }
}

/// The entry whose text starts with `word`.
pub fn find_entry<'a>(entries: &'a [Entry], word: &str) -> &'a Entry {
    entries.iter().find(|entry| entry.item.text.trim_start().starts_with(word)).unwrap_or_else(|| panic!("no {word}"))
}
