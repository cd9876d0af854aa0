//! Priors for how each model family counts tokens. Reported usage overrides them.
//!
//! The means are measurements of real providers, which docs/numbers.md lists.

use super::family::{CLAUDE_4_7, ModelFamily, Version};
use crate::model::TokenRates;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenPrior {
    pub means: TokenRates,
    /// Standard deviations.
    pub deviations: TokenRates,
    /// The model's tokenizer is o200k, so only tool definitions and framing are uncertain.
    pub is_o200k: bool,
}

const GENERIC_MEANS: TokenRates = TokenRates {
    base: 1.0,
    definition: 0.0,
    schema: 0.0,
    tool_data: 0.0,
    join: 0.0,
    digit: 0.0,
    non_ascii: 0.0,
    message: 2.0,
    call: 10.0,
    tool: 0.0,
    tool_overhead: 0.0,
};

/// Chosen on the tuning set of benches/accuracy. Any chat template may add a preamble for tools.
const GENERIC_DEVIATIONS: TokenRates = TokenRates {
    base: 0.02,
    definition: 0.05,
    schema: 0.0,
    tool_data: 0.02,
    join: 0.4,
    digit: 0.5,
    non_ascii: 0.3,
    message: 3.0,
    call: 15.0,
    tool: 0.0,
    tool_overhead: 400.0,
};

/// OpenAI rewrites a schema as TypeScript, which is shorter than JSON.
const OPENAI_MEANS: TokenRates = TokenRates { schema: -0.3, message: 4.0, call: 12.0, ..GENERIC_MEANS };

impl TokenPrior {
    /// For an unknown family, and for a server that does not count as its model's family does.
    pub const GENERIC: TokenPrior =
        TokenPrior { means: GENERIC_MEANS, deviations: GENERIC_DEVIATIONS, is_o200k: false };

    pub fn from_family(family: ModelFamily) -> TokenPrior {
        let from_means = |means| TokenPrior { means, ..TokenPrior::GENERIC };
        match family {
            ModelFamily::Claude { version, is_opus } => build_claude_prior(version, is_opus),
            // The overhead is 15 tokens on the Responses API, and about 100 on Chat Completions.
            ModelFamily::Gpt { .. } | ModelFamily::OSeries { .. } => build_openai_prior(50.0, 40.0),
            ModelFamily::GptOss => build_openai_prior(90.0, 100.0),
            ModelFamily::Gemini { .. } => TokenPrior {
                means: TokenRates {
                    base: 1.02,
                    schema: 0.2,
                    join: 0.5,
                    digit: 1.0,
                    message: 1.0,
                    call: 15.0,
                    tool_overhead: 3.0,
                    ..GENERIC_MEANS
                },
                deviations: TokenRates { base: 0.05, schema: 0.3, tool_overhead: 40.0, ..GENERIC_DEVIATIONS },
                is_o200k: false,
            },
            ModelFamily::DeepSeek => from_means(TokenRates { call: 58.0, tool_overhead: 300.0, ..GENERIC_MEANS }),
            ModelFamily::Glm => from_means(TokenRates { call: 8.0, tool_overhead: 125.0, ..GENERIC_MEANS }),
            ModelFamily::Qwen => {
                from_means(TokenRates { digit: 1.0, message: 4.0, tool_overhead: 240.0, ..GENERIC_MEANS })
            }
            ModelFamily::Llama4 => from_means(TokenRates { message: 4.0, tool_overhead: 680.0, ..GENERIC_MEANS }),
            ModelFamily::Unknown => TokenPrior::GENERIC,
        }
    }
}

fn build_claude_prior(version: Version, is_opus: bool) -> TokenPrior {
    let (base, join, call) = match version {
        (5.., _) => (1.48, 0.9, 70.0),
        _ if version >= CLAUDE_4_7 => (1.36, 0.9, 70.0),
        _ => (1.1, 0.4, 46.0),
    };
    let tool_overhead = match version {
        (4, 5..=6) => 497.0,
        CLAUDE_4_7 => 675.0,
        _ if version > CLAUDE_4_7 && is_opus => 290.0,
        (5.., _) => 354.0,
        _ => 346.0,
    };
    TokenPrior {
        means: TokenRates { base, join, message: 5.0, call, tool: 19.0, tool_overhead, ..GENERIC_MEANS },
        deviations: TokenRates { base: 0.08 * base, tool_overhead: 100.0, ..GENERIC_DEVIATIONS },
        is_o200k: false,
    }
}

fn build_openai_prior(tool_overhead: f64, overhead_deviation: f64) -> TokenPrior {
    let deviations = TokenRates {
        base: 0.001,
        definition: 0.1,
        schema: 0.15,
        tool_data: 0.001,
        join: 0.001,
        digit: 0.001,
        non_ascii: 0.001,
        tool_overhead: overhead_deviation,
        ..GENERIC_DEVIATIONS
    };
    TokenPrior { means: TokenRates { tool_overhead, ..OPENAI_MEANS }, deviations, is_o200k: true }
}
