// Tokenizers that context-view does not ship, each from its maker's package. Each entry loads a counting function.
import { requireTool } from "../../tests/live/lab/lab.mjs"
import { readDownload, requireDownload } from "./downloads.mjs"

function createTiktokenCounter(ranks, pattern) {
  const encoding = new (requireTool("tiktoken").Tiktoken)(ranks, {}, pattern)
  return (text) => encoding.encode_ordinary(text).length
}

/** Loads the ranks from the file `ranks`, and the pattern that the Python file `sourcePath` assigns to `variable`. */
function loadPythonTokenizer(ranks, sourcePath, variable) {
  const [, , pattern] = readDownload(`python/${sourcePath}`).match(new RegExp(`${variable} = r("""|")(.+)\\1`))
  return createTiktokenCounter(readDownload(`python/${ranks}`), pattern)
}

const loadLlamaTokenizer = (name, variable) =>
  loadPythonTokenizer(`llama_models/${name}/tokenizer.model`, `llama_models/${name}/tokenizer.py`, variable)

export const TOKENIZERS = {
  tuning: {
    "Claude 2"() {
      const encoding = requireDownload("@anthropic-ai/tokenizer").getTokenizer()
      return (text) => encoding.encode(text.normalize("NFKC"), "all").length
    },
    Qwen: () =>
      loadPythonTokenizer("qwen_agent/utils/qwen.tiktoken", "qwen_agent/utils/tokenization_qwen.py", "PAT_STR"),
    "Llama 3": () => loadLlamaTokenizer("llama3", "pat_str"),
  },
  "held-out": {
    "Mistral Tekken"() {
      const { config, vocab } = JSON.parse(readDownload("python/mistral_common/data/tekken_240911.json"))
      const activeVocabulary = vocab.slice(0, config.default_vocab_size - config.default_num_special_tokens)
      return createTiktokenCounter(
        activeVocabulary.map(({ token_bytes, rank }) => `${token_bytes} ${rank}`).join("\n"),
        config.pattern,
      )
    },
    "Llama 4": () => loadLlamaTokenizer("llama4", "O200K_PATTERN"),
    SmolLM2() {
      const { Tokenizer } = requireDownload("@huggingface/tokenizers")
      const encoding = new Tokenizer(JSON.parse(readDownload("smollm2.json")), {})
      return (text) => encoding.tokenize(text).length
    },
  },
}
