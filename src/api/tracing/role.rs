//! The layer's part in a subscriber's filtering: to turn on its spans, and to change nothing else.
//!
//! `tracing-subscriber` has no neutral layer. One without a filter asks for everything, which turns
//! on every event beside loggers that have filters of their own. One with a filter of its own turns
//! off the level of a global filter, if a logger without a filter is added after both. So the layer
//! takes the role that suits the layers around it. The rules are those of `Layered::pick_interest`
//! and `Layered::pick_level_hint`.
//!
//! A subscriber learns what kind a layer is by downcasting it to private marker types.

use std::any::TypeId;
use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tracing_core::{Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::{Context, Filter, Identity};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Like a layer with a filter of its own, which wants spans and no events.
    Filtered,
    /// Like a layer with no filter. Another such layer already asks for all that it could.
    Unfiltered,
    /// It asks for no level, and the layer after it knows that from its kind.
    Silent,
    /// Like a layer that is `None`. It is inside `reload`, `with_filter` or the like, which hides
    /// its kind.
    Absent,
}

/// The layers that were added before this one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Before {
    /// It has not been added yet, or `reload` has put it in.
    Unknown,
    Nothing,
    /// Only layers that are `None`.
    AbsentLayers,
    /// At least one has a filter of its own.
    FilteredLayers,
    UnfilteredLayers,
}

/// What the layer knows of its subscriber. It changes only while that is being built.
#[derive(Debug)]
pub(super) struct Surroundings {
    markers: Markers,
    before: Before,
    is_after_and_then: AtomicBool,
    /// How many layers asked for this layer's kind as they were added, including itself. A filtered
    /// layer answers for all layers before it. So if a third layer asks, the second has no filter
    /// of its own.
    askers: AtomicUsize,
    /// A `Vec` asks twice for one layer, so only a question at a new address counts. Adding a layer
    /// moves the earlier ones, unless they are on the heap.
    last_asked_at: AtomicUsize,
}

impl Surroundings {
    pub(super) fn new() -> Self {
        Self {
            markers: Markers::find(),
            before: Before::Unknown,
            is_after_and_then: AtomicBool::new(false),
            askers: AtomicUsize::new(0),
            last_asked_at: AtomicUsize::new(0),
        }
    }

    /// Takes note of the subscriber that the layer is being added to.
    pub(super) fn join<S: Subscriber + for<'a> LookupSpan<'a>>(&mut self, subscriber: &mut S) {
        // SAFETY: the pointer is not used.
        let has = |marker| unsafe { subscriber.downcast_raw(marker) }.is_some();
        let is_off = subscriber.max_level_hint() == Some(LevelFilter::OFF);
        self.before = if TypeId::of::<S>() == TypeId::of::<Registry>() {
            Before::Nothing
        } else if self.markers.filtered.is_some_and(has) {
            Before::FilteredLayers
        } else if is_off && self.markers.absent.is_some_and(has) {
            Before::AbsentLayers
        } else {
            Before::UnfilteredLayers
        };
        if self.before == Before::Nothing {
            // Only then does the registry collect what filters want. Other subscribers may panic here.
            subscriber.register_filter();
        }
    }

    pub(super) fn has_joined(&self) -> bool {
        self.before != Before::Unknown
    }

    fn role(&self) -> Role {
        match (self.before, self.askers.load(Relaxed)) {
            (Before::UnfilteredLayers, _) => Role::Unfiltered,
            // Directly on the registry, `and_then` keeps only the level of its last layer.
            (Before::Nothing, _) if self.is_after_and_then.load(Relaxed) => Role::Unfiltered,
            (Before::Unknown, _) | (_, 0) => Role::Absent,
            (Before::Nothing | Before::AbsentLayers, 3..) => Role::Silent,
            _ => Role::Filtered,
        }
    }

    /// The finest level that the layer asks for; `None` leaves that to the others.
    pub(super) fn level_hint(&self, level: LevelFilter) -> Option<LevelFilter> {
        match self.role() {
            Role::Filtered => Some(level),
            Role::Unfiltered => None,
            Role::Silent | Role::Absent => Some(LevelFilter::OFF),
        }
    }

    /// Tells the registry whether the layer wants a callsite.
    pub(super) fn vote(&self, callsite: &'static Metadata<'static>, level: LevelFilter) {
        // A vote that no registry collects would count for the thread's next callsite.
        let is_collected = matches!(self.before, Before::Nothing | Before::FilteredLayers);
        if is_collected && self.role() == Role::Filtered {
            Filtered::new(Identity::new(), SpansUpTo(level)).register_callsite(callsite);
        }
    }

    /// Whether the layer is of the kind that `marker` stands for.
    pub(super) fn is_marked(&self, marker: TypeId) -> bool {
        if Some(marker) != self.markers.filtered {
            return Some(marker) == self.markers.absent && self.role() == Role::Absent;
        }
        if !self.has_joined() {
            self.is_after_and_then.store(true, Relaxed);
            return true;
        }
        let address = ptr::from_ref(self).addr();
        if self.last_asked_at.swap(address, Relaxed) != address {
            self.askers.fetch_add(1, Relaxed);
        }
        self.before != Before::UnfilteredLayers && self.role() != Role::Silent
    }
}

/// A copy belongs to no subscriber yet.
impl Clone for Surroundings {
    fn clone(&self) -> Self {
        Self::new()
    }
}

struct SpansUpTo(LevelFilter);

impl SpansUpTo {
    fn wants(&self, callsite: &Metadata<'_>) -> bool {
        callsite.is_span() && *callsite.level() <= self.0
    }
}

impl Filter<Registry> for SpansUpTo {
    fn enabled(&self, callsite: &Metadata<'_>, _: &Context<'_, Registry>) -> bool {
        self.wants(callsite)
    }

    fn callsite_enabled(&self, callsite: &'static Metadata<'static>) -> Interest {
        match self.wants(callsite) {
            true => Interest::always(),
            false => Interest::never(),
        }
    }
}

/// The marker types of a layer that has a filter of its own, and of one that is `None`.
#[derive(Debug)]
struct Markers {
    filtered: Option<TypeId>,
    absent: Option<TypeId>,
}

impl Markers {
    /// The types are private. So this records which types a subscriber asks a layer for, and then
    /// tests those on real layers of each kind.
    fn find() -> Self {
        struct Listener(Rc<RefCell<Vec<TypeId>>>);
        impl Layer<Registry> for Listener {
            unsafe fn downcast_raw(&self, marker: TypeId) -> Option<*const ()> {
                self.0.borrow_mut().push(marker);
                None
            }
        }
        let asked = Rc::default();
        Layer::max_level_hint(&Listener(Rc::clone(&asked)).and_then(Identity::new()));
        let asked = asked.take();
        let marker_of = |layer: &dyn Layer<Registry>| {
            // SAFETY: the pointer is not used.
            (asked.iter().copied()).find(|&marker| unsafe { layer.downcast_raw(marker) }.is_some())
        };
        Self {
            filtered: marker_of(&Identity::new().with_filter(LevelFilter::OFF)),
            absent: marker_of(&None::<Identity>),
        }
    }
}
