//! The text of a cost report's warnings.

use std::fmt::{self, Display, Formatter};

use crate::analysis::cost::CostWarning;

impl Display for CostWarning {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::UnreadableSession { id, error } => write!(formatter, "session {id} was skipped: {error}"),
            Self::IncompleteSession { id, warning } => write!(formatter, "session {id} is incomplete: {warning}"),
            Self::UnpricedModels(models) => {
                write!(formatter, "the list price omits models with no known price: {}", models.join(", "))
            }
            Self::IndexRebuilt { path } => write!(
                formatter,
                "the cost index {} was damaged and has been rebuilt, without the attribution of expired captures",
                path.display()
            ),
            Self::IndexUnavailable { path, error } => {
                write!(formatter, "cannot use the cost index {}: {error}", path.display())
            }
            Self::Database(warning) => warning.fmt(formatter),
        }
    }
}
