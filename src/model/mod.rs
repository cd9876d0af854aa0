//! The data model: a session's requests, their parts, and the items that parts are split into.

mod category;
mod charge;
mod conversation;
mod diagnostics;
mod item;
mod item_kind;
mod money;
mod part;
mod price;
mod redaction;
mod request;
mod request_options;
mod request_settings;
mod session;
mod text;
mod text_features;
mod token_rates;

pub use category::{Category, Source, SourceKind};
pub use charge::{Charge, ChargeKind};
pub use conversation::{Conversation, Origin, UncapturedTotals};
pub use diagnostics::{DegradedReason, NotFound, Removal, RemovalCause, SchemaIdentity, Warning};
pub use item::{Item, ItemId, ItemRole, Tool, hash_value};
pub use item_kind::ItemKind;
pub use money::Money;
pub use part::{Edit, ItemMetadata, ItemSpan, Media, Part, PartId, PartKind, Region, ToolUse};
pub use price::{Price, PriceTier, Rates};
pub use redaction::{redact_message, redact_name};
pub use request::{CompactionTrigger, Reply, Request, RequestKind, Splice, Usage};
pub use request_options::RequestOptions;
pub use request_settings::{CompactionBuffer, CompactionSettings, Host, Limit, MajorVersion, Model, RequestSettings};
pub use session::Session;
pub use text::Text;
pub use text_features::TextFeatures;
pub use token_rates::TokenRates;

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// A number of tokens.
pub type Tokens = u64;
