//! `context-view check`

mod budgets;
mod sources;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::budgets::BudgetFile;
use self::sources::SourceResolver;
use super::view::{LoadedSession, ViewCommand};
use super::{Options, Outcome};
use crate::analysis::budget::{self, BudgetResult, BudgetScope, ResolvedNames, SourceShare, SourceSizes};
use crate::model::{Conversation, Origin, SourceKind, TokenRates, Tokens};
use crate::opencode::Project;
use crate::platform::files;
use crate::probe::read_fresh_record;
use crate::session::SessionQuery;
use crate::storage::capture::PROBE_SESSION_ID;
use crate::view::{self, json};

#[derive(clap::Args)]
pub struct Args {
    /// The budget for all injections together, such as 20k
    #[arg(long, value_name = "TOKENS", value_parser = budgets::parse_tokens)]
    injections: Option<Tokens>,
    /// A category's budget, such as mcp_tools=8k
    #[arg(long, value_name = "ID=TOKENS")]
    #[arg(value_parser = |text: &str| parse_named_budget(text, budgets::parse_category))]
    category: Vec<(BudgetScope, Tokens)>,
    /// A file's, MCP server's, plugin's or skill's budget, such as AGENTS.md=2k
    #[arg(long, value_name = "NAME=TOKENS")]
    #[arg(value_parser = |text: &str| parse_named_budget(text, budgets::parse_source))]
    source: Vec<(BudgetScope, Tokens)>,
    /// A source that may be absent from the request
    #[arg(long, value_name = "NAME")]
    optional: Vec<String>,
    /// The budget file; flags override it [default: the project's .context-budget.toml]
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    /// Saved output of `probe --json` or `injections --json`, to report growth [default: the first request]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

fn parse_named_budget(text: &str, parse_scope: fn(&str) -> Result<BudgetScope>) -> Result<(BudgetScope, Tokens)> {
    let (name, tokens) = text.rsplit_once('=').context("write it as NAME=TOKENS")?;
    Ok((parse_scope(name)?, budgets::parse_tokens(tokens)?))
}

pub fn run_check(args: &Args, options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    let home = options.resolve_locations()?.home;
    let project = Project::new(&view.query.directory, &home);
    let budget_path =
        args.budgets.clone().or_else(|| budgets::find_file(&project)).map(std::path::absolute).transpose()?;
    let BudgetFile { budgets, optional_names } = args.merge_budgets(budget_path.as_deref())?;
    select_newer_probe(&mut view);
    // Erase the `NotFound` type, so that a missing session exits with 2 and not with a failed check's 1.
    let mut loaded = view.load_session().map_err(|error| anyhow::anyhow!("{error:#}"))?;
    let baseline_file = args.baseline.as_deref().map(read_baseline).transpose()?;
    if loaded.analysis.conversation.origin == Origin::Probe {
        // Rates learned on this machine would give another verdict in CI, and false growth from the baseline.
        loaded = reanalyze_probe(&mut view, &loaded, baseline_file.as_ref().and_then(|file| file.learned_rates))?;
    }
    let context = view.to_view_context(&loaded);
    ensure!(
        matches!(loaded.analysis.conversation.origin, Origin::Capture | Origin::Probe),
        "no request was captured, so not all that is sent can be seen: run `context-view probe`, then `context-view \
         check --session probe`"
    );
    let conversation = &loaded.analysis.conversation;
    let session_directory = &conversation.session.directory;
    if conversation.origin == Origin::Probe
        && let Some(locations) = view.inspector.repository.get_locations()
        && let Some(request) = conversation.requests.last()
    {
        let major_version = request.settings.host.major_version;
        let record = read_fresh_record(locations, session_directory, project.get_directory(), major_version)?;
        ensure_optional(record.unavailable_servers, &optional_names)?;
    }
    let shorten_path = |path: &str| context.get_name_formatter().format_path(path);
    let baseline = match baseline_file {
        Some(file) => Some(SourceSizes::new(file.items, shorten_path)),
        None if loaded.window.step.number > 1 => {
            Some(SourceSizes::from_window(&loaded.analysis.build_window(Some(1))?, shorten_path))
        }
        None => None,
    };
    let sizes = SourceSizes::from_window(&loaded.window, shorten_path);
    let sources = loaded.window.entries.iter().map(|entry| &entry.item.source);
    let file_paths = sources.filter(|source| source.kind == SourceKind::File).filter_map(|source| source.name.as_ref());
    let resolver = SourceResolver {
        files: file_paths.map(|path| (path.into(), shorten_path(path))).collect(),
        sizes: &sizes,
        baseline: baseline.as_ref(),
        optional_names: &optional_names,
        home: &home,
    };
    let mut resolved_names = ResolvedNames::new();
    for scope in budgets.keys() {
        let BudgetScope::Source(name) = scope else { continue };
        let is_flag = args.source.iter().any(|(flag_scope, _)| flag_scope == scope);
        let budget_directory = budget_path.as_deref().and_then(Path::parent).filter(|_| !is_flag);
        let base_directories =
            [budget_directory.unwrap_or(project.get_directory()), project.get_root(), session_directory];
        resolved_names.extend(resolver.resolve_name(name, &base_directories)?.map(|resolved| (name.clone(), resolved)));
    }
    let results = budget::check_budgets(&sizes, baseline.as_ref(), &budgets, &resolved_names);
    view.print_report(
        context,
        || json::serialize_check(&results),
        |width| view::check::build_rows(context, &results, width),
    )?;
    Ok(if results.iter().any(BudgetResult::is_exceeded) { Outcome::Failure } else { Outcome::Success })
}

fn reanalyze_probe(view: &mut ViewCommand, probe: &LoadedSession, rates: Option<TokenRates>) -> Result<LoadedSession> {
    let mut conversation = Conversation::clone(&probe.analysis.conversation);
    conversation.set_learned_rates(rates);
    let analysis = view.inspector.analyze_conversation(conversation);
    Ok(LoadedSession { window: analysis.build_window(view.request)?, analysis })
}

/// Without `--session`, selects the probe unless the default session is newer.
fn select_newer_probe(view: &mut ViewCommand) {
    let repository = &mut view.inspector.repository;
    if view.query.session.is_some() || repository.get_locations().is_none() {
        return;
    }
    let probe_query = SessionQuery { session: Some(PROBE_SESSION_ID.to_owned()), ..view.query.clone() };
    let Ok(probe) = repository.load_conversation(&probe_query) else { return };
    // Not `session.updated`: renaming a session changes that too.
    let default_session = repository.load_conversation(&view.query).ok();
    let last_request_time = default_session.and_then(|conversation| Some(conversation.requests.last()?.time));
    if last_request_time < Some(probe.session.updated) {
        view.query = probe_query;
    }
}

/// The tools of a server that did not connect are missing from every total, so any budget could pass by accident.
fn ensure_optional(mut unavailable_servers: Vec<String>, optional_names: &[String]) -> Result<()> {
    unavailable_servers.retain(|server| !optional_names.iter().any(|name| name.eq_ignore_ascii_case(server)));
    ensure!(
        unavailable_servers.is_empty(),
        "these MCP servers did not connect during the probe, so their tools are not counted: {}\n\
         Run `context-view probe` again once they connect, or list them in `optional` or pass --optional.",
        unavailable_servers.join(", ")
    );
    Ok(())
}

impl Args {
    fn merge_budgets(&self, budget_path: Option<&Path>) -> Result<BudgetFile> {
        let BudgetFile { mut budgets, mut optional_names } =
            budget_path.map(budgets::read_file).transpose()?.unwrap_or_default();
        optional_names.extend_from_slice(&self.optional);
        let has_flag =
            |name: &str| self.source.iter().any(|(flag, _)| view::check::get_name(flag).eq_ignore_ascii_case(name));
        budgets.retain(|scope, _| !matches!(scope, BudgetScope::Source(name) if has_flag(name)));
        budgets.extend(self.injections.map(|tokens| (BudgetScope::Injections, tokens)));
        budgets.extend(self.category.iter().chain(&self.source).cloned());
        ensure!(
            !budgets.is_empty(),
            "there is no budget: pass one, such as --injections 20k, or write {}",
            budgets::FILE_NAME
        );
        Ok(BudgetFile { budgets, optional_names })
    }
}

#[derive(Deserialize)]
struct BaselineFile {
    items: Vec<SourceShare>,
    learned_rates: Option<TokenRates>,
}

fn read_baseline(file: &Path) -> Result<BaselineFile> {
    let parse_file = || anyhow::Ok(serde_json::from_str(&files::read_text(file)?)?);
    parse_file().with_context(|| format!("cannot use {} as the output of `injections --json`", file.display()))
}
