//! The limits that a subscription login gives a model. No credential is read: a login is inferred from stored steps.

use super::compaction::is_before_2_2;
use super::database::StoredStep;
use crate::model::{Host, Limit, MajorVersion};

const CHATGPT_PROVIDER: &str = "openai";
/// Also the prefix of the enterprise provider.
const COPILOT_PROVIDER: &str = "github-copilot";
const CHATGPT_INPUT_LIMIT: u32 = 272_000;
const CHATGPT_LARGE_INPUT_LIMIT: u32 = 500_000;
const CHATGPT_OUTPUT_LIMIT: u32 = 128_000;

/// Whether the user has logged in to ChatGPT instead of using an API key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChatGptLogin {
    Active,
    Inactive,
    Unknown,
}

impl ChatGptLogin {
    /// With the login, opencode stores a cost of 0 for a model that has a price.
    pub fn from_step(step: &StoredStep) -> ChatGptLogin {
        let is_openai = step.model.as_ref().is_some_and(|(provider, _)| provider == CHATGPT_PROVIDER);
        match step.cost.filter(|_| is_openai && step.usage.is_some_and(|usage| usage.sum_total() > 0)) {
            Some(0.0) => ChatGptLogin::Active,
            Some(_) => ChatGptLogin::Inactive,
            None => ChatGptLogin::Unknown,
        }
    }

    /// The first of `logins` that is known.
    pub fn find_known(logins: impl IntoIterator<Item = ChatGptLogin>) -> ChatGptLogin {
        logins.into_iter().find(|&login| login != ChatGptLogin::Unknown).unwrap_or(ChatGptLogin::Unknown)
    }
}

pub fn is_chatgpt_provider(provider: &str) -> bool {
    provider == CHATGPT_PROVIDER
}

/// Whether a login can change the limits of `provider`'s models.
pub fn has_login_limits(provider: &str) -> bool {
    provider == CHATGPT_PROVIDER || provider.starts_with(COPILOT_PROVIDER)
}

/// The limits that opencode uses where its catalogue has `listed`. `None` if they are unknown.
pub fn resolve_limit(provider: &str, id: &str, listed: Limit, host: &Host, login: ChatGptLogin) -> Option<Limit> {
    // Copilot's server sends the limits, and opencode does not store them.
    if provider.starts_with(COPILOT_PROVIDER) {
        return None;
    }
    if provider != CHATGPT_PROVIDER {
        return Some(listed);
    }
    let with_login = compute_chatgpt_limit(id, listed, host);
    match login {
        ChatGptLogin::Active => Some(with_login),
        ChatGptLogin::Inactive => Some(listed),
        ChatGptLogin::Unknown => (with_login == listed).then_some(listed),
    }
}

fn compute_chatgpt_limit(id: &str, listed: Limit, host: &Host) -> Limit {
    let create_limit = |input, output| Limit { context: input + CHATGPT_OUTPUT_LIMIT, input, output };
    match host.major_version {
        MajorVersion::V1 if id.contains("gpt-5.5") || id.contains("gpt-5.6") => {
            create_limit(CHATGPT_INPUT_LIMIT, CHATGPT_OUTPUT_LIMIT)
        }
        MajorVersion::V1 => listed,
        MajorVersion::V2 if is_before_2_2(host) => {
            let is_large = id.starts_with("gpt-6.1-sol");
            create_limit(if is_large { CHATGPT_LARGE_INPUT_LIMIT } else { CHATGPT_INPUT_LIMIT }, listed.output)
        }
        MajorVersion::V2 => {
            let is_large = parse_gpt_version(id).is_none_or(|version| version >= (6, 1));
            let input = if is_large { CHATGPT_LARGE_INPUT_LIMIT } else { CHATGPT_INPUT_LIMIT };
            let listed_input = if listed.input > 0 { listed.input } else { listed.context };
            if listed_input <= input {
                listed
            } else {
                Limit { context: input.saturating_add(listed.output), input, output: listed.output }
            }
        }
    }
}

fn parse_gpt_version(id: &str) -> Option<(u32, u32)> {
    let version = id.strip_prefix("gpt-")?.split(|character: char| !matches!(character, '0'..='9' | '.')).next()?;
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}
