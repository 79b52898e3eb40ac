//! Handlebars templates: the user's, and the built-in pages.

use std::io;

use handlebars::template::{Parameter, Template as Tree, TemplateElement};
use handlebars::{Handlebars, handlebars_helper};
use serde_json::Value;

use super::json;
use crate::object::text::{one_line, printable_lines};
use crate::report::view::types::Report;
use crate::report::words::markup;

/// Handlebars recurses through blocks and subexpressions, and a stack overflow cannot be caught.
const MAX_NESTING: usize = 50;
const MAX_OPENERS: usize = 10_000;
const STACK_PER_OPENER: usize = 32 << 10;
const MAX_OUTPUT_BYTES: usize = 256 << 20;
const NAME: &str = "template";

handlebars_helper!(to_json: |value: Json| value.to_string());

pub struct Template(Handlebars<'static>);

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        let openers = text.matches(['(', '[', '{']).count();
        if openers > MAX_OPENERS {
            return Err(format!(
                "it has more than {MAX_OPENERS} opening brackets, which could be nested too deep"
            ));
        }
        let parse = || {
            let template = Self::with_escape(text, markup)?;
            template
                .0
                .get_template(NAME)
                .map_or(Ok(()), |tree| check_nesting(tree, 0))?;
            Ok(template)
        };
        // The depth is known only after parsing, which recurses too. So parse on a thread whose
        // stack fits the deepest possible nesting.
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size((1 << 20) + openers * STACK_PER_OPENER);
            let parsing = thread
                .spawn_scoped(scope, parse)
                .map_err(|error| error.to_string())?;
            parsing
                .join()
                .unwrap_or_else(|_| Err("it cannot be read".to_owned()))
        })
    }

    pub(super) fn with_escape(text: &str, escape: fn(&str) -> String) -> Result<Self, String> {
        let mut registry = Handlebars::new();
        registry.register_escape_fn(escape);
        registry.register_helper("json", Box::new(to_json));
        registry
            .register_template_string(NAME, text)
            .map_err(|error| {
                let line = error
                    .pos()
                    .map(|(line, _)| format!("line {line}: "))
                    .unwrap_or_default();
                format!("{line}{}", one_line(&error.reason().to_string()))
            })?;
        Ok(Self(registry))
    }

    pub fn render(&self, report: &Report) -> Result<String, String> {
        let mut data = json::value(report);
        make_printable(&mut data);
        self.fill(&data)
    }

    pub(super) fn fill(&self, data: &Value) -> Result<String, String> {
        let mut output = BoundedOutput::default();
        self.0
            .render_to_write(NAME, data, &mut output)
            .map_err(|error| {
                let line = error
                    .line_no
                    .map(|line| format!("line {line}: "))
                    .unwrap_or_default();
                format!("{line}{}", error.reason())
            })?;
        String::from_utf8(output.0).map_err(|error| error.to_string())
    }
}

/// Rejects partials and deep nesting, which could overflow the stack during rendering.
fn check_nesting(template: &Tree, depth: usize) -> Result<(), String> {
    for (index, element) in template.elements.iter().enumerate() {
        let line = template.mapping.get(index).map_or(1, |position| position.0);
        check_element(element, line, depth)?;
    }
    Ok(())
}

fn check_element(element: &TemplateElement, line: usize, depth: usize) -> Result<(), String> {
    let helper = match element {
        TemplateElement::RawString(_) | TemplateElement::Comment(_) => return Ok(()),
        TemplateElement::Expression(helper)
        | TemplateElement::HtmlExpression(helper)
        | TemplateElement::HelperBlock(helper) => helper,
        // An inline partial does nothing until it is included.
        TemplateElement::DecoratorBlock(inline)
            if inline.hash.is_empty()
                && !inline
                    .params
                    .iter()
                    .chain([&inline.name])
                    .any(is_subexpression) =>
        {
            return Ok(());
        }
        _ => return Err(format!("line {line}: partials are not supported")),
    };
    if depth > MAX_NESTING {
        return Err(format!(
            "line {line}: blocks and expressions are nested more than {MAX_NESTING} deep"
        ));
    }
    for parameter in helper
        .params
        .iter()
        .chain(helper.hash.values())
        .chain([&helper.name])
    {
        if let Parameter::Subexpression(inner) = parameter {
            check_element(&inner.element, line, depth + 1)?;
        }
    }
    // Each link of an `else if` chain is nested in the one before.
    helper
        .template
        .iter()
        .chain(&helper.inverse)
        .try_for_each(|block| check_nesting(block, depth + 1))
}

fn is_subexpression(parameter: &Parameter) -> bool {
    matches!(parameter, Parameter::Subexpression(_))
}

/// Fails beyond `MAX_OUTPUT_BYTES`, since nested loops can produce huge output.
#[derive(Default)]
struct BoundedOutput(Vec<u8>);

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::Error::other(format!(
                "it prints more than {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Escapes terminal control characters in the data, since `{{{triple braces}}}` bypass the
/// template's escape function.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable_lines(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(map) => {
            *map = std::mem::take(map)
                .into_iter()
                .map(|(key, member)| (printable_lines(&key).into_owned(), member))
                .collect();
            map.values_mut().for_each(make_printable);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_overflow_the_stack_is_refused() {
        let refusal = |text: &str| Template::parse(text).err().unwrap();
        assert_eq!(refusal("a\n{{> a}}"), "line 2: partials are not supported");
        assert!(refusal(&"{{#if a}}".repeat(100_000)).contains("nested"));
        assert!(refusal(&format!("{{{{not {}", "(not ".repeat(100_000))).contains("nested"));
        assert_eq!(
            refusal("{{#*inline \"a\"}}{{\n> a}}{{/inline}}{{\t> a}}"),
            "line 2: partials are not supported"
        );
        for (opening, closing) in [
            ("{{\n#if a}}{{!-- {{/if}} --}}", "{{/if}}"),
            ("{{^if a}}", "{{/if}}"),
            ("{{#if \"}}\"}}", "{{/if}}"),
        ] {
            assert!(
                Template::parse(&(opening.repeat(900) + &closing.repeat(900))).is_err(),
                "{opening}"
            );
        }
        let chain = format!("{{{{#if a}}}}{}{{{{/if}}}}", "{{else\nif b}}".repeat(4000));
        assert!(refusal(&chain).contains("nested more than"));
        let calls = format!(
            "{{{{not \"}}}}\" {}a{}}}}}",
            "(not ".repeat(9000),
            ")".repeat(9000)
        );
        assert!(refusal(&calls).contains("nested more than"));
        assert!(Template::parse(&"{{#if a}}{{/if}}".repeat(200)).is_ok());
    }
}
