//! Hides cloud credentials from a probe's opencode. assets/plugin/probe/environment.js restores them for MCP servers.

use std::env;
use std::path::Path;

use serde::Serialize;

/// Each locates credentials or a token endpoint. Unset, it would default to the home directory or a metadata server,
/// so it is always set, to a path that does not exist.
const DEFAULTED_VARIABLES: [&str; 6] = [
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "GITLAB_INSTANCE_URL",
    "GOOGLE_APPLICATION_CREDENTIALS",
];
/// Each enables a token exchange, so it is replaced only if it is set.
const OPTIONAL_VARIABLES: [&str; 4] = [
    "AICORE_SERVICE_KEY",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

#[derive(Serialize)]
pub struct MaskedVariable {
    pub name: &'static str,
    /// Unique, so that it can also be replaced where `{env:NAME}` has copied it.
    pub placeholder: String,
    original: Option<String>,
}

pub fn mask_variables(temporary_directory: &Path) -> Vec<MaskedVariable> {
    let optional = OPTIONAL_VARIABLES.into_iter().filter(|name| env::var_os(name).is_some());
    let mask_variable = |name| MaskedVariable {
        name,
        placeholder: format!("{}/{name}.masked", temporary_directory.display()),
        original: env::var(name).ok(),
    };
    DEFAULTED_VARIABLES.into_iter().chain(optional).map(mask_variable).collect()
}
