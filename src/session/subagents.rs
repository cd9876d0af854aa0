//! Finds a session's subagents.

use std::convert::Infallible;

use rustc_hash::FxHashSet;

use crate::model::Session;

/// The descendants of session `id`, oldest first. Terminates on a parent cycle, which corrupt data can contain.
pub fn collect_descendants<E>(
    id: &str,
    mut list_children: impl FnMut(&str) -> Result<Vec<Session>, E>,
) -> Result<Vec<Session>, E> {
    let (mut descendants, mut pending_ids) = (Vec::new(), vec![id.to_owned()]);
    let mut visited_ids = FxHashSet::from_iter([id.to_owned()]);
    while let Some(parent) = pending_ids.pop() {
        for child in list_children(&parent)?.into_iter().filter(|child| visited_ids.insert(child.id.clone())) {
            pending_ids.push(child.id.clone());
            descendants.push(child);
        }
    }
    descendants.sort_by(|left, right| (left.created, &left.id).cmp(&(right.created, &right.id)));
    Ok(descendants)
}

pub fn select_descendants<'a>(sessions: impl Iterator<Item = &'a Session> + Clone, id: &str) -> Vec<Session> {
    let Ok(descendants) = collect_descendants::<Infallible>(id, |parent| {
        Ok(sessions.clone().filter(|session| session.parent.as_deref() == Some(parent)).cloned().collect())
    });
    descendants
}
