//! A terminal inspector for opencode's model context.
//!
//! Data flows one way, and no module imports from further down this list:
//!
//! | module | job |
//! |---|---|
//! | [`model`] | Sessions, requests, parts and items: types only. |
//! | [`platform`] | Files, directory walks and processes. |
//! | [`settings`] | Our own configuration file. |
//! | [`opencode`] | All knowledge of opencode: paths, config, database, prompt markers, compaction rule, install and probe. |
//! | [`storage`] | Our own files: captures, exports and the token-count cache. |
//! | [`tokenizer`] | o200k, and each model family's priors. |
//! | [`analysis`] | Pure and incremental: calibration, diff and cache breaks. |
//! | [`advice`] | Pure rules that produce findings. |
//! | [`session`] | Loads sessions and watches the live one. |
//! | [`probe`] | Runs a probe, and records its inputs in the store. |
//! | [`doctor`] | Checks each link from opencode to this program. |
//! | [`view`] | Rows and JSON types, with no terminal library. |
//! | [`render`] | Rows to ANSI text and to ratatui. |
//! | [`tui`] | The interactive inspector. |
//! | [`cli`] | Arguments and commands. |

pub mod advice;
pub mod analysis;
pub mod cli;
pub mod doctor;
pub mod model;
pub mod opencode;
pub mod platform;
pub mod probe;
pub mod render;
pub mod session;
pub mod settings;
pub mod storage;
pub mod tokenizer;
pub mod tui;
pub mod view;
