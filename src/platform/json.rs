//! JSON as JavaScript writes it.

use serde::de::DeserializeOwned;

/// JavaScript escapes the lone surrogate of a truncated string, which serde_json rejects. It becomes U+FFFD, as in the
/// HTTP request.
pub fn parse_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&replace_lone_surrogates(json)))
}

/// JavaScript does not escape surrogate pairs, so every escaped surrogate is a lone one.
fn replace_lone_surrogates(json: &[u8]) -> Vec<u8> {
    let (mut json, mut offset) = (json.to_vec(), 0);
    while let Some(distance) = json.get(offset..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        offset += distance + 1;
        if let [b'u', b'd' | b'D', b'8'..=b'9' | b'a'..=b'f' | b'A'..=b'F', _, _, ..] = json[offset..] {
            json[offset..offset + 5].copy_from_slice(b"ufffd");
        }
        offset += 1;
    }
    json
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lone_surrogate_becomes_a_replacement_character() {
        assert_eq!(super::parse_json::<String>(br#""a\ud83d \\ud83d \u00e9""#).unwrap(), "a\u{fffd} \\ud83d é");
    }
}
