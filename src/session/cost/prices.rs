//! List prices from opencode's catalogue and config.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::model::{Host, Model, Price, Rates, Usage};
use crate::opencode::Locations;
use crate::opencode::database::{DatabaseFile, ModelName};
use crate::opencode::environment::ProjectEnvironment;

type PriceCache = FxHashMap<(PathBuf, ModelName), Option<Price>>;

/// Reads the catalogue only for a model whose recorded price is missing or 0.
pub(super) struct PriceLookup<'a> {
    /// `None` for the demo and an export file.
    locations: Option<&'a Locations>,
    cache: Mutex<Option<(ProjectEnvironment, PriceCache)>>,
}

impl<'a> PriceLookup<'a> {
    pub fn new(locations: Option<&'a Locations>) -> PriceLookup<'a> {
        PriceLookup { locations, cache: Mutex::default() }
    }

    pub fn find_price(&self, directory: &Path, host: &Host, name: ModelName) -> Option<Price> {
        let (locations, mut cache) = (self.locations?, self.cache.lock().ok()?);
        let (environment, prices) =
            cache.get_or_insert_with(|| (ProjectEnvironment::new(locations.clone()), PriceCache::default()));
        let price = prices.entry((directory.to_owned(), name)).or_insert_with_key(|(_, name)| {
            let mut resolve_price =
                |database: Option<&_>| environment.resolve_model(directory, host.major_version, name, database).price;
            let price =
                DatabaseFile::default().run_transaction(locations, |database| Ok(resolve_price(Some(database))));
            price.ok().flatten().unwrap_or_else(|| resolve_price(None))
        });
        price.clone()
    }

    /// For a captured request. A subscription login sets the price that the plugin sees to 0.
    pub fn find_rates(&self, directory: &Path, host: &Host, model: &Model, usage: Usage) -> Option<Rates> {
        model.get_rates(usage).or_else(|| {
            let price = self.find_price(directory, host, (model.provider.clone(), model.id.clone()));
            price.map(|price| price.get_rates(usage))
        })
    }
}
