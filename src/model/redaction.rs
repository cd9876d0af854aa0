//! Removes the parts of a URL that can hold a credential or content: userinfo, query, fragment and `data:` payload.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use url::Url;

/// The start of a URL, of one whose `//` a path normalisation collapsed, of a `data:` URL, or of a bare query.
const URL_START: &str =
    r"(?i-u:[a-z][a-z0-9+.-]*://|\bhttps?:/|\bdata:(?:[a-z]+/[a-z0-9.+;=_-]+|;base64)?,|\?[\w.%-]+=)";

static URL_IN_NAME: LazyLock<Regex> = LazyLock::new(|| build_url_pattern("(?s:.*)"));
/// Punctuation at the end belongs to the sentence.
static URL_IN_MESSAGE: LazyLock<Regex> = LazyLock::new(|| build_url_pattern(r#"\S*[^\s.,:;)>"'`]"#));

fn build_url_pattern(remainder: &str) -> Regex {
    Regex::new(&format!("{URL_START}{remainder}")).expect("the URL pattern is a valid constant")
}

/// For a name or a path. A URL extends to the end of `name`, since a configured query may contain spaces.
pub fn redact_name(name: &str) -> Cow<'_, str> {
    replace_urls(&URL_IN_NAME, name)
}

/// For a title, a warning or an error message. A URL extends to the next whitespace.
pub fn redact_message(message: &str) -> Cow<'_, str> {
    replace_urls(&URL_IN_MESSAGE, message)
}

fn replace_urls<'a>(pattern: &LazyLock<Regex>, text: &'a str) -> Cow<'a, str> {
    // Most runs see no URL, and so never compile the pattern.
    if !text.contains([':', '?']) {
        return Cow::Borrowed(text);
    }
    pattern.replace_all(text, |captures: &Captures| redact_url(&captures[0]))
}

/// Keeps the scheme, host, port and path. If `text` does not parse, only its scheme is known to be safe.
fn redact_url(text: &str) -> String {
    let Some((scheme, _)) = text.split_once(':').filter(|_| !text.starts_with('?')) else { return String::new() };
    match Url::parse(text) {
        Ok(url) if !url.cannot_be_a_base() => {
            let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
            // Path parameters, such as `;jsessionid=`, are a query by another syntax.
            format!("{scheme}://{host}{}", url.path().split(';').next().unwrap_or_default())
        }
        _ => format!("{scheme}:..."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_keeps_only_scheme_host_and_path() {
        for (name, expected) in [
            ("https://git.test/rules.md?private_token=SECRET", "https://git.test/rules.md"),
            ("HTTP://user:SECRET@git.test:8080/a.md#SECRET", "HTTP://git.test:8080/a.md"),
            ("https://user:SE@CRET@git.test/a.md?key=two SECRET words", "https://git.test/a.md"),
            ("https://user:SECRET/SECRET@git.test/a.md", "https:..."),
            ("https://git.test/a.md;jsessionid=SECRET", "https://git.test/a.md"),
            ("memo@git+https://SECRET@git.test/memo.git#SECRET", "memo@git+https://git.test/memo.git"),
            ("/project/https:/user:SECRET@git.test/a.md", "/project/https://git.test/a.md"),
            ("git.test/a.md?token=SECRET", "git.test/a.md"),
            ("data:text/plain;base64,SECRET", "data:..."),
            ("data:,SECRET", "data:..."),
        ] {
            assert_eq!(redact_name(name), expected);
            assert_eq!(redact_name(expected), expected);
        }
    }

    #[test]
    fn file_paths_and_package_names_are_unchanged() {
        for name in ["/src/c#/why?.md", r"C:\src\AGENTS.md", "@scope/memo", "app/[id]/@modal/a b.tsx", "metadata:a,b"] {
            assert_eq!(redact_name(name), name);
        }
    }

    #[test]
    fn message_keeps_the_text_around_each_url() {
        assert_eq!(
            redact_message("GET \"https://a.test/mcp?key=SECRET\" failed (via http://me:SECRET@proxy.test/): 401"),
            "GET \"https://a.test/mcp\" failed (via http://proxy.test/): 401"
        );
    }
}
