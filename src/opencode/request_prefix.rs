//! The settings and preamble of an uncaptured request: from the nearest capture or probe, or else from the files.

use std::sync::Arc;

use super::database::replay::RequestPrefix;
use super::database::{Database, Message, ModelName, StoredStep};
use super::environment::ProjectEnvironment;
use super::login::{self, ChatGptLogin};
use super::prompt::Prompt;
use super::reference::{self, FindReference, Reference, ReportedSize, SizeComparison};
use crate::model::{Host, Limit, Origin, PartKind, RequestKind, RequestSettings, Session, SourceKind, Warning};

pub(super) struct PrefixBuilder<'a, 'b> {
    pub session: &'a Session,
    pub host: &'a Host,
    pub messages: &'a [Message],
    pub prompt: &'a Prompt,
    pub database: Option<&'a Database>,
    pub environment: &'a mut ProjectEnvironment,
    pub find_reference: FindReference<'b>,
    pub warnings: &'a mut Vec<Warning>,
}

impl PrefixBuilder<'_, '_> {
    pub fn build_prefix(&mut self, step: &StoredStep, model: Option<&ModelName>) -> RequestPrefix {
        let settings = RequestSettings {
            agent: step.agent.clone(),
            variant: step.variant.clone(),
            ..self.resolve_settings(model)
        };
        let own_parts = self.prompt.build_parts(&settings);
        let size = self.measure_first_request(step);
        let compare_size = |reference: &Reference| {
            size.map_or(SizeComparison::Consistent, |size| reference.compare_size(&settings, size))
        };
        let is_match = |reference: &Reference| {
            let is_same_agent = match &step.agent {
                Some(_) => reference.settings.agent == step.agent,
                None => !reference.is_subagent && self.session.parent.is_none(),
            };
            reference.settings.host.major_version == settings.host.major_version
                && is_same_agent
                && reference.has_tools()
                && compare_size(reference) != SizeComparison::Smaller
        };
        let reference = (step.kind == RequestKind::Primary).then(|| (self.find_reference)(&is_match)).flatten();
        let Some(reference) = reference else {
            return (Arc::new(settings), own_parts.into_iter().map(Arc::new).collect());
        };

        let replaced_kinds: &[SourceKind] = if self.prompt.is_stored() {
            &[SourceKind::File, SourceKind::Skill, SourceKind::Mcp]
        } else if self.environment.is_prompt_modified(self.session, self.host.major_version, reference.time) {
            &[SourceKind::File, SourceKind::Skill]
        } else {
            &[]
        };
        let own_system_part = own_parts.iter().find(|part| part.kind == PartKind::System);
        let mut preamble = reference.build_preamble(own_system_part, replaced_kinds);
        if compare_size(&reference) == SizeComparison::Larger {
            preamble.push(Arc::new(reference::create_remainder_part()));
        }
        self.add_warning(Warning::PromptFromReference { is_probe: reference.origin == Origin::Probe });
        let RequestSettings { servers, tool_owners, definitions, .. } = RequestSettings::clone(&reference.settings);
        let settings = RequestSettings {
            servers: [servers, settings.servers.clone()].concat(),
            tool_owners,
            definitions,
            ..settings
        };
        (Arc::new(settings), preamble)
    }

    /// What opencode resolved for a reference takes precedence over the files, unless they were modified since.
    fn resolve_settings(&mut self, model: Option<&ModelName>) -> RequestSettings {
        let PrefixBuilder { session, host, database, .. } = *self;
        let major_version = host.major_version;
        let mut settings = self.environment.resolve_settings(&session.directory, host.clone(), model, database);
        let login = self.infer_login(model);
        let limit =
            model.and_then(|name| self.environment.resolve_limit(&session.directory, host, name, login, database));
        settings.model.limit = limit.unwrap_or_default();

        let is_same_line = |reference: &Reference| reference.settings.host.major_version == major_version;
        if let Some(reference) = (self.find_reference)(&is_same_line)
            && reference.settings.host.version == host.version
            && !self.environment.is_config_modified(session, major_version, reference.time)
        {
            settings.compaction = reference.settings.compaction.clone();
        }
        let has_model = |reference: &Reference| is_same_line(reference) && reference.has_model(&settings.model, login);
        if let Some(reference) = (self.find_reference)(&has_model)
            && (settings.model.limit == Limit::default()
                || !self.environment.is_config_modified(session, major_version, reference.time))
        {
            settings.model = reference.settings.model.clone();
        } else if model.is_some() && limit.is_none() {
            self.add_warning(Warning::UnknownLoginLimits { provider: settings.model.provider.clone() });
        }
        settings
    }

    fn infer_login(&self, model: Option<&ModelName>) -> ChatGptLogin {
        let steps = self.messages.iter().rev().filter_map(|message| message.step.as_ref());
        match ChatGptLogin::find_known(steps.filter(|step| step.model.as_ref() == model).map(ChatGptLogin::from_step)) {
            ChatGptLogin::Unknown if model.is_some_and(|(provider, _)| login::has_login_limits(provider)) => {
                self.environment.infer_login(self.host.major_version, self.database)
            }
            login => login,
        }
    }

    /// The size of the first request with the agent and model of `step`, unless a compaction precedes it.
    fn measure_first_request(&self, step: &StoredStep) -> Option<ReportedSize> {
        let (mut message_bytes, mut has_media) = (0, false);
        for message in self.messages {
            if let Some(other) = &message.step {
                let input_tokens = other.usage.map_or(0, |usage| usage.sum_input());
                if other.kind == RequestKind::Compaction {
                    return None;
                } else if other.agent == step.agent && other.model == step.model && input_tokens > 0 {
                    return Some(ReportedSize { input_tokens, message_bytes, has_media });
                }
            }
            message_bytes += message.parts.iter().map(|part| part.text.len()).sum::<usize>();
            has_media |= message.parts.iter().any(|part| part.kind == PartKind::Media);
        }
        None
    }

    fn add_warning(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
