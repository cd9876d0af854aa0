//! The label of a shell command: its program, and a known subcommand. Every other word is content.

const MAX_PROGRAM_LENGTH: usize = 32;
/// Builtins that prepare the directory or the environment for the next command.
const SETUP_BUILTINS: [&str; 3] = ["cd", "pushd", "export"];

/// Programs, and their subcommands. An unlisted word may be a script, a file or a secret, so it is never shown.
const SUBCOMMANDS: [(&str, &str); 13] = [
    (
        "git",
        "add am apply bisect blame branch cat-file check-ignore checkout cherry-pick clean clone commit config \
         describe diff fetch grep init log ls-files ls-remote ls-tree merge merge-base mv pull push rebase reflog \
         remote reset restore rev-list rev-parse revert rm shortlog show stash status submodule switch tag worktree",
    ),
    ("gh glab", "api auth ci gist issue label mr pr release repo run search secret workflow"),
    (
        "cargo",
        "add bench build check clean clippy doc fetch fix fmt info init install metadata new nextest package publish \
         remove run search test tree update",
    ),
    (
        "npm pnpm yarn bun deno",
        "add audit build check ci create dev dlx exec fmt info init install link lint list ls outdated pack publish \
         remove run start task test typecheck uninstall update upgrade view why x",
    ),
    ("go", "build clean doc env fmt generate get install list mod run test tool version vet work"),
    (
        "pip pip3 uv poetry conda",
        "add build create export freeze init install list lock pip publish remove run show sync tool uninstall update \
         venv",
    ),
    (
        "docker podman docker-compose",
        "build buildx compose container cp down exec image images inspect login logs network ps pull push restart rm \
         rmi run start stop system tag up volume",
    ),
    (
        "kubectl helm",
        "apply config create delete describe diff exec get install list logs patch port-forward rollout scale \
         template top uninstall upgrade",
    ),
    ("terraform tofu", "apply destroy fmt import init output plan show state validate"),
    ("dotnet swift", "add build clean format new package publish restore run test"),
    ("bundle gem composer", "add exec install list remove require show update"),
    ("apt apt-get brew dnf", "info install list remove search show uninstall update upgrade"),
    ("systemctl", "daemon-reload disable enable reload restart start status stop"),
];

/// `git diff` for `cd lib && PAGER=cat git diff main`. `None` if `command` has no literal program name there.
pub fn get_command_label(command: &str) -> Option<String> {
    let mut tokens = Lexer { remaining: command };
    let mut setup_builtin = None;
    loop {
        let word = match tokens.read_token()? {
            Token::Word(word) => word,
            Token::Separator => continue,
            // After a setup builtin, this starts its error handler, as in `cd lib || exit`.
            Token::Or if setup_builtin.is_some() => {
                tokens.skip_command()?;
                continue;
            }
            Token::Or | Token::Redirection => return None,
            Token::End => return setup_builtin.map(str::to_owned),
        };
        let precedes_assignment =
            || matches!(tokens.clone().read_token(), Some(Token::Word(next)) if is_assignment(next));
        if SETUP_BUILTINS.contains(&word) {
            setup_builtin = Some(word);
            tokens.skip_command()?;
        } else if !(is_assignment(word) || word == "{" || word == "env" && precedes_assignment()) {
            let program = parse_program(word)?;
            return Some(match find_subcommand(&program, tokens) {
                Some(subcommand) => format!("{program} {subcommand}"),
                None => program,
            });
        }
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        let name = name.trim_end_matches('+');
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    })
}

/// The file name of the program, without its directory.
fn parse_program(word: &str) -> Option<String> {
    let path = shell_words::split(word).ok()?.into_iter().next().filter(|path| !path.contains([':', '=', '(', '`']))?;
    let name = path.rsplit('/').next()?;
    let is_literal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte));
    let is_name = name.len() <= MAX_PROGRAM_LENGTH && !name.starts_with('-') && name.contains(char::is_alphabetic);
    (is_literal && is_name).then(|| name.to_owned())
}

fn find_subcommand(program: &str, mut tokens: Lexer) -> Option<&'static str> {
    let (_, subcommands) = SUBCOMMANDS.iter().find(|(programs, _)| programs.split(' ').any(|name| name == program))?;
    loop {
        let Token::Word(word) = tokens.read_token()? else { return None };
        // Only these options are skipped: the word after an unknown one may be its value.
        match (program, word) {
            ("git", "--no-pager") => {}
            ("git", "-C" | "-c") | ("pnpm", "-C" | "--filter") => drop(tokens.read_token()),
            _ => return subcommands.split(' ').find(|&subcommand| subcommand == word),
        }
    }
}

#[derive(Clone, Copy)]
enum Token<'a> {
    /// With its quotes and substitutions.
    Word(&'a str),
    Separator,
    Or,
    Redirection,
    End,
}

/// Reads only as far as it is asked to. `shell_words` knows no operators, and rejects an apostrophe in a heredoc.
#[derive(Clone)]
struct Lexer<'a> {
    remaining: &'a str,
}

impl<'a> Lexer<'a> {
    /// `None` for syntax in which an argument could be mistaken for a program.
    fn read_token(&mut self) -> Option<Token<'a>> {
        let mut text = self.remaining.trim_start_matches([' ', '\t', '\r']);
        while let Some(next_line) = text.strip_prefix("\\\n").or_else(|| text.strip_prefix("\\\r\n")) {
            text = next_line.trim_start_matches([' ', '\t', '\r']);
        }
        let (token, length) = match text.as_bytes() {
            [] => (Token::End, 0),
            [b'<', b'<' | b'(', ..] | [b'>' | b'(', b'(', ..] => return None,
            [b'#', ..] => (Token::Separator, text.find('\n').unwrap_or(text.len())),
            [b'|', b'|', ..] => (Token::Or, 2),
            [b'<' | b'>', b'&' | b'|', ..] | [b'&', b'>', ..] => (Token::Redirection, 2),
            [b'<' | b'>', ..] => (Token::Redirection, 1),
            [b';' | b'&' | b'|' | b'(' | b')' | b'\n', ..] => (Token::Separator, 1),
            _ => measure_word(text).map(|length| (Token::Word(&text[..length]), length))?,
        };
        self.remaining = &text[length..];
        Some(token)
    }

    /// Stops before the operator that ends the current command.
    fn skip_command(&mut self) -> Option<()> {
        while let Token::Word(_) | Token::Redirection = self.clone().read_token()? {
            self.read_token();
        }
        Some(())
    }
}

/// The byte length of the word that starts `text`. `None` if its end is ambiguous or a quote is not closed.
fn measure_word(text: &str) -> Option<usize> {
    let (bytes, mut closers, mut index) = (text.as_bytes(), Vec::new(), 0);
    while index < bytes.len() {
        match (closers.last().copied(), &bytes[index..]) {
            (Some(closer), [byte, ..]) if closer == *byte => drop(closers.pop()),
            (Some(b'\''), _) => {}
            (_, [b'\\', ..]) => index += 1,
            (_, [b'$', opener @ (b'(' | b'{'), ..]) | (None, [b'=', opener @ b'(', ..]) => {
                closers.push(if *opener == b'(' { b')' } else { b'}' });
                index += 1;
            }
            (_, [b'`', ..]) => closers.push(b'`'),
            (Some(b'"'), _) => {}
            // ANSI-C quotes, heredocs and comments have their own rules for quotes and parentheses.
            (_, [b'$', b'\'', ..]) | (Some(_), [b'<', b'<', ..] | [b' ' | b'\t' | b'\n', b'#', ..]) => return None,
            (_, [quote @ (b'"' | b'\''), ..]) => closers.push(*quote),
            (Some(b')'), [b'(', ..]) => closers.push(b')'),
            (None, [b'(', ..]) => return None,
            (None, [byte, ..]) if b" \t\r\n;&|)<>".contains(byte) => return Some(index),
            _ => {}
        }
        index += 1;
    }
    closers.is_empty().then_some(bytes.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn label_is_the_program_and_a_known_subcommand() {
        for (command, expected) in [
            ("git diff main -- secret.txt", "git diff"),
            ("git --no-pager -C secret -c a=secret log", "git log"),
            ("git secret", "git"),
            ("npm --token test", "npm"),
            ("echo status", "echo"),
            ("cargo test;echo secret", "cargo test"),
            ("cd 'my secret'&&TOKEN=\"a secret\" cargo test 2>&1 | tail", "cargo test"),
            ("cd secret 2>&1 >/dev/null || exit 1\nmake secret", "make"),
            ("(cd \"$(dirname \"a secret b\")\" && ./bin/check.sh secret)", "check.sh"),
            ("export KEY=$(cat secret) B=`cat secret`; env A=secret curl -u secret", "curl"),
            ("LIST=(a secret) A=${B:-a secret} \\\n  rg secret", "rg"),
            ("# it's a secret\r\n\"/opt/my secret/python3\" - <<EOF\nit's\nEOF", "python3"),
            ("cd secret", "cd"),
        ] {
            assert_eq!(get_command_label(command).as_deref(), Some(expected), "{command}");
        }
    }

    #[test]
    fn command_without_a_literal_program_has_no_label() {
        for command in [
            "",
            "KEY=secret",
            "KEY='a secret",
            "$secret run",
            "$(cat a/secret)/",
            "'a secret'",
            "> secret ls",
            "https://host.test/secret",
            "A=$'it\\'s secret ' ls",
            "A=$(cat <<EOF\n) secret\nEOF\n) ls",
            "cd a <<EOF\nsecret\nEOF",
            "cd @(a|secret)",
        ] {
            assert_eq!(get_command_label(command), None, "{command}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_values_never_change_the_label(value in "[a-cé \n;&|()<>$`'\"\\\\#={}]{0,16}") {
            let quoted = shell_words::quote(&value);
            let label = get_command_label(&format!("cd {quoted} && KEY={quoted} curl {quoted}"));
            prop_assert_eq!(label.as_deref(), Some("curl"));
            prop_assert!(get_command_label(&value).is_none_or(|label| label.is_ascii()));
        }
    }
}
