//! The map's legend: tokens per category. The rows sum to the window size.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::map::Fill;
use super::{Line, MUTED, RenderOptions, Row, Span, Target, format};
use crate::analysis::Window;
use crate::model::{Category, Item, ItemKind, Tokens};

const MAX_SUBCATEGORY_COUNT: usize = 4;
const MAX_WIDTH: usize = 56;
const MIN_GROWTH_WIDTH: usize = 38;
const MIN_PERCENT_WIDTH: usize = 30;

/// The item's subcategory, if its category is subdivided.
pub fn get_subcategory(item: &Item) -> Option<&str> {
    match item.category {
        Category::McpTools => item.source.name.as_deref(),
        Category::ToolOutput => Some(&item.name),
        Category::Thinking => Some(if item.kind == ItemKind::Hidden { "hidden" } else { "visible" }),
        _ => None,
    }
}

/// Lists as many subcategories as fit in `height` rows.
pub fn build_rows(window: &Window, options: &RenderOptions, width: usize, height: usize) -> Vec<Row> {
    let width = width.min(MAX_WIDTH);
    let has_growth = width >= MIN_GROWTH_WIDTH && window.step.growth.iter().any(|&growth| growth != 0);
    let legend = Legend { window, options, width, has_growth };
    let subcategories = sum_subcategories(window);
    let fitting_rows = (2..=MAX_SUBCATEGORY_COUNT)
        .rev()
        .map(|max_count| legend.build_rows(&subcategories, max_count))
        .find(|rows| rows.len() <= height);
    fitting_rows.unwrap_or_else(|| legend.build_rows(&Subcategories::new(), 0))
}

/// Each category's subcategories, by descending token count.
type Subcategories<'a> = BTreeMap<Category, Vec<(&'a str, Tokens)>>;

fn sum_subcategories(window: &Window) -> Subcategories<'_> {
    let mut sums: BTreeMap<(Category, &str), Tokens> = BTreeMap::new();
    for entry in window.entries.iter().filter(|entry| entry.tokens > 0) {
        if let Some(name) = get_subcategory(&entry.item) {
            *sums.entry((entry.item.category, name)).or_default() += entry.tokens;
        }
    }
    let mut subcategories = Subcategories::new();
    for ((category, name), tokens) in sums {
        subcategories.entry(category).or_default().push((name, tokens));
    }
    subcategories.values_mut().for_each(|subcategories| subcategories.sort_by_key(|&(_, tokens)| Reverse(tokens)));
    subcategories.retain(|&category, subcategories| {
        category != Category::Thinking || subcategories.iter().any(|&(name, _)| name == "hidden")
    });
    subcategories
}

struct Legend<'a> {
    window: &'a Window,
    options: &'a RenderOptions,
    width: usize,
    has_growth: bool,
}

impl Legend<'_> {
    fn build_rows(&self, subcategories: &Subcategories, max_count: usize) -> Vec<Row> {
        let Legend { window, options, .. } = self;
        let build_label = |fill: Fill, title: &str| vec![fill.build_marker(options), Span::from(format!(" {title}"))];
        let mut rows = Vec::new();
        for ((category, tokens), growth) in window.step.categories.iter().zip(window.step.growth) {
            if tokens > 0 {
                let label = build_label(Fill::Used(category), category.get_title());
                rows.push(self.build_row(label, tokens, true, growth, Some(Target::Category(category))));
                rows.extend(self.build_subcategory_rows(
                    category,
                    subcategories.get(&category).map_or(&[], Vec::as_slice),
                    max_count,
                ));
            }
        }
        if let Some((free, buffer)) = window.limits.split_remaining(window.step.get_used_tokens()) {
            rows.push(self.build_row(build_label(Fill::Free, "Free"), free, window.step.is_estimated(), 0, None));
            let is_wide = self.width >= MIN_GROWTH_WIDTH + 7 * usize::from(self.has_growth);
            let label = build_label(Fill::Buffer, if is_wide { "Auto-compact buffer" } else { "Buffer" });
            let row = self.build_row(label, buffer, false, 0, Some(Target::Buffer));
            rows.extend(window.limits.compacts_at.map(|_| row));
        }
        rows
    }

    fn build_subcategory_rows(
        &self,
        category: Category,
        subcategories: &[(&str, Tokens)],
        max_count: usize,
    ) -> Vec<Row> {
        let (listed, omitted) = subcategories.split_at(if subcategories.len() > max_count {
            max_count.saturating_sub(1)
        } else {
            subcategories.len()
        });
        let build_row = |name: &str, tokens, target| {
            let bullet =
                Span::new(format!("  {} ", self.options.glyphs.bullet), self.options.get_category_style(category));
            let row = self.build_row(vec![bullet, Span::from(name)], tokens, true, 0, target);
            Row { line: Line { style: MUTED, ..row.line }, ..row }
        };
        let remainder = omitted.iter().map(|(_, tokens)| tokens).sum();
        let remainder = (remainder > 0).then(|| build_row(&format!("{} others", omitted.len()), remainder, None));
        let listed = listed
            .iter()
            .map(|&(name, tokens)| build_row(name, tokens, Some(Target::Subcategory(category, name.into()))));
        listed.chain(remainder).collect()
    }

    fn build_row(
        &self,
        label: Vec<Span>,
        tokens: Tokens,
        is_estimated: bool,
        growth: i64,
        target: Option<Target>,
    ) -> Row {
        let mut values = vec![Span::from(self.options.format_size(tokens, is_estimated))];
        if let Some(size) = self.window.limits.window.filter(|_| self.width >= MIN_PERCENT_WIDTH) {
            values.push(Span::new(format!(" {:>5}", format::format_percent(tokens, size)), MUTED));
        }
        if self.has_growth {
            values.push(
                format!(" {:>6}", if growth == 0 { String::new() } else { format::format_growth(growth) }).into(),
            );
        }
        Row { line: self.options.build_leader_line(label, values, self.width), target }
    }
}
