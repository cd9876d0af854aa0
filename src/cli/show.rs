//! `context-view show`

use anyhow::Result;
use serde_json::json;

use super::view::ViewCommand;
use super::{Options, Outcome, print_warning};
use crate::model::ItemId;
use crate::view::{items, json};

#[derive(clap::Args)]
pub struct Args {
    /// An item id, as printed by `search`, `injections` and `diff`
    id: ItemId,
}

pub fn run_show(&Args { id }: &Args, options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    let loaded = view.load_session()?;
    let Some(entry) = loaded.analysis.find_entry(id, &loaded.window).or_else(|| loaded.analysis.find_undone_item(id))
    else {
        print_warning(&format!("this session has no item {id}: `context-view search TEXT` gives ids"));
        return Ok(Outcome::Failure);
    };
    if options.json {
        let text = entry.item.metadata.is_none().then_some(&*entry.item.text);
        let body = json!({ "item": json::Item::from(&entry), "content": text });
        view.output.print_json(&json::serialize_view(view.to_view_context(&loaded), body))?;
    } else {
        view.output.print_content(&items::get_content(&entry.item), |_| Default::default())?;
    }
    Ok(Outcome::Success)
}
