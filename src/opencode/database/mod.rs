//! opencode's own database, opened read-only. Its credential tables are never queried.

mod billing;
mod checkpoint;
mod connection;
mod media;
mod membership;
mod message;
mod pdf;
mod projects;
pub mod replay;
mod rows;
mod schema;
mod sessions;
#[cfg(test)]
mod tests;
mod transcript;
mod v1;
mod v2;

pub use billing::Bill;
pub use connection::{Database, DatabaseFile, check_database, read_cached_catalogue};
pub use message::{Message, ModelName, StoredStep, is_reply};
pub use sessions::SessionRow;
pub use transcript::{CaptureDiff, Transcript};
