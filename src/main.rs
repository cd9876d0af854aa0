use std::io::{self, ErrorKind};
use std::process::ExitCode;

use context_view::cli::{self, Outcome};

fn main() -> ExitCode {
    match cli::run_cli() {
        Ok(Outcome::Success) => ExitCode::SUCCESS,
        Ok(Outcome::Failure) => ExitCode::from(1),
        // The reader, such as `head`, closed the pipe early.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            cli::print_warning(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
