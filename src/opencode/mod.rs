//! All knowledge of opencode: its paths, configuration, database, prompt format and compaction rule.

pub mod built_ins;
mod catalogue;
mod compaction;
pub mod compaction_resolver;
mod config;
mod config_document;
pub mod conversation_builder;
pub mod database;
pub mod environment;
pub mod fixes;
mod inputs;
pub mod install;
mod instructions;
mod locations;
pub mod login;
pub mod probe;
pub mod program;
mod project;
pub mod prompt;
pub mod reference;
mod request_prefix;
mod skill_permissions;
mod skills;
pub mod split;
mod variables;

pub use catalogue::{Catalogue, ModelMetadata};
pub use compaction::{ComparedSize, Limits, ReserveRule};
pub use config::Config;
pub use inputs::InputManifest;
pub use instructions::{InstructionFile, find_expected_instruction_files, find_instruction_files};
pub use locations::{Locations, Overrides};
pub use project::Project;
pub use skills::{Skill, find_skills};
