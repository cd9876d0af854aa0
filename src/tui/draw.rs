//! Draws the frame: the tab bar, the active screen, and a footer with key hints, the prompt or notices.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::{Clear, Widget};

use super::app::Notice;
use super::keymap::{self, Action};
use super::widget::{GUTTER_WIDTH, draw_rows, take_bottom};
use super::{App, Tab};
use crate::model::Origin;
use crate::settings::ThemeKey;
use crate::view::{BOLD, MUTED, REVERSED, Row, Span, header, measure_spans, text};

const MIN_TITLE_WIDTH: usize = 8;

/// A clickable part of the tab bar or the footer.
struct Button {
    spans: Vec<Span<'static>>,
    action: Action,
}

fn measure_buttons(buttons: &[Button]) -> usize {
    buttons.iter().map(|button| measure_spans(&button.spans)).sum()
}

impl App {
    pub fn draw_frame(&self, buffer: &mut Buffer) {
        self.get_active_screen().draw_into(&self.options, buffer);
        let mut area = Rect::new(GUTTER_WIDTH, 0, self.get_body_area().width, self.size.height);
        let top = Rect { x: 1, width: area.width + 1, height: area.height.min(1), ..area };
        draw_rows(&[self.build_top_row(top.width.into())], top, buffer);

        let mut rows = self.build_notice_rows(area.width.into());
        rows.push(self.build_footer(area.width.into()));
        let height = rows.len().min((area.height / 2).into());
        let bottom = take_bottom(&mut area, height as u16);
        Clear.render(Rect { x: 0, width: self.size.width, ..bottom }, buffer);
        rows.drain(height.saturating_sub(1)..rows.len() - 1);
        draw_rows(&rows, bottom, buffer);
    }

    /// The action of the button at `position`.
    pub(super) fn get_action_at(&self, position: Position) -> Option<Action> {
        let width = usize::from(self.get_body_area().width);
        let (buttons, mut end) = match position.y {
            0 => (self.build_tabs(width + 1), 1),
            y if y == self.size.height.saturating_sub(1) => (self.build_hints(width), usize::from(GUTTER_WIDTH)),
            _ => return None,
        };
        let is_hit = |button: &Button| {
            end += measure_spans(&button.spans);
            usize::from(position.x) < end
        };
        buttons.into_iter().find(is_hit).map(|button| button.action)
    }

    fn build_top_row(&self, width: usize) -> Row {
        let tabs: Vec<Span> = self.build_tabs(width).into_iter().flat_map(|button| button.spans).collect();
        let (status, separator) = (self.build_status_span(), self.options.glyphs.separator);
        let available_width = width.saturating_sub(
            measure_spans(&tabs) + 2 + text::measure_width(&status.content) + text::measure_width(separator),
        );
        let mut right = vec![status];
        if let Some(snapshot) =
            self.get_snapshot().filter(|_| self.tab != Tab::Cost && available_width >= MIN_TITLE_WIDTH)
        {
            let title = self.options.fit_text(header::get_title(&snapshot.analysis.conversation), available_width);
            right.splice(0..0, [Span::from(title), Span::new(separator, MUTED)]);
        }
        self.options.justify_line(tabs, " ", right, width).into()
    }

    /// Shows all titles if they fit in `width`, otherwise only the active tab's.
    fn build_tabs(&self, width: usize) -> Vec<Button> {
        let build_tabs = |shows_all_titles: bool| {
            let build_button = |tab: Tab| {
                let (number, title) = (format!(" {} ", tab as usize + 1), format!("{} ", tab.get_title()));
                let spans = match tab == self.tab {
                    true => vec![Span::new(
                        number + &title,
                        self.options.get_theme_style(ThemeKey::Accent) | REVERSED | BOLD,
                    )],
                    false if shows_all_titles => vec![Span::new(number, MUTED), Span::from(title)],
                    false => vec![Span::new(number, MUTED)],
                };
                Button { spans, action: Action::Show(tab) }
            };
            Vec::from(Tab::ALL.map(build_button))
        };
        // Reserve the longest status label, so that the tabs do not shift when the status changes.
        Some(build_tabs(true))
            .filter(|tabs| measure_buttons(tabs) + " recorded".len() <= width)
            .unwrap_or_else(|| build_tabs(false))
    }

    /// A one-word label for the data's origin and freshness.
    fn build_status_span(&self) -> Span<'static> {
        if self.tab == Tab::Cost {
            return match (self.selection.demo, self.is_local) {
                (true, _) => Span::new("demo", self.options.get_theme_style(ThemeKey::Warning)),
                (false, true) => Span::new("live", self.options.get_theme_style(ThemeKey::Success)),
                (false, false) => Span::new("recorded", MUTED),
            };
        }
        let Some(snapshot) = self.get_snapshot() else { return Span::from("") };
        let (label, style) = match snapshot.analysis.conversation.origin {
            _ if self.failure.is_some() => ("stale", self.options.get_theme_style(ThemeKey::Error) | BOLD),
            _ if snapshot.window.is_past => {
                (" past ", self.options.get_theme_style(ThemeKey::Warning) | REVERSED | BOLD)
            }
            _ if !snapshot.analysis.uncounted_texts.is_empty() => ("counting", MUTED),
            _ if self.selection.demo => ("demo", self.options.get_theme_style(ThemeKey::Warning)),
            _ if !self.is_local => ("recorded", MUTED),
            Origin::Probe => ("probe", self.options.get_theme_style(ThemeKey::Accent)),
            Origin::Estimate => ("waiting", MUTED),
            _ if self.selection.session.is_some() => ("pinned", self.options.get_theme_style(ThemeKey::Success)),
            _ => ("live", self.options.get_theme_style(ThemeKey::Success)),
        };
        Span::new(label, style)
    }

    fn build_notice_rows(&self, width: usize) -> Vec<Row> {
        let failure = self.failure.as_ref().map(|reason| (format!("Not up to date: {reason}"), ThemeKey::Error));
        let notices = self.notices.iter().map(|notice| match notice {
            Notice::Success(text) => (text.clone(), ThemeKey::Success),
            Notice::Warning(text) => (text.clone(), ThemeKey::Warning),
        });
        let build_rows = |(text, theme_key): (String, ThemeKey)| {
            self.options.wrap_paragraph(&text, self.options.get_theme_style(theme_key), width)
        };
        failure.into_iter().chain(notices).flat_map(build_rows).collect()
    }

    fn build_footer(&self, width: usize) -> Row {
        let Some(query) = &self.prompt else {
            return self
                .options
                .build_line(self.build_hints(width).into_iter().flat_map(|button| button.spans), width)
                .into();
        };
        let query = text::fit_end(query, width.saturating_sub(2), self.options.glyphs.ellipsis);
        let slash = Span::new("/", self.options.get_theme_style(ThemeKey::Accent) | BOLD);
        self.options.build_line([slash, Span::from(query), Span::new(" ", REVERSED)], width).into()
    }

    /// The key hints that fit in `width`. Help is dropped last, because it lists the other keys.
    fn build_hints(&self, width: usize) -> Vec<Button> {
        let conditions = self.list_conditions();
        let build_button = |binding: &keymap::Binding| Button {
            spans: vec![
                Span::new(binding.keys[0].format_name(), BOLD),
                Span::new(format!(" {}", binding.hint), MUTED),
                Span::from("  "),
            ],
            action: binding.action,
        };
        let mut buttons: Vec<Button> = keymap::list_hints(&conditions).map(build_button).collect();
        while measure_buttons(&buttons) > width + 2
            && let Some(last) = buttons.iter().rposition(|button| button.action != Action::ShowHelp)
        {
            buttons.remove(last);
        }
        buttons.last_mut().map(|last| last.spans.pop());
        buttons
    }
}
