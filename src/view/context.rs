//! The shared input of the row builders.

use super::{NameFormatter, RenderOptions};
use crate::analysis::{Analysis, Window};

/// A session at one request, with the render options.
#[derive(Clone, Copy)]
pub struct ViewContext<'a> {
    pub analysis: &'a Analysis,
    pub window: &'a Window,
    pub options: &'a RenderOptions,
}

impl<'a> ViewContext<'a> {
    pub fn get_name_formatter(self) -> NameFormatter<'a> {
        NameFormatter { options: self.options, project: &self.analysis.conversation.session.directory }
    }
}
