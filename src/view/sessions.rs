//! The list of sessions, with subagents under their parents.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Line, MUTED, PLAIN, RenderOptions, Span, format, text};
use crate::model::Session;
use crate::settings::ThemeKey;

const MIN_COST_WIDTH: usize = 44;
const MIN_MODEL_WIDTH: usize = 72;
const MIN_DIRECTORY_WIDTH: usize = 56;
const MAX_WIDTH: usize = 130;

/// A session's position in the tree.
#[derive(Clone, Copy)]
pub struct TreeNode {
    /// The index in the `sessions` slice.
    pub index: usize,
    depth: usize,
    is_last: bool,
}

/// Orders `sessions` depth-first, subagents after their parent. Keeps the matches of `filter` and their ancestors.
pub fn build_tree(sessions: &[Session], filter: &str) -> Vec<TreeNode> {
    let index_by_id: FxHashMap<&str, usize> = sessions.iter().map(|session| session.id.as_str()).zip(0..).collect();
    let get_parent = |index: usize| index_by_id.get(sessions[index].parent.as_deref()?).copied();
    let terms: Vec<String> = filter.split_whitespace().map(str::to_lowercase).collect();
    let mut visible = FxHashSet::default();
    for index in (0..sessions.len()).filter(|&index| matches_terms(&sessions[index], &terms)) {
        std::iter::successors(Some(index), |&index| get_parent(index)).find(|&index| !visible.insert(index));
    }
    let mut children: FxHashMap<Option<usize>, Vec<usize>> = FxHashMap::default();
    (0..sessions.len())
        .filter(|index| visible.contains(index))
        .for_each(|index| children.entry(get_parent(index)).or_default().push(index));
    let list_children = |parent: Option<usize>, depth| {
        let reversed = children.get(&parent).into_iter().flatten().rev().enumerate();
        reversed.map(move |(position, &index)| TreeNode { index, depth, is_last: position == 0 })
    };
    let (mut tree, mut stack) = (Vec::new(), Vec::from_iter(list_children(None, 0)));
    while let Some(node) = stack.pop() {
        stack.extend(list_children(Some(node.index), node.depth + 1));
        tree.push(node);
    }
    tree
}

fn matches_terms(session: &Session, terms: &[String]) -> bool {
    let fields = [session.title.as_deref(), session.model.as_deref(), Some(&session.id), session.directory.to_str()];
    terms.iter().all(|term| fields.iter().flatten().any(|field| field.to_lowercase().contains(term)))
}

/// Optional columns and highlighting.
#[derive(Clone, Copy, Default)]
pub struct Columns<'a> {
    pub directory: bool,
    /// The session to highlight.
    pub current: Option<&'a str>,
}

pub fn build_line(session: &Session, node: TreeNode, columns: Columns, options: &RenderOptions, width: usize) -> Line {
    let width = width.min(MAX_WIDTH);
    let prefix = match (node.depth, node.is_last) {
        (0, _) => String::new(),
        (depth, true) => "   ".repeat(depth.min(4) - 1) + options.glyphs.last_branch,
        (depth, false) => "   ".repeat(depth.min(4) - 1) + options.glyphs.branch,
    };
    let style = match session.background {
        _ if columns.current == Some(&session.id) => options.get_theme_style(ThemeKey::Accent),
        true => MUTED,
        false => PLAIN,
    };
    let title = Span::new(session.title.as_deref().unwrap_or(&session.id), style);
    let label =
        vec![Span::new(prefix, MUTED), Span::new(if session.background { "(plugin) " } else { "" }, MUTED), title];
    let pad_text =
        |text: String, columns: usize| format!(" {text}{}", " ".repeat(columns - text::measure_width(&text)));
    let mut values = Vec::new();
    if columns.directory && width >= MIN_DIRECTORY_WIDTH {
        let path = options.shorten_path(&session.directory.to_string_lossy(), "".as_ref());
        values.push(Span::new(pad_text(text::fit_end(&path, 16, options.glyphs.ellipsis), 16), MUTED));
    }
    if width >= MIN_MODEL_WIDTH + 17 * usize::from(columns.directory) {
        values.push(Span::new(pad_text(options.fit_text(session.model.as_deref().unwrap_or(""), 18), 18), MUTED));
    }
    let percent = session.used.zip(session.window).map(|(used, window)| format::format_whole_percent(used, window));
    let used = session.used.map(format::format_tokens).unwrap_or_default();
    values.push(Span::new(format!("{:>4}", options.format_age(session.updated)), MUTED));
    values.push(Span::from(format!(" {used:>5} {:>4}", percent.unwrap_or_default())));
    if width >= MIN_COST_WIDTH {
        values.push(Span::new(format!(" {:>7}", session.cost.map(format::format_cost).unwrap_or_default()), MUTED));
    }
    options.justify_line(label, " ", values, width)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_tree(sessions: &[(&str, Option<&str>)], filter: &str) -> String {
        let build_session = |&(id, parent): &(&str, Option<&str>)| Session {
            id: id.into(),
            parent: parent.map(Into::into),
            ..Session::default()
        };
        let sessions: Vec<Session> = sessions.iter().map(build_session).collect();
        build_tree(&sessions, filter).iter().map(|node| format!("{}{}", sessions[node.index].id, node.depth)).collect()
    }

    #[test]
    fn subagents_follow_their_parent_and_a_filter_keeps_it() {
        let sessions = [("c", Some("b")), ("a", None), ("d", Some("c")), ("b", None), ("e", Some("gone"))];
        assert_eq!(format_tree(&sessions, ""), "a0b0c1d2e0");
        assert_eq!(format_tree(&sessions, "D"), "b0c1d2");
    }
}
