//! syn parses generated Rust source files.

use crate::Work;
use crate::text::{joined, word};
use fastrand::Rng;

const FILES: usize = 30;
const TYPES_A_FILE: usize = 20;

pub(crate) fn prepare(mut rng: Rng) -> Work {
    let files: Vec<String> = (0..FILES)
        .map(|_| joined(&mut rng, TYPES_A_FILE, "\n", type_with_methods))
        .collect();
    Box::new(move || {
        let parse = |file: &String| syn::parse_file(file).expect("the input is Rust");
        files
            .iter()
            .map(|file| parse(file).items.len() as u64)
            .sum()
    })
}

/// The suffix keeps a name from being a keyword.
fn name(rng: &mut Rng) -> String {
    word(rng) + "_"
}

fn type_with_methods(rng: &mut Rng) -> String {
    let id = name(rng);
    let fields = joined(rng, 4, ", ", |rng| {
        format!("pub {}: {}", name(rng), ty(rng))
    });
    let methods = joined(rng, 3, "\n", method);
    format!(
        "#[derive(Clone, Debug)] pub struct {id}<T> {{ {fields} }}\n\
         impl<T: Clone + Send> {id}<T> {{ {methods} }}"
    )
}

fn ty(rng: &mut Rng) -> String {
    match rng.u8(..5) {
        0 => format!("Vec<{}>", ty(rng)),
        1 => format!("Result<{}, io::Error>", ty(rng)),
        2 => "&'static str".to_owned(),
        _ => name(rng),
    }
}

fn method(rng: &mut Rng) -> String {
    let (doc, id, argument, result) = (joined(rng, 6, " ", word), name(rng), ty(rng), ty(rng));
    let body = joined(rng, 3, "\n", |rng| {
        format!("let {} = {};", name(rng), expression(rng, 3))
    });
    format!("/// {doc}\npub fn {id}(&mut self, input: {argument}) -> {result} {{ {body} input }}")
}

fn expression(rng: &mut Rng, depth: u8) -> String {
    if depth == 0 || rng.u8(..4) == 0 {
        return if rng.bool() {
            name(rng)
        } else {
            rng.u16(..).to_string()
        };
    }
    let (id, a, b) = (
        name(rng),
        expression(rng, depth - 1),
        expression(rng, depth - 1),
    );
    match rng.u8(..5) {
        0 => format!("({a} + {b})"),
        1 => format!("self.{id}({a}, {b})?"),
        2 => format!("if {id} {{ {a} }} else {{ {b} }}"),
        3 => format!("match {id} {{ Some(x) => {a}, None => {b} }}"),
        _ => format!("{id}.iter().fold({a}, |sum, x| {b})"),
    }
}
