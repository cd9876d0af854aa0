//! Compares a request's sizes with the configured budgets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{Entry, Window};
use crate::model::{Category, Source, SourceKind, Tokens};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BudgetScope {
    Injections,
    Category(Category),
    /// A source's name, a file's path relative to the project or home directory, or `opencode`. A plugin's name also
    /// matches the sources that the plugin defined.
    Source(String),
}

pub type Budgets = BTreeMap<BudgetScope, Tokens>;

/// For each source budget that matches a source, that source's name in [`SourceSizes`].
pub type ResolvedNames = BTreeMap<String, String>;

/// Tokens that one source has in one category. `injections --json` prints a list of them.
#[derive(Clone, Debug, Deserialize)]
pub struct SourceShare {
    pub category: Category,
    pub source: Source,
    pub tokens: Tokens,
}

impl From<&Entry> for SourceShare {
    fn from(entry: &Entry) -> SourceShare {
        SourceShare { category: entry.item.category, source: entry.item.source.clone(), tokens: entry.tokens }
    }
}

#[derive(Clone, Debug)]
pub struct BudgetResult {
    pub scope: BudgetScope,
    pub budget: Tokens,
    pub tokens: Tokens,
    /// Sorted by growth, then by size, descending.
    pub contributors: Vec<Contributor>,
}

#[derive(Clone, Debug)]
pub struct Contributor {
    pub source: Source,
    pub tokens: Tokens,
    /// Since the baseline, if there is one.
    pub growth: Option<i64>,
}

impl BudgetResult {
    pub fn is_exceeded(&self) -> bool {
        self.tokens > self.budget
    }
}

/// One request's shares, with relative file paths so that two checkouts are comparable.
pub struct SourceSizes(Vec<SourceShare>);

impl SourceSizes {
    pub fn new(shares: impl IntoIterator<Item = SourceShare>, shorten_path: impl Fn(&str) -> String) -> SourceSizes {
        let shorten_share = |mut share: SourceShare| {
            if share.source.kind == SourceKind::File {
                share.source.name = share.source.name.as_deref().map(&shorten_path);
            }
            share
        };
        SourceSizes(shares.into_iter().map(shorten_share).collect())
    }

    pub fn from_window(window: &Window, shorten_path: impl Fn(&str) -> String) -> SourceSizes {
        SourceSizes::new(window.entries.iter().map(SourceShare::from), shorten_path)
    }

    /// The names by which a budget can refer to the sources.
    pub fn list_source_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|share| iter_budget_names(&share.source))
    }

    pub fn has_source(&self, name: &str) -> bool {
        self.0.iter().any(|share| has_name(&share.source, name))
    }

    pub fn has_non_file_source(&self, name: &str) -> bool {
        let mut sources = self.0.iter().flat_map(|share| [share.source.clone(), share.source.to_responsible_source()]);
        sources.any(|source| source.kind != SourceKind::File && has_name(&source, name))
    }

    fn sum_by_source(&self, scope: &BudgetScope, resolved_names: &ResolvedNames) -> BTreeMap<&Source, Tokens> {
        let is_in_scope = |share: &&SourceShare| match scope {
            BudgetScope::Injections => share.category.is_injection(),
            BudgetScope::Category(category) => share.category == *category,
            BudgetScope::Source(name) => resolved_names.get(name).is_some_and(|name| has_name(&share.source, name)),
        };
        let mut sums = BTreeMap::new();
        for share in self.0.iter().filter(is_in_scope) {
            let sum: &mut Tokens = sums.entry(&share.source).or_default();
            *sum = sum.saturating_add(share.tokens);
        }
        sums
    }
}

fn iter_budget_names(source: &Source) -> impl Iterator<Item = &str> {
    let own_name = source.name.as_deref().or((source.kind == SourceKind::Opencode).then_some("opencode"));
    own_name.into_iter().chain(source.via.as_deref())
}

fn has_name(source: &Source, name: &str) -> bool {
    iter_budget_names(source).any(|budget_name| budget_name.to_lowercase() == name.to_lowercase())
}

pub fn check_budgets(
    sizes: &SourceSizes,
    baseline: Option<&SourceSizes>,
    budgets: &Budgets,
    resolved_names: &ResolvedNames,
) -> Vec<BudgetResult> {
    let check_budget = |(scope, &budget): (&BudgetScope, &Tokens)| {
        let baseline_sizes = baseline.map(|baseline| baseline.sum_by_source(scope, resolved_names));
        let build_contributor = |(source, tokens): (&Source, Tokens)| {
            let growth = baseline_sizes.as_ref().map(|baseline_sizes| {
                (tokens as i64).saturating_sub_unsigned(get_baseline_tokens(baseline_sizes, source))
            });
            Contributor { source: source.clone(), tokens, growth }
        };
        let mut contributors: Vec<Contributor> =
            sizes.sum_by_source(scope, resolved_names).into_iter().map(build_contributor).collect();
        contributors.sort_by_key(|contributor| Reverse((contributor.growth.max(Some(0)), contributor.tokens)));
        let tokens = contributors.iter().map(|contributor| contributor.tokens).sum();
        BudgetResult { scope: scope.clone(), budget, tokens, contributors }
    };
    budgets.iter().map(check_budget).collect()
}

/// A baseline from another checkout has the same file under an absolute path.
fn get_baseline_tokens(baseline_sizes: &BTreeMap<&Source, Tokens>, source: &Source) -> Tokens {
    let find_by_suffix = || {
        let suffix = source.name.as_ref().filter(|_| source.kind == SourceKind::File)?;
        let candidates = baseline_sizes.iter().filter_map(|(candidate, &tokens)| {
            let path = Path::new(candidate.name.as_ref()?);
            (path.is_absolute() && path.ends_with(suffix)).then(|| (path.components().count(), tokens))
        });
        candidates.min().map(|(_, tokens)| tokens)
    };
    baseline_sizes.get(source).copied().or_else(find_by_suffix).unwrap_or(0)
}
