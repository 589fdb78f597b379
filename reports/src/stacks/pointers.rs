//! Which kinds of pointer a container's type arguments show.

use super::type_name;

const BORROWED: [&str; 4] = ["&", "*const ", "*mut ", "core::ptr::non_null::NonNull<"];
/// These own what their own arguments do, and nothing more.
const WRAPPERS: [&str; 5] = ["Option", "Cell", "RefCell", "Mutex", "RwLock"];
/// Arguments that are nested deeper count as other types.
const MAX_DEPTH: u32 = 8;

/// The default is that of an unknown type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pointers {
    pub(crate) has_weak: bool,
    pub(crate) has_counted: bool,
    pub(crate) has_borrowed: bool,
    /// Whether the arguments have only weak pointers, borrowed pointers and plain numbers.
    pub(crate) owns_nothing: bool,
    /// Whether every argument shows what its pointers are, as no struct of the program's does.
    pub(crate) is_clear: bool,
}

impl Pointers {
    pub(super) fn of(arguments: &[&str]) -> Self {
        let mut all = Self {
            owns_nothing: true,
            is_clear: true,
            ..Self::default()
        };
        arguments.iter().for_each(|it| all.add(it, 0));
        // Plain numbers may be addresses, and `String` has no arguments.
        all.owns_nothing &= all.has_weak || all.has_borrowed;
        all
    }

    fn add(&mut self, name: &str, depth: u32) {
        let (path, arguments) = type_name::split(name);
        let last = path.rsplit("::").next().unwrap_or_default();
        let is_std = ["alloc::", "core::", "std::"]
            .iter()
            .any(|it| path.starts_with(it));
        let tuple = name.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        let parts = tuple
            .map(type_name::arguments)
            .or((is_std && WRAPPERS.contains(&last)).then_some(arguments));
        if BORROWED.iter().any(|it| name.starts_with(it)) {
            self.has_borrowed = true;
        } else if let Some(parts) = parts.filter(|_| depth < MAX_DEPTH) {
            parts.iter().for_each(|it| self.add(it, depth + 1));
        } else if is_std && last == "Weak" {
            self.has_weak = true;
        } else if name.contains("::") {
            self.has_counted |= is_std && ["Arc", "Rc"].contains(&last);
            self.is_clear &= is_std;
            self.owns_nothing = false;
        }
    }
}

#[test]
fn a_type_owns_nothing_only_if_all_its_pointers_are_weak_or_borrowed() {
    let weak = "alloc::sync::Weak<app::Part, alloc::alloc::Global>";
    for (arguments, owns_nothing, is_clear) in [
        (&["u64", weak][..], true, true),
        (&["(u32, core::option::Option<&app::Part>)"], true, true),
        (&["alloc::string::String", weak], false, true),
        (&["alloc::vec::Vec<&app::Part>"], false, true),
        (&["usize"], false, true),
        (&["app::Weak<app::Part>"], false, false),
    ] {
        let found = Pointers::of(arguments);
        assert_eq!(
            (found.owns_nothing, found.is_clear),
            (owns_nothing, is_clear),
            "{arguments:?}"
        );
    }
}
