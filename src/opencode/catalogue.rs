//! Models' limits and prices, from opencode's cached catalogue and its config.

mod price;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::Locations;
use crate::model::{Limit, Price, PriceTier};
use crate::platform::files::{self, MIB};

/// A model's limits and prices from one source. A source of higher precedence overrides it field by field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelMetadata {
    /// Context, input and output.
    limits: [Option<f64>; 3],
    /// Input, output, cache read and cache write.
    prices: [Option<f64>; 4],
    /// `None` if the source has no `cost`.
    tiers: Option<Vec<PriceTier>>,
}

impl ModelMetadata {
    /// The 2.x defaults for a model that is in the config but not in the catalogue.
    pub const V2_DEFAULT: ModelMetadata =
        ModelMetadata { limits: [Some(200_000.0), None, Some(32_000.0)], prices: [None; 4], tiers: None };

    /// Accepts the 1.x and 2.x config and catalogue formats.
    pub(super) fn from_json(limit: &Value, cost: &Value) -> ModelMetadata {
        let base = cost.as_array().and_then(|entries| entries.iter().find(|entry| entry["tier"].is_null()));
        ModelMetadata {
            limits: ["context", "input", "output"].map(|key| limit[key].as_f64()),
            prices: price::parse_prices(base.unwrap_or(cost)),
            tiers: (!cost.is_null()).then(|| price::parse_tiers(cost)),
        }
    }

    /// 1.x drops the tiers of any model that is in the config.
    pub fn drop_tiers(&mut self) {
        self.tiers = Some(Vec::new());
    }

    pub fn merge_defaults(self, defaults: ModelMetadata) -> ModelMetadata {
        ModelMetadata {
            limits: std::array::from_fn(|index| self.limits[index].or(defaults.limits[index])),
            prices: std::array::from_fn(|index| self.prices[index].or(defaults.prices[index])),
            tiers: self.tiers.or(defaults.tiers),
        }
    }

    pub fn to_limit(&self) -> Limit {
        let [context, input, output] = self.limits.map(|limit| limit.unwrap_or(0.0) as u32);
        Limit { context, input, output }
    }

    pub fn to_price(&self) -> Option<Price> {
        let tiers = self.tiers.clone().unwrap_or_default();
        self.prices[0].map(|_| Price { base: price::to_rates(self.prices), tiers })
    }
}

#[derive(Deserialize)]
pub struct Catalogue(FxHashMap<String, ProviderEntry>);

#[derive(Deserialize)]
struct ProviderEntry {
    #[serde(default)]
    models: FxHashMap<String, ModelEntry>,
}

#[derive(Deserialize)]
#[serde(from = "ModelFields")]
struct ModelEntry {
    metadata: ModelMetadata,
    /// opencode lists each mode as the model `ID-MODE`.
    modes: Vec<(String, ModelMetadata)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelFields {
    limit: Value,
    cost: Value,
    experimental: Value,
}

impl From<ModelFields> for ModelEntry {
    fn from(fields: ModelFields) -> ModelEntry {
        let metadata = ModelMetadata::from_json(&fields.limit, &fields.cost);
        let convert_mode = |(name, mode): (&String, &Value)| {
            let mut mode_metadata = ModelMetadata::from_json(&fields.limit, &mode["cost"]);
            mode_metadata.tiers.take_if(|tiers| tiers.is_empty());
            // 2.x may derive the price of a mode that has none from these, so it is unknown.
            let has_multipliers = mode["cost"].is_null() && fields.cost["multipliers"].is_array();
            (name.clone(), if has_multipliers { mode_metadata } else { mode_metadata.merge_defaults(metadata.clone()) })
        };
        let modes = fields.experimental["modes"].as_object().into_iter().flatten().map(convert_mode).collect();
        ModelEntry { metadata, modes }
    }
}

impl Catalogue {
    /// Reads the 1.x cache file. 2.x keeps the catalogue in its database.
    pub fn from_file(locations: &Locations) -> Option<Catalogue> {
        let file = locations.overrides.catalogue.clone().unwrap_or_else(|| locations.cache.join("models.json"));
        Catalogue::from_json(&files::read_bytes(&file, 64 * MIB).ok()?)
    }

    pub fn from_json(json: &[u8]) -> Option<Catalogue> {
        serde_json::from_slice(json).ok()
    }

    pub fn get_metadata(&self, provider: &str, model: &str) -> Option<ModelMetadata> {
        let models = &self.0.get(provider)?.models;
        let find_mode = |(index, _)| {
            let modes = &models.get(&model[..index])?.modes;
            modes.iter().find(|(name, _)| *name == model[index + 1..]).map(|(_, metadata)| metadata)
        };
        models
            .get(model)
            .map(|entry| &entry.metadata)
            .or_else(|| model.rmatch_indices('-').find_map(find_mode))
            .cloned()
    }
}
