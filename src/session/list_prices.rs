//! Restores the list price of a model whose subscription login records a price of 0.

use std::sync::Arc;

use crate::model::{Conversation, Model, RequestSettings, Usage};
use crate::opencode::database::ModelName;

/// Gives each request without a price the one that `resolve_model` finds in the catalogue or the config.
pub(super) fn fill_list_prices(conversation: &mut Conversation, mut resolve_model: impl FnMut(&ModelName) -> Model) {
    // Consecutive requests share their settings, so each run of them is resolved once.
    let mut previous: Option<(Arc<RequestSettings>, Arc<RequestSettings>)> = None;
    let requests = conversation.requests.iter_mut();
    for request in requests.filter(|request| request.settings.model.get_rates(Usage::default()).is_none()) {
        previous.take_if(|(recorded, _)| !Arc::ptr_eq(recorded, &request.settings));
        let (_, resolved) = previous.get_or_insert_with(|| {
            let mut settings = RequestSettings::clone(&request.settings);
            let model = resolve_model(&(settings.model.provider.clone(), settings.model.id.clone()));
            settings.model.price = model.price.or(settings.model.price);
            (Arc::clone(&request.settings), Arc::new(settings))
        });
        request.settings = Arc::clone(resolved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage};
    use crate::model::Price;

    #[test]
    fn only_a_price_of_zero_is_replaced() {
        let mut script = ScriptedConversation::from_default_prompt();
        let priced_model = script.settings.model.clone();
        script.send_request(create_usage(5_010, 10));
        script.settings.model.price = Some(Price::default());
        script.send_request(create_usage(5_020, 10));
        let mut lookup_count = 0;
        fill_list_prices(&mut script.conversation, |_| {
            lookup_count += 1;
            priced_model.clone()
        });
        assert_eq!(lookup_count, 1);
        assert_eq!(script.conversation.requests[1].settings.model.price, priced_model.price);
    }
}
