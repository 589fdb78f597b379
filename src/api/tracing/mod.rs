//! Spans as phases, and their fields as labels. It needs the feature `tracing`.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry()
//!     .with(heapsift::tracing::layer().labels(["tenant"]))
//!     .init();
//!
//! let _request = tracing::info_span!("request", tenant = "t1234").entered();
//! let body = vec![0u8; 4096]; // belongs to "request", with tenant=t1234
//! ```

mod entered;
mod fields;
mod role;

use std::any::TypeId;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use heapsift_allocator::recorder::NO_PHASE;
use heapsift_allocator::{Labels, now_ns};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::label::open::{self as open_labels, Effect};
use super::phase::open::{self as open_phases, Kind};
use crate::capture::labels::merged;
use crate::capture::{label_fields, phases};
use entered::Entered;
use fields::Fields;
use role::Surroundings;

/// A layer that makes each entered span a phase, inside that of its parent.
///
/// One span is one run. Its total time is from its first entry until it closes; its exclusive time
/// counts only the time for which it was entered. The limits are those of
/// [`phase`](super::phase::phase).
///
/// It records every enabled span. It enables spans of level `INFO` and above, unless a global
/// filter forbids that. It enables no events, and disables nothing.
pub fn layer() -> Layer {
    Layer {
        keys: Vec::new(),
        level: LevelFilter::INFO,
        surroundings: Surroundings::new(),
    }
}

/// The layer that [`layer`] returns.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is added to a subscriber"]
pub struct Layer {
    keys: Vec<&'static str>,
    level: LevelFilter,
    surroundings: Surroundings,
}

impl Layer {
    /// Turns the fields with these names into labels, in their span and the spans inside it. A
    /// field that is recorded later counts from then on. The limits are those of
    /// [`label`](super::label::label).
    pub fn labels(mut self, fields: impl IntoIterator<Item = &'static str>) -> Self {
        self.keys.extend(fields);
        self
    }

    /// Turns on spans as fine as `level`, in place of `INFO`. Their fields are then evaluated.
    ///
    /// ```
    /// let layer = heapsift::tracing::layer().turn_on_spans(tracing::Level::DEBUG);
    /// ```
    pub fn turn_on_spans(mut self, level: impl Into<LevelFilter>) -> Self {
        self.level = level.into();
        self
    }

    fn watch_fields(&self) {
        self.keys.iter().copied().for_each(label_fields::watch);
    }
}

/// What a span keeps.
struct SpanState {
    phase: u16,
    /// The labels that were in force where it was made.
    inherited: Option<Labels>,
    /// The inherited labels plus the span's own fields.
    labels: Option<Labels>,
    /// 0 until it is entered.
    start_ns: AtomicU64,
    exclusive_ns: AtomicU64,
}

impl SpanState {
    /// The labels inside the span, for a thread that enters it with the `outer` labels.
    fn labels_within(&self, outer: Option<Labels>) -> Option<Labels> {
        match (&outer, &self.labels) {
            (Some(_), None) => outer,
            (Some(_), Some(own)) if outer != self.inherited => Some(merged(outer.as_ref(), own)),
            _ => self.labels.clone(),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.surroundings.join(subscriber);
        self.watch_fields();
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        // `reload` calls this for a layer that it puts in, and not `on_layer`.
        self.watch_fields();
        self.surroundings.level_hint(self.level)
    }

    fn register_callsite(&self, callsite: &'static Metadata<'static>) -> Interest {
        // `reload` also tells a new layer about the spans that were registered before it was added.
        if callsite.is_span() && self.surroundings.has_joined() {
            label_fields::note_tried(callsite);
        }
        self.surroundings.vote(callsite, self.level);
        // Any other answer would filter for every layer.
        Interest::always()
    }

    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        if id == TypeId::of::<Self>() {
            return Some(ptr::from_ref(self).cast());
        }
        // The subscriber only tests a marker's pointer, and never reads it. It points to a valid
        // word anyway.
        static MARKER: u64 = 0;
        (self.surroundings.is_marked(id)).then_some(ptr::from_ref(&MARKER).cast())
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let of_parent = || {
            let parent = span.parent()?;
            let extensions = parent.extensions();
            extensions
                .get()
                .map(|state: &SpanState| (state.phase, state.labels.clone()))
        };
        let (outer, inherited) = match attributes.is_contextual() {
            true => (open_phases::innermost(), Labels::current()),
            false => of_parent().unwrap_or((NO_PHASE, None)),
        };
        let mut fields = Fields::new(&self.keys, inherited.as_ref());
        if fields.are_in(attributes.fields()) {
            label_fields::note_made(attributes.metadata());
            attributes.record(&mut fields);
        }
        let state = SpanState {
            phase: phases::child(outer, attributes.metadata().name()),
            labels: fields.finish().or_else(|| inherited.clone()),
            inherited,
            start_ns: AtomicU64::new(0),
            exclusive_ns: AtomicU64::new(0),
        };
        // `insert` would panic if the layer had been added twice.
        span.extensions_mut().replace(state);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        // A value's `Debug` is the program's code, so it must not run under the span's lock.
        let mut fields = Fields::new(&self.keys, None);
        values.record(&mut fields);
        let Some((new, span)) = fields.finish().zip(context.span(id)) else {
            return;
        };
        if let Some(state) = span.extensions_mut().get_mut::<SpanState>() {
            state.labels = Some(merged(state.labels.as_ref(), &new));
        }
        for entered in entered::find_all(id) {
            open_labels::add_to(entered.labels, &new);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id).filter(|_| entered::has_room()) else {
            return;
        };
        if let Some(state) = span.extensions().get::<SpanState>() {
            let now = now_ns();
            if state.start_ns.load(Relaxed) == 0 {
                state.start_ns.store(now, Relaxed);
            }
            entered::push(Entered {
                span: id.into_u64(),
                labels: open_labels::enter(
                    state.labels_within(Labels::current()),
                    Effect::Adds(state.labels.clone()),
                ),
                phase: open_phases::enter(state.phase, Kind::Poll, now),
            });
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(entered) = entered::remove(id) else {
            return;
        };
        open_labels::leave(entered.labels);
        let exclusive_ns = open_phases::leave(entered.phase, now_ns());
        if let Some(span) = context.span(id)
            && let Some(state) = span.extensions().get::<SpanState>()
        {
            state.exclusive_ns.fetch_add(exclusive_ns, Relaxed);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let state = context
            .span(&id)
            .and_then(|span| span.extensions_mut().remove::<SpanState>());
        if let Some(state) = state
            && let start_ns @ 1.. = state.start_ns.into_inner()
        {
            phases::add_run(
                state.phase,
                now_ns().saturating_sub(start_ns),
                state.exclusive_ns.into_inner(),
            );
        }
    }
}
