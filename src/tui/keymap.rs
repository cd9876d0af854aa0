//! The key binding table, shared by dispatch, the footer and the help screen.

use crossterm::event::KeyCode::{self, *};
use crossterm::event::{KeyEvent, KeyModifiers};

use super::Tab;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Open,
    Back,
    Fold,
    Unfold,
    FoldAll,
    Show(Tab),
    NextTab,
    PreviousTab,
    ShowEarlier,
    ShowLater,
    ShowLatest,
    ToggleZoom,
    ToggleOrder,
    ToggleInitial,
    ToggleMark,
    Unmark,
    ShowDiff,
    Next,
    Previous,
    Copy,
    OpenPager,
    Find,
    Search,
    ShowSessions,
    ToggleScope,
    Ascend,
    NextGrouping,
    PreviousGrouping,
    NextPeriod,
    PreviousPeriod,
    ShowEarlierPeriod,
    ShowLaterPeriod,
    NextMeasure,
    Follow,
    StartProbe,
    ShowDemo,
    ShowHelp,
    Redraw,
    Suspend,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    HalfUp,
    HalfDown,
    First,
    Last,
}

impl Motion {
    /// The signed row offset, positive downwards, for a page of `page_height` rows.
    pub fn to_row_offset(self, page_height: usize) -> isize {
        let (full, half) = (page_height.max(1) as isize, (page_height / 2).max(1) as isize);
        match self {
            Motion::Up => -1,
            Motion::Down => 1,
            Motion::PageUp => -full,
            Motion::PageDown => full,
            Motion::HalfUp => -half,
            Motion::HalfDown => half,
            Motion::First => isize::MIN,
            Motion::Last => isize::MAX,
        }
    }
}

/// A condition that enables a binding. Several can be true at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyCondition {
    Always,
    /// A session is shown.
    Session,
    /// A tab or the empty screen is active.
    NoOverlay,
    /// An overlay is active.
    Overlay,
    /// The active screen shows one request's window.
    Window,
    Past,
    Pinned,
    Uncaptured,
    Empty,
    Demo,
    /// The selected row can be opened.
    CanOpen,
    Usage,
    Blocks,
    Preview,
    /// The preview's search has matches.
    Matches,
    /// The search screen is active.
    Results,
    Injections,
    Marked,
    Timeline,
    /// The selected finding has a snippet.
    Snippet,
    Cost,
    /// The Cost tab is below its first level, or filtered.
    CostChild,
    /// The Cost tab's selected row is a request.
    CostRequest,
    Sessions,
    Help,
    Probing,
}

impl KeyCondition {
    /// The help section that lists this condition's bindings.
    pub fn get_heading(self) -> &'static str {
        match self {
            KeyCondition::Usage => "Usage",
            KeyCondition::Blocks => "Blocks",
            KeyCondition::Preview | KeyCondition::Matches => "Content",
            KeyCondition::Injections | KeyCondition::Marked => "Injections",
            KeyCondition::Timeline => "Timeline",
            KeyCondition::Snippet => "Advice",
            KeyCondition::Cost | KeyCondition::CostChild | KeyCondition::CostRequest => "Cost",
            KeyCondition::Sessions => "Sessions",
            KeyCondition::Window | KeyCondition::Past => "Requests",
            KeyCondition::Uncaptured | KeyCondition::Empty | KeyCondition::Demo | KeyCondition::Probing => {
                "With no capture"
            }
            KeyCondition::Always
            | KeyCondition::Session
            | KeyCondition::NoOverlay
            | KeyCondition::Overlay
            | KeyCondition::Pinned
            | KeyCondition::CanOpen
            | KeyCondition::Results
            | KeyCondition::Help => "Everywhere",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Plain(KeyCode),
    Ctrl(char),
}

impl Key {
    pub fn from_event(event: KeyEvent) -> Key {
        match event.code {
            Char(character) if event.modifiers.contains(KeyModifiers::CONTROL) => Key::Ctrl(character),
            code => Key::Plain(code),
        }
    }

    pub fn format_name(self) -> String {
        match self {
            Key::Ctrl(character) => format!("Ctrl-{}", character.to_ascii_uppercase()),
            Key::Plain(Enter) => "Enter".to_owned(),
            Key::Plain(Backspace) => "Bksp".to_owned(),
            Key::Plain(PageUp) => "PgUp".to_owned(),
            Key::Plain(PageDown) => "PgDn".to_owned(),
            Key::Plain(BackTab) => "Shift-Tab".to_owned(),
            Key::Plain(code) => code.to_string(),
        }
    }
}

pub struct Binding {
    pub condition: KeyCondition,
    pub keys: &'static [Key],
    pub action: Action,
    /// The footer label, or empty to omit the binding from the footer.
    pub hint: &'static str,
    /// The help text, or empty if another binding documents the key.
    pub help: &'static str,
}

const fn bind_keys(
    condition: KeyCondition,
    keys: &'static [Key],
    action: Action,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { condition, keys, action, hint, help }
}

const fn to_key(character: char) -> Key {
    Key::Plain(Char(character))
}

const BACK_KEYS: &[Key] = &[Key::Plain(Esc), to_key('h'), Key::Plain(Backspace), Key::Plain(Left)];

/// The first binding with a matching key and a true condition wins. The footer shows hints in this order.
#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action as A;
    use Key::{Ctrl, Plain};
    use KeyCondition as C;
    &[
        bind_keys(C::Past,       &[to_key('L')], A::ShowLatest,    "live", "Return to the latest request"),
        bind_keys(C::Probing,    BACK_KEYS,      A::Back,          "cancel", ""),
        bind_keys(C::Help,       &[to_key('?'), to_key('q')], A::Back,          "", ""),
        bind_keys(C::Injections, &[Plain(Left), to_key('h')], A::Fold,          "", "Collapse"),
        bind_keys(C::Injections, &[Plain(Right), to_key('l')], A::Unfold,        "", "Expand"),
        bind_keys(C::CanOpen,    &[Plain(Enter), to_key('l'), Plain(Right)], A::Open,          "open", "Open the selected row"),
        bind_keys(C::Overlay,    BACK_KEYS,      A::Back,          "back", "Go back"),
        bind_keys(C::CostChild,  BACK_KEYS,      A::Ascend,        "back", "Go up one level"),
        bind_keys(C::CostRequest, &[to_key('d')], A::ShowDiff,     "diff", "Diff the selected request"),
        bind_keys(C::Cost,       &[to_key('b')], A::NextGrouping,  "by", "Next grouping"),
        bind_keys(C::Cost,       &[to_key('B')], A::PreviousGrouping, "", "Previous grouping"),
        bind_keys(C::Cost,       &[to_key('p')], A::NextPeriod,    "period", "Longer period"),
        bind_keys(C::Cost,       &[to_key('P')], A::PreviousPeriod, "", "Shorter period"),
        bind_keys(C::Cost,       &[to_key('a')], A::ToggleScope,   "all/project", "This project or all"),
        bind_keys(C::Cost,       &[to_key('m')], A::NextMeasure,   "measure", "Billed, list price or tokens"),
        bind_keys(C::Cost,       &[to_key('/')], A::Find,          "filter", "Filter the rows"),
        bind_keys(C::Cost,       &[to_key('[')], A::ShowEarlierPeriod, "earlier", "Show the period before"),
        bind_keys(C::Cost,       &[to_key(']')], A::ShowLaterPeriod, "", "Show the period after"),
        bind_keys(C::NoOverlay,  BACK_KEYS,      A::Back,          "", ""),
        bind_keys(C::Uncaptured, &[to_key('p')], A::StartProbe,    "probe", "Capture a first request, unsent"),
        bind_keys(C::Empty,      &[to_key('d')], A::ShowDemo,      "demo", "Open the demo"),
        bind_keys(C::Demo,       &[to_key('f')], A::Follow,        "leave demo", ""),
        bind_keys(C::Usage,      &[to_key('z')], A::ToggleZoom,    "zoom", "Scale the map: Window or Fit"),
        bind_keys(C::Blocks,     &[to_key('o')], A::ToggleOrder,   "order", "Sort: in order or by size"),
        bind_keys(C::Blocks,     &[to_key('y'), to_key('c')], A::Copy,          "copy", "Copy the block"),
        bind_keys(C::Matches,    &[to_key('n')], A::Next,          "next", "Next match"),
        bind_keys(C::Matches,    &[to_key('N')], A::Previous,      "", "Previous match"),
        bind_keys(C::Preview,    &[to_key('/')], A::Find,          "find", "Find in this text"),
        bind_keys(C::Preview,    &[to_key('y'), to_key('c')], A::Copy,          "copy", "Copy the whole text"),
        bind_keys(C::Preview,    &[to_key('v'), to_key('|')], A::OpenPager,     "pager", "Open in $PAGER"),
        bind_keys(C::Preview,    &[to_key(' ')], A::Move(Motion::PageDown), "", ""),
        bind_keys(C::Injections, &[to_key(' ')], A::ToggleMark,    "what if", "Mark: see the size without it"),
        bind_keys(C::Marked,     &[to_key('x')], A::Unmark,        "unmark", "Clear the marks"),
        bind_keys(C::Injections, &[to_key('i')], A::ToggleInitial, "initial", "Initial or Current"),
        bind_keys(C::Injections, &[to_key('c')], A::FoldAll,       "collapse", "Collapse or expand all"),
        bind_keys(C::Timeline,   &[to_key('d')], A::ShowDiff,      "diff", "Diff with the base or previous"),
        bind_keys(C::Timeline,   &[to_key('b'), to_key(' ')], A::ToggleMark,    "base", "Mark the base for diffs"),
        bind_keys(C::Timeline,   &[to_key('n')], A::Next,          "next break", "Next break or compaction"),
        bind_keys(C::Timeline,   &[to_key('N')], A::Previous,      "", "Previous break or compaction"),
        bind_keys(C::Timeline,   &[to_key('[')], A::Move(Motion::Up), "", ""),
        bind_keys(C::Timeline,   &[to_key(']')], A::Move(Motion::Down), "", ""),
        bind_keys(C::Snippet,    &[to_key('y'), to_key('c')], A::Copy,          "copy fix", "Copy the snippet"),
        bind_keys(C::Sessions,   &[to_key('/')], A::Find,          "filter", "Filter"),
        bind_keys(C::Sessions,   &[to_key('a')], A::ToggleScope,   "all/project", "This project or all"),
        bind_keys(C::Sessions,   &[to_key('s')], A::Back,          "", ""),
        bind_keys(C::Results,    &[to_key('/')], A::Find,          "new search", ""),
        bind_keys(C::Session,    &[to_key('/')], A::Search,        "search", "Search the context"),
        bind_keys(C::Window,     &[to_key('[')], A::ShowEarlier,   "earlier", "Show the previous request"),
        bind_keys(C::Window,     &[to_key(']')], A::ShowLater,     "", "Show the next request"),
        bind_keys(C::Window,     &[to_key('d')], A::ShowDiff,      "", "Diff with the previous request"),
        bind_keys(C::NoOverlay,  &[to_key('s')], A::ShowSessions,  "sessions", ""),
        bind_keys(C::Always,     &[to_key('s')], A::ShowSessions,  "", "Select a session"),
        bind_keys(C::Pinned,     &[to_key('f')], A::Follow,        "follow", "Follow the session you type in"),
        bind_keys(C::Always,     &[to_key('1')], A::Show(Tab::Usage), "", "Usage"),
        bind_keys(C::Always,     &[to_key('2')], A::Show(Tab::Injections), "", "Injections"),
        bind_keys(C::Always,     &[to_key('3')], A::Show(Tab::Timeline), "", "Timeline"),
        bind_keys(C::Always,     &[to_key('4')], A::Show(Tab::Advice), "", "Advice"),
        bind_keys(C::Always,     &[to_key('5')], A::Show(Tab::Cost), "", "Cost"),
        bind_keys(C::Always,     &[Plain(Tab)],  A::NextTab,       "", "Next view"),
        bind_keys(C::Always,     &[Plain(BackTab)], A::PreviousTab,   "", "Previous view"),
        bind_keys(C::Always,     &[Plain(Up), to_key('k')], A::Move(Motion::Up), "", "Up"),
        bind_keys(C::Always,     &[Plain(Down), to_key('j')], A::Move(Motion::Down), "", "Down"),
        bind_keys(C::Always,     &[Plain(PageUp), Ctrl('b')], A::Move(Motion::PageUp), "", "Page up"),
        bind_keys(C::Always,     &[Plain(PageDown), Ctrl('f')], A::Move(Motion::PageDown), "", "Page down"),
        bind_keys(C::Always,     &[Ctrl('u')],   A::Move(Motion::HalfUp), "", "Half a page up"),
        bind_keys(C::Always,     &[Ctrl('d')],   A::Move(Motion::HalfDown), "", "Half a page down"),
        bind_keys(C::Always,     &[Plain(Home), to_key('g')], A::Move(Motion::First), "", "To the top"),
        bind_keys(C::Always,     &[Plain(End), to_key('G')], A::Move(Motion::Last), "", "To the bottom"),
        bind_keys(C::Always,     &[Ctrl('l')],   A::Redraw,        "", "Redraw"),
        bind_keys(C::Always,     &[Ctrl('z')],   A::Suspend,       "", "Suspend"),
        bind_keys(C::Always,     &[to_key('?')], A::ShowHelp,      "help", "This help"),
        bind_keys(C::Always,     &[to_key('q'), Ctrl('c')], A::Quit,          "quit", "Quit"),
    ]
};

fn find_binding(key: Key, conditions: &[KeyCondition]) -> Option<&'static Binding> {
    BINDINGS.iter().find(|binding| binding.keys.contains(&key) && conditions.contains(&binding.condition))
}

pub fn find_action(key: Key, conditions: &[KeyCondition]) -> Option<Action> {
    find_binding(key, conditions).map(|binding| binding.action)
}

/// The bindings that have a hint and whose first key is not shadowed by an earlier binding.
pub fn list_hints(conditions: &[KeyCondition]) -> impl Iterator<Item = &'static Binding> {
    let is_effective = |binding: &Binding| {
        find_binding(binding.keys[0], conditions).is_some_and(|found| found.condition == binding.condition)
    };
    BINDINGS.iter().filter(move |binding| !binding.hint.is_empty() && is_effective(binding))
}
