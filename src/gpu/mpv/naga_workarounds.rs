//! Valid GLSL that naga's front end gets wrong, and that published shaders use.

use std::collections::BTreeSet;

use naga::{Block, Expression, Function, Handle, Module, Span, Statement, TypeInner};
use pp_rs::pp::Preprocessor;
use pp_rs::token::{Punct, TokenValue};

/// naga takes a `for` condition that starts with a type, as in `float(i) < n`, for a declaration. A `+` before
/// it changes nothing else.
pub(super) fn loop_conditions(source: &str, most_tokens: usize) -> String {
    let tokens: Vec<_> = Preprocessor::new(source).map_while(Result::ok).take(most_tokens).collect();
    let (mut places, mut in_header) = (BTreeSet::new(), false);
    for window in tokens.windows(3) {
        match [&window[0].value, &window[1].value, &window[2].value] {
            [TokenValue::Ident(word), ..] if word == "for" => in_header = true,
            [TokenValue::Punct(Punct::Semicolon), TokenValue::Ident(word), TokenValue::Punct(Punct::LeftParen)]
                if in_header && ["float", "int", "uint"].contains(&&**word) =>
            {
                let place = window[1].location.start as usize;
                places.extend(source.get(place..).is_some_and(|rest| rest.starts_with(word)).then_some(place));
                in_header = false;
            }
            [TokenValue::Punct(Punct::Semicolon), ..] => in_header = false,
            _ => {}
        }
    }
    let bounds: Vec<usize> = [0].into_iter().chain(places).chain([source.len()]).collect();
    bounds.windows(2).map(|part| &source[part[0]..part[1]]).collect::<Vec<_>>().join("+")
}

/// A function may return only from inside a loop. naga ends it with an empty `return`, and then refuses that.
pub(super) fn last_returns(module: &mut Module) {
    for (_, Function { result, expressions, body, .. }) in module.functions.iter_mut() {
        let mut returns_a_value = false;
        visit(body, &mut |statement, _| returns_a_value |= matches!(statement, Statement::Return { value: Some(_) }));
        let Some(result) = result.as_ref().filter(|_| returns_a_value) else { continue };
        visit(body, &mut |statement, span| {
            // The user's own have a span, and are mistakes.
            if let Statement::Return { value: value @ None } = statement
                && !span.is_defined()
            {
                *value = Some(expressions.append(Expression::ZeroValue(result.ty), Span::UNDEFINED));
            }
        });
    }
}

/// The first call that passes a component or an element as `out` or `inout`, on which naga's back ends panic.
pub(super) fn component_as_output(module: &mut Module) -> Option<Span> {
    let is_pointer = |ty| matches!(module.types[ty].inner, TypeInner::Pointer { .. });
    let outputs = |function: &Function| function.arguments.iter().map(|argument| is_pointer(argument.ty)).collect();
    let outputs: Vec<Vec<bool>> = module.functions.iter().map(|(_, function)| outputs(function)).collect();
    let mut found = None;
    for (_, Function { expressions, body, .. }) in module.functions.iter_mut() {
        let is_part = |argument: &Handle<Expression>| {
            matches!(expressions[*argument], Expression::Access { .. } | Expression::AccessIndex { .. })
        };
        visit(body, &mut |statement, span| {
            if let Statement::Call { function, arguments, .. } = statement
                && arguments
                    .iter()
                    .zip(&outputs[function.index()])
                    .any(|(argument, &output)| output && is_part(argument))
            {
                found.get_or_insert(span);
            }
        });
    }
    found
}

fn visit(block: &mut Block, visitor: &mut dyn FnMut(&mut Statement, Span)) {
    for (statement, span) in block.span_iter_mut() {
        visitor(statement, span.map_or(Span::UNDEFINED, |span| *span));
        match statement {
            Statement::Block(inner) => visit(inner, visitor),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(|inner| visit(inner, visitor));
            }
            Statement::Switch { cases, .. } => cases.iter_mut().for_each(|case| visit(&mut case.body, visitor)),
            _ => {}
        }
    }
}
