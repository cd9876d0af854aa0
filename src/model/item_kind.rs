//! The kinds of item.

use serde::{Deserialize, Serialize};

use super::Media;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A message or a section of the prompt.
    Text,
    /// A tool's description and schema.
    Definition,
    /// A tool's signature in the Code Mode catalogue.
    Signature,
    /// One entry of the skill list. `location` is its file on 1.x and its id on 2.x.
    SkillListing {
        location: Option<String>,
    },
    LoadedSkill,
    Call,
    Output,
    /// The placeholder that opencode sends for a tool's output once it has pruned it.
    Pruned,
    /// Reasoning that the provider counted and did not show.
    Hidden,
    Media(Media),
    /// A section of the prompt that the session source does not record.
    Unseen,
    /// A part whose type the plugin does not recognise.
    Unknown,
    /// Reported tokens that no other item accounts for.
    Remainder,
}
