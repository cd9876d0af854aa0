//! context-view's own files: captures, exports, the token-count cache and the cost index.

pub mod capture;
pub mod cost_index;
mod count_cache;
pub mod demo;
pub mod export;
pub mod health;
pub mod store;
pub mod store_cleanup;

pub use count_cache::CountCache;
