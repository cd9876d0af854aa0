//! Infers a model's family from its id. The provider id has no effect, since a gateway serves any family.

/// Major and minor.
pub type Version = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelFamily {
    Claude {
        version: Version,
        is_opus: bool,
    },
    /// GPT-4o has the version 4.0.
    Gpt {
        version: Version,
        size: ModelSize,
    },
    /// OpenAI's o1, o3 and o4.
    OSeries {
        size: ModelSize,
    },
    GptOss,
    Gemini {
        version: Version,
    },
    DeepSeek,
    Glm,
    Qwen,
    Llama4,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelSize {
    Full,
    Mini,
    Nano,
}

/// The first Claude version with the newer tokenizer and with high-resolution images.
pub const CLAUDE_4_7: Version = (4, 7);
/// An id with no version, such as `claude-opus-latest`, is an alias of a current model.
const LATEST_VERSION: Version = (u32::MAX, 0);

impl ModelFamily {
    pub fn from_id(model_id: &str) -> ModelFamily {
        let name = model_id.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let words: Vec<&str> = name.split(|character: char| !character.is_ascii_alphanumeric()).collect();
        let has_word = |names: &[&str]| words.iter().any(|word| names.contains(word));
        let version = parse_version(&words).unwrap_or(LATEST_VERSION);
        let size = match () {
            () if has_word(&["mini"]) => ModelSize::Mini,
            () if has_word(&["nano"]) => ModelSize::Nano,
            () => ModelSize::Full,
        };
        // Open-weight families come first, because a distilled model's id also names its teacher.
        match () {
            () if name.contains("qwen") => ModelFamily::Qwen,
            () if name.contains("llama") && version.0 == 4 => ModelFamily::Llama4,
            () if name.contains("llama-") || name.contains("gemma") => ModelFamily::Unknown,
            () if name.contains("deepseek") => ModelFamily::DeepSeek,
            () if name.contains("glm") => ModelFamily::Glm,
            () if name.contains("gpt-oss") => ModelFamily::GptOss,
            () if has_word(&["claude", "opus", "sonnet", "haiku"]) => {
                ModelFamily::Claude { version, is_opus: has_word(&["opus"]) }
            }
            () if has_word(&["gpt", "chatgpt", "codex"]) => ModelFamily::Gpt { version, size },
            () if has_word(&["o1", "o3", "o4"]) => ModelFamily::OSeries { size },
            () if has_word(&["gemini"]) => ModelFamily::Gemini { version },
            () => ModelFamily::Unknown,
        }
    }
}

/// Parses `4-7`, `4.7`, `47` and `4o`. A date after the major version, as in `gpt-5-2025-08-07`, is not a minor one.
fn parse_version(words: &[&str]) -> Option<Version> {
    let parse_number = |word: &str, max_length| word.parse::<u32>().ok().filter(|_| word.len() <= max_length);
    words.iter().enumerate().find_map(|(index, word)| match parse_number(word.trim_end_matches('o'), 2)? {
        major @ ..10 => Some((major, words.get(index + 1).and_then(|word| parse_number(word, 1)).unwrap_or(0))),
        digits => Some((digits / 10, digits % 10)),
    })
}

#[cfg(test)]
mod tests {
    use super::ModelFamily::*;
    use super::*;

    #[test]
    fn family_is_parsed_from_each_providers_id_format() {
        for (id, expected) in [
            ("claude-sonnet-4-20250514", Claude { version: (4, 0), is_opus: false }),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Claude { version: (4, 5), is_opus: false }),
            ("claude-opus-4-8@default", Claude { version: (4, 8), is_opus: true }),
            ("anthropic/claude-4.7-opus:thinking", Claude { version: (4, 7), is_opus: true }),
            ("claude-opus-41", Claude { version: (4, 1), is_opus: true }),
            ("duo-chat-sonnet-4-6", Claude { version: (4, 6), is_opus: false }),
            ("claude-sonnet-latest", Claude { version: LATEST_VERSION, is_opus: false }),
            ("gpt-5-2025-08-07", Gpt { version: (5, 0), size: ModelSize::Full }),
            ("openai-gpt-4.1-nano", Gpt { version: (4, 1), size: ModelSize::Nano }),
            ("GPT-4o-mini-2024-07-18", Gpt { version: (4, 0), size: ModelSize::Mini }),
            ("openai/o4-mini", OSeries { size: ModelSize::Mini }),
            ("openai.gpt-oss-120b-1:0", GptOss),
            ("models/gemini-3.1-pro-preview", Gemini { version: (3, 1) }),
            ("Qwen3.5-27B-Claude-4.6-Opus-Distilled", Qwen),
            ("meta-llama/Llama-4-Scout-17B-16E-Instruct", Llama4),
            ("deepseek-r1-distill-llama-70b", Unknown),
            ("MiniMax-M3", Unknown),
            ("", Unknown),
        ] {
            assert_eq!(ModelFamily::from_id(id), expected, "{id}");
        }
    }
}
