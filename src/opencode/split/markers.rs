//! The starts of lines by which opencode's own text can be told apart.

pub const MODEL_V1: &str = "You are powered by the model named ";
pub const MODEL_V2: &str = "# Your Model";
pub const ENVIRONMENT: &str = "Here is some useful information about the environment";
pub const ENVIRONMENT_OPEN: &str = "<env>";
pub const ENVIRONMENT_CLOSE: &str = "</env>";
pub const DATE: &str = "Today's date";
pub const WORKTREE_NOTE: &str = "When you create a worktree";

pub const REFERENCES: &str = "Project references provide";
pub const REFERENCES_CLOSE: &str = "</available_references>";

pub const FILE: &str = "Instructions from: ";
/// Followed by a path and one of [`FILE_NOTICE_ENDS`].
pub const FILE_NOTICE: &str = "The instructions from ";
pub const FILE_NOTICE_ENDS: [&str; 2] = [" changed. Here's the diff:", " no longer apply."];
pub const FILES_FOLLOW: [&str; 2] = ["New instructions apply from:", "The instructions changed:"];
/// Where 1.x appends nested instruction files to what `read` returns.
pub const READ_END: &str = "\n\n<system-reminder>\nInstructions from: ";
pub const REMINDER_OPEN: &str = "<system-reminder>";
pub const REMINDER_CLOSE: &str = "</system-reminder>";

pub const SERVERS_FOLLOW: [&str; 4] = [
    "<mcp_instructions>",
    "New MCP server instructions",
    "The following MCP server instructions",
    "The available MCP server instructions",
];
pub const SERVERS_CLOSE: &str = "</mcp_instructions>";
pub const SERVER_OPEN: &str = "  <server name=\"";
pub const SERVER_CLOSE: &str = "  </server>";

pub const SKILLS: &str = "Skills provide specialized instructions";
pub const SKILL_NOTICES: [&str; 4] =
    ["New skills are available", "The available skills have changed", "The following skill", "No skills are currently"];
pub const SKILLS_OPEN: &str = "<available_skills>";
pub const SKILLS_CLOSE: &str = "</available_skills>";
pub const SKILL_OPEN: &str = "  <skill>";
pub const SKILL_CLOSE: &str = "  </skill>";
pub const LOADED_SKILL_OPEN: &str = "<skill_content name=\"";
pub const LOADED_SKILL_CLOSE: &str = "</skill_content>";
pub const SKILL_DIRECTORY: &str = "Base directory for this skill: ";

pub const CATALOGUE: [&str; 3] = ["# Code Mode", "The Code Mode tool catalog has changed", "No Code Mode tools are"];
pub const SIGNATURE: &str = "  - tools";

/// 1.x writes this ahead of the text of a file that the user attached.
pub const ATTACHMENT_READ: &str = "Called the Read tool with the following input: ";
pub const ATTACHMENT_V2: [&str; 2] = ["Attached file: ", "Attached directory: "];
pub const RESOURCE_READ: &str = "Reading MCP resource";
pub const USER_SHELL: &str = "The following shell command was executed by the user";

/// What opencode writes in the user's role, each with its name on the screen.
pub const OWN_MESSAGES: [(&str, &str); 15] = [
    (REMINDER_OPEN, "Reminder"),
    ("What did we do so far?", "Compaction prompt"),
    ("Continue if you have next steps", "Continue prompt"),
    ("The previous request exceeded", "Continue prompt"),
    ("Summarize the task tool output", "Continue prompt"),
    ("Use the above message and context", "Subagent prompt"),
    ("The following tool was executed by the user", "Tool notice"),
    ("The working directory has been changed", "Directory notice"),
    (ATTACHMENT_READ, "Attachment notice"),
    ("Image read successfully", "Attachment notice"),
    ("PDF read successfully", "Attachment notice"),
    ("Read tool failed to read", "Attachment notice"),
    (RESOURCE_READ, "Attachment notice"),
    ("Attached media from tool result", "Attachment notice"),
    ("ERROR: Cannot read", "Attachment notice"),
];
