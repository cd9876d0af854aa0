//! `context-view export`

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::NamedTempFile;

use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::analysis::redact_conversation;
use crate::model::{Conversation, Session};
use crate::session::{NotFound, Scope, SessionQuery};
use crate::storage::export;
use crate::view::{format, text};

#[derive(clap::Args)]
pub struct Args {
    /// The output file; - is standard output
    #[arg(default_value = "context-view-export.json")]
    file: PathBuf,
    /// All of the project's sessions [default: one session and its subagents]
    #[arg(long)]
    project: bool,
    /// Include content, titles, tool arguments and paths
    #[arg(long)]
    with_content: bool,
}

pub fn run_export(args: &Args, options: &Options) -> Result<Outcome> {
    ensure!(!args.project || options.session.is_none(), "pass --project or --session, not both");
    let ViewCommand { mut inspector, query, output, .. } = ViewCommand::new(options)?;
    let home = options.resolve_locations()?.home;
    let build_query =
        |session: &Session| SessionQuery { session: Some(session.id.clone()), directory: session.directory.clone() };
    let queries: Vec<SessionQuery> = match args.project {
        true => inspector
            .repository
            .list_sessions(&query.directory, Scope::Project)?
            .sessions
            .iter()
            .map(build_query)
            .collect(),
        false => [query.clone()]
            .into_iter()
            .chain(inspector.repository.load_conversation(&query)?.subagents.iter().map(build_query))
            .collect(),
    };
    ensure!(!queries.is_empty(), NotFound::EmptyProject);
    let conversations = queries.iter().map(|query| -> Result<Conversation> {
        if args.with_content {
            inspector.repository.load_conversation(query)
        } else {
            Ok(redact_conversation(&inspector.analyze_session(query)?, &home))
        }
    });
    if args.file == Path::new("-") {
        export::write_export(BufWriter::new(io::stdout().lock()), conversations)?;
        return Ok(Outcome::Success);
    }
    let result = write_atomically(&args.file, |file| export::write_export(BufWriter::new(file), conversations));
    result.with_context(|| format!("cannot write {}", args.file.display()))?;
    let file = args.file.to_string_lossy();
    if options.json {
        output.print_json(&json!({ "file": file, "sessions": queries.len(), "content": args.with_content }))?;
    } else {
        let description = if args.with_content { "with all content" } else { "numbers and source names, no content" };
        let (count, file) = (format::format_count(queries.len(), "session"), text::sanitize_text(&file));
        writeln!(io::stdout(), "Wrote {count} ({description}) to {file}. Open it with --from.")?;
    }
    Ok(Outcome::Success)
}

/// Writes `path` atomically with owner-only permissions. Overwrites only an export or an empty file.
fn write_atomically(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if path.exists() {
        ensure!(path.is_file(), "it is not a regular file");
        let mut prefix = Vec::new();
        File::open(&path)?.take(export::FILE_PREFIX.len() as u64).read_to_end(&mut prefix)?;
        ensure!(
            prefix.is_empty() || prefix == export::FILE_PREFIX.as_bytes(),
            "it exists and is not an export: choose another name"
        );
    }
    let file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    write(file.as_file())?;
    file.persist(path)?;
    Ok(())
}
