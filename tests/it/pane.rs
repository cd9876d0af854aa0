//! A headless, synchronous driver for the TUI: sends key events and renders frames.

use std::time::{Duration, Instant};

use context_view::session::{Inspector, SessionQuery, SessionRepository};
use context_view::storage::demo;
use context_view::tui::{App, CostJob, CostLoader, CostOptions, Effect, Event, LaunchOptions, Loader, Tab};
use context_view::view::RenderOptions;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

pub struct Pane {
    app: App,
    loader: Loader,
    pub cost_loader: CostLoader,
    /// If set, cost jobs are collected here instead of run.
    pub deferred_cost_jobs: Option<Vec<CostJob>>,
    size: Size,
    /// The emitted effects, except the jobs, which run synchronously.
    pub effects: Vec<Effect>,
    /// The total time spent in jobs, which the benchmark subtracts.
    pub job_duration: Duration,
}

impl Pane {
    pub fn new(
        repository: SessionRepository,
        query: SessionQuery,
        render_options: RenderOptions,
        (width, height): (u16, u16),
    ) -> Pane {
        let (inspector, is_demo) = (Inspector::new(repository), query == SessionQuery::default());
        let (tab, picker, request, warnings) = (Tab::Usage, None, None, Vec::new());
        let cost_options = match is_demo {
            true => CostOptions::from_demo(&render_options.zone),
            false => CostOptions::from_project(query.directory.clone()),
        };
        let launch_options = LaunchOptions {
            inspector,
            query,
            tab,
            cost_options,
            picker,
            is_demo,
            request,
            render_options,
            mouse: true,
            warnings,
        };
        let mut pane = Pane {
            app: App::new(&launch_options),
            cost_loader: CostLoader::new(&launch_options),
            deferred_cost_jobs: None,
            loader: Loader::new(launch_options),
            size: Size::ZERO,
            effects: Vec::new(),
            job_duration: Duration::ZERO,
        };
        pane.resize_terminal(width, height);
        pane.reload_session();
        pane
    }

    pub fn from_demo(width: u16, height: u16) -> Pane {
        let conversations = demo::load_history();
        let render_options =
            RenderOptions { now: conversations[0].session.updated + 90_000, ..RenderOptions::default() };
        Pane::new(
            SessionRepository::from_conversations(conversations),
            SessionQuery::default(),
            render_options,
            (width, height),
        )
    }

    pub fn reload_session(&mut self) {
        let mut events = Vec::new();
        self.loader.reload_session(&mut |event| events.push(event));
        events.into_iter().for_each(|event| self.send_event(event));
    }

    pub fn resize_terminal(&mut self, width: u16, height: u16) {
        self.size = Size { width, height };
        self.send_event(Event::Resize(self.size));
    }

    /// `keys` is space-separated. Each key is a character or a name such as `Enter`.
    pub fn press_keys(&mut self, keys: &str) -> &mut Pane {
        for key in keys.split_whitespace() {
            let code = match key {
                "Enter" => KeyCode::Enter,
                "Esc" => KeyCode::Esc,
                "Space" => KeyCode::Char(' '),
                "PgDn" => KeyCode::PageDown,
                "PgUp" => KeyCode::PageUp,
                character => KeyCode::Char(character.parse().unwrap()),
            };
            self.send_event(Event::Key(KeyEvent::from(code)));
        }
        self
    }

    /// Types `/`, `text` and Enter.
    pub fn search_text(&mut self, text: &str) -> &mut Pane {
        self.press_keys("/");
        text.chars().for_each(|character| self.send_event(Event::Key(KeyCode::Char(character).into())));
        self.press_keys("Enter")
    }

    /// Moves the cursor to the first row that contains `text`.
    pub fn select_row(&mut self, text: &str) -> &mut Pane {
        self.press_keys("g");
        for _ in 0..200 {
            if self.get_selected_row().contains(text) {
                return self;
            }
            self.press_keys("j");
        }
        panic!("no row contains {text:?}:\n{}", self.get_screen_text());
    }

    pub fn click_cell(&mut self, column: u16, row: u16) -> &mut Pane {
        let kind = MouseEventKind::Down(MouseButton::Left);
        self.send_event(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self
    }

    /// Returns the events of `job` without sending them.
    pub fn run_cost_job(&mut self, job: &CostJob) -> Vec<Event> {
        let mut events = Vec::new();
        self.cost_loader.run_job(job, &mut |event| events.push(event), || false);
        events
    }

    pub fn send_event(&mut self, event: Event) {
        for effect in self.app.handle_event(event) {
            let (mut events, start) = (Vec::new(), Instant::now());
            match effect {
                Effect::RunJob(job) => self.loader.run_job(job, &mut |event| events.push(event)),
                Effect::RunCostJob(job) => match &mut self.deferred_cost_jobs {
                    Some(jobs) => jobs.push(job),
                    None => events = self.run_cost_job(&job),
                },
                effect => self.effects.push(effect),
            }
            self.job_duration += start.elapsed();
            events.into_iter().for_each(|event| self.send_event(event));
        }
    }

    pub fn draw_frame(&self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.width, self.size.height));
        self.app.draw_frame(&mut buffer);
        buffer
    }

    pub fn get_screen_text(&self) -> String {
        let frame = self.draw_frame();
        let join_cells = |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).collect::<String>();
        frame
            .content
            .chunks(self.size.width.max(1).into())
            .map(|cells| join_cells(cells).trim_end().to_owned() + "\n")
            .collect()
    }

    /// The row under the cursor, or an empty string.
    pub fn get_selected_row(&self) -> String {
        let has_cursor = |line: &&str| {
            line.starts_with("→ ") || ["■", "▦", "⛝", " "].iter().any(|glyph| line.contains(&format!("→ {glyph}")))
        };
        self.get_screen_text().lines().find(has_cursor).unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn assert_shows(&mut self, text: &str) -> &mut Pane {
        assert!(self.get_screen_text().contains(text), "expected {text:?} in:\n{}", self.get_screen_text());
        self
    }

    #[track_caller]
    pub fn assert_lacks(&mut self, text: &str) -> &mut Pane {
        assert!(!self.get_screen_text().contains(text), "unexpected {text:?} in:\n{}", self.get_screen_text());
        self
    }
}
