//! The environment variables that change what opencode loads.

use std::collections::BTreeMap;

use crate::model::MajorVersion;

/// In order of precedence. 1.x reads only the last.
const DISABLE_PROJECT_CONFIG: [&str; 2] = ["OPENCODE_CONFIG_PROJECT_DISABLE", "OPENCODE_DISABLE_PROJECT_CONFIG"];

/// All variables, since a config can reference any with `{env:NAME}`. They may hold API keys, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Variables {
        Variables(variables.into_iter().collect())
    }
}

impl Variables {
    pub fn get_value(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Overrides these variables with those that the plugin `recorded`. It records a flag only if it is set.
    pub fn merge_recorded(&mut self, recorded: &BTreeMap<String, String>) {
        self.0.retain(|name, _| !DISABLE_PROJECT_CONFIG.contains(&name.as_str()));
        self.0.extend(recorded.clone());
    }

    pub fn is_flag_set(&self, name: &str) -> bool {
        self.get_value(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// 1.x parses some of its flags with a library that accepts other values than [`Self::is_flag_set`] does.
    fn is_v1_runtime_flag_set(&self, name: &str) -> bool {
        self.get_value(name).is_some_and(|value| ["true", "yes", "on", "1", "y"].contains(&value))
    }

    pub fn loads_project_config(&self, major_version: MajorVersion) -> bool {
        let names = &DISABLE_PROJECT_CONFIG[usize::from(major_version == MajorVersion::V1)..];
        !names.iter().find(|name| self.get_value(name).is_some()).is_some_and(|name| self.is_flag_set(name))
    }

    /// Whether 1.x falls back on `CLAUDE.md`.
    pub fn loads_claude_instructions(&self) -> bool {
        !["OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"]
            .iter()
            .any(|name| self.is_v1_runtime_flag_set(name))
    }

    /// The skill directories of other agents that opencode reads.
    pub fn list_shared_skill_directories(&self, major_version: MajorVersion) -> &'static [&'static str] {
        let is_set = |name| match major_version {
            MajorVersion::V1 => self.is_v1_runtime_flag_set(name),
            MajorVersion::V2 => self.is_flag_set(name),
        };
        if major_version == MajorVersion::V1 && is_set("OPENCODE_DISABLE_EXTERNAL_SKILLS") {
            &[]
        } else if is_set("OPENCODE_DISABLE_CLAUDE_CODE") || is_set("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS") {
            &[".agents/skills"]
        } else {
            &[".claude/skills", ".agents/skills"]
        }
    }

    /// The value that replaces the 1.x cap on output tokens.
    pub fn get_output_cap(&self) -> Option<u32> {
        let number: f64 = self.get_value("OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX")?.trim().parse().ok()?;
        (number > 0.0 && number.fract() == 0.0).then_some(number as u32)
    }
}
