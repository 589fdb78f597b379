//! Our own walker. It learns each return address's rule once from `.eh_frame`, and then needs
//! neither frame pointers nor the system's unwinder.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;
mod cfi;
mod image;
mod registry;
mod rule;
mod stack;
mod trail;

pub(crate) use image::prepare;
pub(crate) use registry::modules;
pub(super) use stack::Bounds;
pub(crate) use trail::Path;
pub(super) use trail::Trail;

use super::TAG_SHIFT;
use crate::lock::{Lock, RawLock};
use crate::tables::index::{Index, Writer};
use image::Image;
use rule::{Registers, Rule};

/// Whether snapshots list the modules that frames lie in.
pub const KNOWS_MODULES: bool = true;

/// Past this many return addresses, a new one's rule is read afresh at each walk.
const MAX_RULES: usize = 32 << 10;
pub(super) const MAX_BYTES: usize = Index::max_bytes(MAX_RULES) + registry::MAX_BYTES;

/// By tagged return address.
static RULES: Index = Index::new();
static RULE_WRITER: Lock<Writer> = Lock::new(Writer::new());

/// The registers of a frame that is still running: the frames inside it are the profiler's.
pub(crate) struct Here(Registers);

impl Here {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(arch::registers())
    }
}

#[inline(always)]
pub(super) fn walk<'a>(trail: &'a mut Trail, here: &Here, bounds: &mut Bounds) -> Path<'a> {
    let sp = here.0.sp;
    let (rules, own_stack) = (RULES.view(), bounds.own_stack(sp));
    let bounds = &*bounds;
    let rule_of = |pc| match rules.get(pc) {
        Some(rule) => (pc, Rule::from_bits(rule)),
        None => find_rule(pc, bounds),
    };
    match own_stack {
        Some(stack) => trail.walk(&here.0, stack, rule_of),
        None => walk_foreign(trail, &here.0, &rule_of),
    }
}

#[cold]
fn walk_foreign<'a>(
    trail: &'a mut Trail,
    start: &Registers,
    rule_of: &dyn Fn(u64) -> (u64, Rule),
) -> Path<'a> {
    trail.forget();
    trail.walk(start, stack::Foreign::above(start.sp), rule_of)
}

/// For a return address that is new, or in a module that could be unloaded. Gives its tagged form.
#[cold]
#[inline(never)]
fn find_rule(pc: u64, bounds: &Bounds) -> (u64, Rule) {
    let found = bounds.has_headroom().then(|| look_up(pc, bounds));
    found.flatten().unwrap_or((pc, Rule::UNKNOWN.passing()))
}

/// Never inlined, so that its large frame is made only once there is known to be room.
#[inline(never)]
fn look_up(pc: u64, bounds: &Bounds) -> Option<(u64, Rule)> {
    // The return address may be the first of the next function; the byte before is the call's.
    let image = Image::containing(pc - 1)?;
    let frame = pc | registry::tag_of(&image)? << TAG_SHIFT;
    // With no build id, a rebuilt library may have the same fingerprint and yet other rules.
    if frame != pc && image.build_id().is_none() {
        return Some((
            frame,
            cfi::rule_at(&image, pc - 1)
                .unwrap_or(Rule::UNKNOWN)
                .passing(),
        ));
    }
    let rule = RULES.get(frame).map(Rule::from_bits).unwrap_or_else(|| {
        let rule = match cfi::rule_at(&image, pc - 1) {
            Some(rule) => rule,
            None if cfg!(target_env = "musl") && bounds.starts_with(pc) => Rule::OUTERMOST,
            None => Rule::UNKNOWN,
        };
        if let Some(mut writer) = RULE_WRITER.lock()
            && RULES.get(frame).is_none()
        {
            RULES.insert(&mut writer, frame, rule.bits(), MAX_RULES);
        }
        rule
    });
    Some((frame, if frame == pc { rule } else { rule.passing() }))
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    [registry::lock(), &RULE_WRITER.raw].into_iter()
}
