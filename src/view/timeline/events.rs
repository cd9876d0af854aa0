//! The events at a request, and their descriptions.

use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, CacheBreak, Step, UsageStatus};
use crate::model::{Removal, RequestKind, Session, Tokens};
use crate::settings::ThemeKey;
use crate::view::{RenderOptions, Span, ViewContext, cache, format};

/// In descending priority.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Compaction,
    CacheBreak(&'a CacheBreak),
    ModelSwitch,
    Pruning,
    Failure,
    Removal(&'a Removal),
    /// Reported tokens that match no item.
    Excess(Tokens),
    Subagent(&'a Session),
}

pub struct Events {
    /// Indexes of the subagents that each request started.
    subagents: FxHashMap<usize, Vec<usize>>,
}

impl Events {
    pub fn new(analysis: &Analysis) -> Events {
        let conversation = &analysis.conversation;
        let mut subagents: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for (index, subagent) in conversation.subagents.iter().enumerate() {
            if subagent.parent.as_ref() == Some(&conversation.session.id) && !subagent.background {
                let number = analysis.steps.partition_point(|step| step.time <= subagent.created);
                subagents.entry(number).or_default().push(index);
            }
        }
        Events { subagents }
    }

    pub fn list_at<'a>(&'a self, analysis: &'a Analysis, step: &'a Step) -> impl Iterator<Item = Event<'a>> {
        let step_events = [
            (step.kind == RequestKind::Compaction).then_some(Event::Compaction),
            step.cache_break.as_ref().map(Event::CacheBreak),
            step.switched_model.then_some(Event::ModelSwitch),
            (step.pruned_tokens > 0).then_some(Event::Pruning),
            step.failed.then_some(Event::Failure),
            step.get_new_removal().map(Event::Removal),
            if let UsageStatus::Excess(tokens) = step.usage_status { Some(Event::Excess(tokens)) } else { None },
        ];
        let subagent_indexes = self.subagents.get(&step.number).into_iter().flatten();
        step_events
            .into_iter()
            .flatten()
            .chain(subagent_indexes.map(|&index| Event::Subagent(&analysis.conversation.subagents[index])))
    }
}

impl Event<'_> {
    pub fn build_marker(self, options: &RenderOptions) -> Span<'static> {
        let (glyph, theme_key) = match self {
            Event::Compaction => (options.glyphs.compaction, ThemeKey::Warning),
            Event::CacheBreak(_) => (options.glyphs.cache_break, ThemeKey::Error),
            Event::ModelSwitch => (options.glyphs.model_switch, ThemeKey::Secondary),
            Event::Pruning | Event::Removal(_) => (options.glyphs.pruning, ThemeKey::Warning),
            Event::Failure => (options.glyphs.failure, ThemeKey::Error),
            Event::Excess(_) => ("?", ThemeKey::Warning),
            Event::Subagent(_) => (options.glyphs.subagent, ThemeKey::Accent),
        };
        Span::new(glyph, options.get_theme_style(theme_key))
    }

    /// A lower rank has higher priority.
    pub fn get_rank(self) -> u8 {
        match self {
            Event::Compaction => 0,
            Event::CacheBreak(_) => 1,
            Event::Subagent(_) => 3,
            _ => 2,
        }
    }

    pub fn format_description(self, context: ViewContext, step: &Step) -> String {
        let options = context.options;
        match self {
            Event::Compaction if step.failed => "A compaction was tried".to_owned(),
            Event::Compaction => {
                let before = format::format_tokens(step.get_used_tokens().saturating_add_signed(-step.sum_growth()));
                let (after, is_estimated) = context.analysis.get_size_after_compaction(step);
                format!("Compacted from {before} to {}", options.format_size(after, is_estimated))
            }
            Event::CacheBreak(cache_break) => cache::describe_break(context, step, cache_break),
            Event::ModelSwitch => format!("Switched to {}", step.settings.model.id),
            Event::Pruning => {
                format!("opencode pruned {} of old tool output", options.format_estimate(step.pruned_tokens))
            }
            Event::Failure => "The request failed or was aborted".to_owned(),
            Event::Removal(Removal { latest_tokens, cause, .. }) => {
                format!("{} of earlier text was removed. Cause: {cause}", options.format_estimate(*latest_tokens))
            }
            Event::Excess(tokens) => {
                format!("{} of the reported input matches no recorded text", options.format_estimate(tokens))
            }
            Event::Subagent(session) => {
                let fields = [
                    session.title.clone(),
                    session.used.map(format::format_tokens),
                    session.cost.map(format::format_cost),
                ];
                format!("Subagent: {}", fields.into_iter().flatten().collect::<Vec<_>>().join(options.glyphs.separator))
            }
        }
    }
}
