//! The operating system: files, directory walks and processes, and JSON as JavaScript writes it.

pub mod file_writer;
pub mod files;
pub mod json;
pub mod process;
pub mod walk;
