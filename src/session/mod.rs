//! Reads captures, opencode's database and exports into a [`Conversation`](crate::model::Conversation).
//!
//! [`SessionLoader`] has no state, so any thread can load any session. [`SessionRepository`] adds a watcher for the
//! one session that a view follows.

mod cache;
mod charges;
mod cost;
mod coverage;
mod deleted_sessions;
mod in_memory;
mod inspector;
mod learned_rates;
mod list_prices;
mod listing;
mod load;
mod loader;
mod query;
mod repository;
mod scan;
mod selection;
mod store_dependencies;
mod subagents;
mod watcher;

pub use cache::LoadCache;
pub use cost::{CostScanner, CostScope, ScanProgress};
pub use deleted_sessions::prune_deleted_sessions;
pub use inspector::Inspector;
pub use loader::SessionLoader;
pub use query::{Scope, SessionList, SessionQuery};
pub use repository::SessionRepository;

pub use crate::model::NotFound;
