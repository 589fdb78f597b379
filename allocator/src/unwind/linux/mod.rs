//! Our own walker. It learns each return address's rule once from `.eh_frame`, and then needs
//! neither frame pointers nor the system's unwinder.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;
mod cfi;
mod image;
mod modules;
mod rule;
mod rule_cache;
mod stack;
mod walk;

use std::cell::Cell;

use image::Loader;
use modules::ModuleList;
use rule::{Registers, Rule};
use rule_cache::RuleCache;
pub(super) use stack::StackBounds;
pub(super) use walk::WalkCache;

use super::trace::{Module, StackTrace, TAG_SHIFT};
use crate::sys::SavedErrno;

/// Whether snapshots list the modules that frames lie in.
pub const KNOWS_MODULES: bool = true;

/// The registers of a frame that is still running: the frames inside it are the profiler's.
pub(crate) struct WalkStart(Registers);

impl WalkStart {
    #[inline(always)]
    pub(crate) fn here() -> Self {
        Self(arch::registers())
    }
}

/// What walks have learned about the program's code.
pub(super) struct Code {
    /// By tagged return address.
    rules: RuleCache,
    modules: ModuleList,
    loader: Loader,
}

impl Code {
    pub(super) const MAX_BYTES: usize = RuleCache::MAX_BYTES + ModuleList::MAX_BYTES;

    pub(super) const fn new() -> Self {
        Self {
            rules: RuleCache::new(),
            modules: ModuleList::new(),
            loader: Loader::new(),
        }
    }

    pub(super) fn prepare(&self) {
        self.loader.prepare();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn walk<'a>(
        &self,
        cache: &'a mut WalkCache,
        start: &WalkStart,
        bounds: &mut StackBounds,
    ) -> StackTrace<'a> {
        let (rules, own_stack) = (self.rules.newest(), bounds.own_stack(start.0.sp));
        let (bounds, last_tag) = (&*bounds, Cell::new(0));
        let rule_of = |pc| match rules.get(pc) {
            Some(rule) => (pc, rule),
            None => self.find_rule(pc, bounds, &last_tag),
        };
        match own_stack {
            Some(stack) => cache.walk(&start.0, stack, rule_of),
            None => walk_foreign(cache, &start.0, &rule_of),
        }
    }

    /// The tagged form and the rule of a return address that is new, or in a module that could be
    /// unloaded. `last_tag` is that of a library which this walk has already found to be loaded.
    #[cold]
    #[inline(never)]
    fn find_rule(&self, pc: u64, bounds: &StackBounds, last_tag: &Cell<u64>) -> (u64, Rule) {
        let frame = pc | last_tag.get() << TAG_SHIFT;
        if let Some(rule) = (frame != pc).then(|| self.rules.get(frame)).flatten() {
            return (frame, rule.transient());
        }
        if let Some(rule) = self.rules.get(pc) {
            return (pc, rule);
        }
        let _errno = SavedErrno::new();
        let found = bounds.has_headroom().then(|| self.read_rule(pc, bounds));
        let (frame, rule) = found.flatten().unwrap_or((pc, Rule::UNKNOWN.transient()));
        last_tag.set(frame >> TAG_SHIFT);
        (frame, rule)
    }

    /// It is never inlined, so that its large frame is made only after the check for stack space.
    #[inline(never)]
    fn read_rule(&self, pc: u64, bounds: &StackBounds) -> Option<(u64, Rule)> {
        // The return address may be the first of the next function; the byte before is the call's.
        let image = self.loader.image_containing(pc - 1)?;
        let frame = pc | self.modules.tag_of(&image, &self.loader)? << TAG_SHIFT;
        // With no build id, a rebuilt library may have the same fingerprint but different rules.
        let may_cache = frame == pc || image.build_id().is_some();
        let rule = self.rules.get(frame).unwrap_or_else(|| {
            let rule = match cfi::rule_at(&image, pc - 1) {
                Some(rule) => rule,
                None if cfg!(target_env = "musl") && bounds.starts_with(pc) => Rule::OUTERMOST,
                None => Rule::UNKNOWN,
            };
            if may_cache {
                self.rules.insert(frame, rule);
            }
            rule
        });
        Some((frame, if frame == pc { rule } else { rule.transient() }))
    }

    pub(super) fn modules(&self) -> Vec<Module> {
        // The executable is listed even if no stack has passed through it.
        if let Some(executable) = self.loader.image_containing(image::entry_point()) {
            self.modules.tag_of(&executable, &self.loader);
        }
        self.modules.to_vec()
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.rules.mapped_bytes()
    }
}

#[cold]
fn walk_foreign<'a>(
    cache: &'a mut WalkCache,
    start: &Registers,
    rule_of: &dyn Fn(u64) -> (u64, Rule),
) -> StackTrace<'a> {
    let _errno = SavedErrno::new();
    cache.forget();
    cache.walk(start, stack::Foreign::above(start.sp), rule_of)
}
