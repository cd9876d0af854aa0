//! Enters and leaves full-screen mode, and writes frames.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue, style};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::prelude::Backend;

/// Clicks and the wheel only. crossterm's command also enables motion events, which would wake the loop.
const ENABLE_MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const DISABLE_MOUSE: &str = "\x1b[?1006l\x1b[?1000l";
/// Enough for a whole frame, so that it reaches the terminal in one write.
const FRAME_BUFFER_SIZE: usize = 256 * 1024;

/// Global, since a panic on any thread must be able to restore the terminal.
static IS_FULLSCREEN: AtomicBool = AtomicBool::new(false);

/// The terminal in full-screen mode. Dropping it restores the terminal.
pub struct Terminal {
    backend: CrosstermBackend<BufWriter<Stdout>>,
    /// ratatui's `Terminal` is not used, because it panics when dropped after a hangup.
    last_frame: Buffer,
    mouse: bool,
}

impl Terminal {
    pub fn open_stdout(mouse: bool) -> io::Result<Terminal> {
        // Under NO_COLOR crossterm turns each colour into a reset, which also clears bold and reverse. Frames already
        // omit colours in that case.
        style::force_color_output(true);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(FRAME_BUFFER_SIZE, io::stdout()));
        let mut terminal = Terminal { backend, last_frame: Buffer::default(), mouse };
        terminal.enter_fullscreen()?;
        Ok(terminal)
    }

    /// Also called after another program has used the terminal. The next frame is redrawn in full.
    pub fn enter_fullscreen(&mut self) -> io::Result<()> {
        restore_terminal();
        IS_FULLSCREEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        self.last_frame = Buffer::default();
        let mouse = if self.mouse { ENABLE_MOUSE } else { "" };
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide, style::Print(mouse))
    }

    /// Writes the cells that differ from the last frame, so an unchanged frame writes nothing.
    pub fn draw_frame(&mut self, render_frame: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let (width, height) = terminal::size()?;
        let mut frame = Buffer::empty(Rect::new(0, 0, width, height));
        render_frame(&mut frame);
        // Hold the lock, so that another thread's panic hook cannot restore the terminal mid-frame.
        let _stdout = io::stdout().lock();
        if frame == self.last_frame || !IS_FULLSCREEN.load(Ordering::SeqCst) {
            return Ok(());
        }
        if frame.area != self.last_frame.area {
            queue!(self.backend, Clear(ClearType::All))?;
            self.last_frame = Buffer::empty(frame.area);
        }
        self.backend.draw(self.last_frame.diff(&frame).into_iter())?;
        self.last_frame = frame;
        Write::flush(&mut self.backend)
    }

    /// Forces a full redraw. A resize may reflow or clear the cells, even if the final size is the same.
    pub fn invalidate_frame(&mut self) {
        self.last_frame = Buffer::default();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Ignores errors, which mean that the terminal is disconnected.
pub fn restore_terminal() {
    let mut stdout = io::stdout().lock();
    if IS_FULLSCREEN.swap(false, Ordering::SeqCst) {
        let _ = terminal::disable_raw_mode();
        let _ = execute!(stdout, style::Print(DISABLE_MOUSE), style::ResetColor, LeaveAlternateScreen, cursor::Show);
    }
}

/// Detects a hangup directly, because SIGHUP does not reach every process of a closed terminal.
pub fn is_disconnected() -> bool {
    !io::stdout().is_terminal()
}
