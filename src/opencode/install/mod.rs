//! The plugin's installation: its files, its config entry and its load order.

mod backup;
pub mod bundle;
pub mod config_entry;
pub mod installer;
pub mod load_order;
mod manifest;
pub mod plugin_list;

pub use installer::{
    Change, InstallOptions, InstallReport, PluginState, get_plugin_state, install_plugin, uninstall_plugin,
};
