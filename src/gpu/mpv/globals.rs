//! naga silently drops a global variable's initialiser unless it is constant, and shaders do write
//! `vec2 step = 2.0 * HOOKED_pt;` outside any function. So `main` repeats each as an assignment.

use std::collections::HashSet;

use pp_rs::pp::Preprocessor;
use pp_rs::token::{Punct, TokenValue};

/// The line of `shaders/mpv/pass.glsl` after which the assignments go.
const MARKER: &str = "// The user's globals:\n";

#[derive(Default)]
pub(super) struct Globals {
    assignments: String,
    /// Those that cannot be repeated: lists in braces, and declarations that a macro makes.
    pub must_be_constant: HashSet<String>,
}

impl Globals {
    pub fn find(source: &str) -> Self {
        let (mut globals, mut depth, mut is_const) = (Self::default(), 0usize, false);
        // The variable being declared, and where its initialiser starts.
        let (mut name, mut start) = (String::new(), None);
        for token in Preprocessor::new(source).map_while(Result::ok) {
            match token.value {
                TokenValue::Punct(Punct::LeftParen | Punct::LeftBracket | Punct::LeftBrace) => depth += 1,
                TokenValue::Punct(Punct::RightParen | Punct::RightBracket | Punct::RightBrace) => {
                    depth = depth.saturating_sub(1);
                }
                _ if depth > 0 => {}
                TokenValue::Ident(word) if word == "const" => is_const = true,
                TokenValue::Ident(word) if start.is_none() => name = word,
                TokenValue::Punct(Punct::Equal) if start.is_none() && !is_const => start = Some(token.location.end),
                TokenValue::Punct(end @ (Punct::Comma | Punct::Semicolon)) => {
                    if let Some(start) = start.take() {
                        globals.add(&name, source, start as usize..token.location.start as usize);
                    }
                    is_const &= end == Punct::Comma;
                }
                _ => {}
            }
        }
        globals
    }

    fn add(&mut self, name: &str, source: &str, value: std::ops::Range<usize>) {
        let line = source.get(..value.start).and_then(|before| before.rsplit('\n').next());
        let plain = line.is_some_and(|line| !line.contains('#'));
        match source.get(value).filter(|value| plain && !value.contains(['{', '#'])) {
            Some(value) => self.assignments.extend([name, " = ", value, ";\n"]),
            None => _ = self.must_be_constant.insert(name.to_owned()),
        }
    }

    /// Everything before `main` keeps its place.
    pub fn assigned_in_main(&self, source: &str) -> String {
        let (before, after) = source.rsplit_once(MARKER).unwrap_or((source, ""));
        [before, &self.assignments, after].concat()
    }
}
