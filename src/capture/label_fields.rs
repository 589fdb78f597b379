//! The span fields that become labels, and a hint for each one that a filter hides from heapsift.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::{OnceBox, OnceRef};
use tracing_core::{LevelFilter, Metadata};

use crate::os;

/// Any further fields are labels too, but get no hint.
const MAX_FIELDS: usize = 16;

struct Field {
    name: &'static str,
    /// The first span with this field that the program has tried to make.
    tried: OnceRef<'static, Metadata<'static>>,
    /// Whether such a span has reached the layer, or the hint has been given.
    is_settled: AtomicBool,
}

static FIELDS: [OnceBox<Field>; MAX_FIELDS] = [const { OnceBox::new() }; _];

fn watched() -> impl Iterator<Item = &'static Field> {
    FIELDS.iter().map_while(OnceBox::get)
}

/// Those of a span's fields that may still need a hint.
fn unsettled_in(span: &Metadata<'_>) -> impl Iterator<Item = &'static Field> {
    let unsettled = watched().filter(|field| !field.is_settled.load(Relaxed));
    unsettled.filter(|field| span.fields().field(field.name).is_some())
}

/// Notes a field that a layer makes a label of.
pub(crate) fn watch(name: &'static str) {
    let new = || {
        let _uncounted = heapsift_allocator::Counting::off();
        Box::new(Field {
            name,
            tried: OnceRef::new(),
            is_settled: AtomicBool::new(false),
        })
    };
    _ = (FIELDS.iter()).any(|place| place.get_or_init(new).name == name);
}

/// Notes that the program has reached a span, which a filter may still turn off.
pub(crate) fn note_tried(span: &'static Metadata<'static>) {
    unsettled_in(span).for_each(|field| _ = field.tried.set(span));
}

/// Notes a span that has reached the layer.
pub(crate) fn note_made(span: &Metadata<'_>) {
    unsettled_in(span).for_each(|field| field.is_settled.store(true, Relaxed));
}

/// Warns once about each field that no span has set, if a filter is known to be the cause.
pub(super) fn warn_of_hidden() {
    let level = LevelFilter::current();
    for field in watched() {
        let warn = |hidden: Arguments<'_>| {
            if !field.is_settled.swap(true, Relaxed) {
                os::warn(format_args!(
                    "no span has set the label {:?}: the subscriber turns off {hidden}. Widen its \
                     global filter, or move that to the logger and add heapsift's layer last: \
                     .with(fmt::layer().with_filter(filter)).with(layer)",
                    field.name
                ));
            }
        };
        match (field.tried.get(), level.into_level()) {
            (Some(span), _) => warn(format_args!(
                "the span {:?} of {}",
                span.name(),
                span.target()
            )),
            (None, None) => warn(format_args!("every span")),
            (None, Some(finest)) if level < LevelFilter::INFO => {
                warn(format_args!("every span finer than {finest}"));
            }
            (None, Some(_)) => {}
        }
    }
}
