//! The options that all commands share.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ColorChoice;

use crate::opencode::Locations;
use crate::session::{SessionQuery, SessionRepository};
use crate::storage::{demo, export};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Options {
    /// The session's id or id prefix [default: the session you last typed in]
    #[arg(long, global = true, value_name = "ID")]
    pub session: Option<String>,
    /// The project's directory [default: the current one]
    #[arg(long, global = true, value_name = "PATH")]
    pub dir: Option<PathBuf>,
    /// The request to show, by its number in the timeline [default: the latest]
    #[arg(long, global = true, value_name = "N")]
    pub request: Option<usize>,
    /// Read sessions from a file that `export` wrote; - is standard input
    #[arg(long, global = true, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Print the view once, as in a pipe
    #[arg(long, global = true, conflicts_with = "json")]
    pub plain: bool,
    /// When to use colour; auto respects NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", ignore_case = true)]
    pub color: ColorChoice,
    /// Draw with ASCII only, as in a locale that is not UTF-8
    #[arg(long, global = true)]
    pub ascii: bool,
    /// The width of a printed report [default: the terminal's, or COLUMNS, or 100]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub width: Option<u16>,
    /// opencode's cache directory, which holds the captures [default: ~/.cache/opencode]
    #[arg(long, global = true, value_name = "PATH")]
    pub cache_dir: Option<PathBuf>,
    /// opencode's data directory, which holds its database [default: ~/.local/share/opencode]
    #[arg(long, global = true, value_name = "PATH")]
    pub data_dir: Option<PathBuf>,
    #[arg(skip)]
    pub is_demo: bool,
}

impl Options {
    pub fn resolve_locations(&self) -> Result<Locations> {
        let mut locations = Locations::from_env()?;
        locations.cache = self.cache_dir.clone().unwrap_or(locations.cache);
        if let Some(data_directory) = &self.data_dir {
            locations.data = data_directory.clone();
            // An option takes precedence over OPENCODE_DB.
            locations.overrides.database = None;
        }
        Ok(locations)
    }

    pub fn open_repository(&self) -> Result<SessionRepository> {
        Ok(match &self.from {
            _ if self.is_demo => SessionRepository::from_conversations(demo::load_history()),
            Some(file) => SessionRepository::from_conversations(export::read_export(file)?),
            None => SessionRepository::from_locations(self.resolve_locations()?),
        })
    }

    pub fn build_query(&self) -> Result<SessionQuery> {
        Ok(SessionQuery { session: self.session.clone(), directory: self.resolve_directory()? })
    }

    /// The absolute project directory. It need not exist, because it may be a path inside a container.
    pub fn resolve_directory(&self) -> Result<PathBuf> {
        match &self.dir {
            Some(directory) => Ok(std::path::absolute(directory)?),
            None => env::current_dir().context("cannot read the current directory: name one with --dir"),
        }
    }
}
