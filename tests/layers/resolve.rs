//! Follows a path through imports and re-exports to the module that defines its item.
//!
//! It goes by names alone, so it doesn't see which file's `impl` has a method that is called.

use crate::modules::{Crate, ModuleId, ROOT};
use crate::paths::GLOB;

#[derive(Clone, Copy)]
enum Target {
    Module(ModuleId),
    ItemOf(ModuleId),
    OtherCrate,
}

/// The modules that define what `path` names in module `from`. There are several if `cfg` chooses,
/// and none if the path names a module or leaves the crate. A glob counts as an item of its module.
pub(crate) fn definers(krate: &Crate, from: ModuleId, path: &[String]) -> Vec<ModuleId> {
    let mut resolver = Resolver {
        krate,
        in_progress: Vec::new(),
    };
    let definer = |target| match target {
        Target::ItemOf(module) => Some(module),
        Target::Module(_) | Target::OtherCrate => None,
    };
    let targets = resolver.resolve(from, path);
    targets.into_iter().filter_map(definer).collect()
}

struct Resolver<'a> {
    krate: &'a Crate,
    /// The imports that are being followed. One may lead back to itself, as `use dump::dump` does.
    in_progress: Vec<(ModuleId, usize)>,
}

impl Resolver<'_> {
    fn resolve(&mut self, from: ModuleId, path: &[String]) -> Vec<Target> {
        let mut targets = vec![Target::Module(from)];
        for (index, name) in path.iter().enumerate() {
            let is_module = |target: &Target| matches!(target, Target::Module(_));
            // A function may share its name with a module, but only the module has members.
            if targets.iter().any(is_module) {
                targets.retain(is_module);
            }
            let step = |target| match target {
                Target::Module(module) => match self.look_up(module, name) {
                    found if !found.is_empty() => found,
                    _ if index == 0 => vec![Target::OtherCrate],
                    // The code compiles, so a macro must have defined the item.
                    _ => vec![Target::ItemOf(module)],
                },
                other => vec![other],
            };
            targets = targets.into_iter().flat_map(step).collect();
        }
        targets
    }

    fn look_up(&mut self, id: ModuleId, name: &str) -> Vec<Target> {
        let modules = &self.krate.modules;
        let module = &modules[id];
        match name {
            "crate" => return vec![Target::Module(ROOT)],
            "self" => return vec![Target::Module(id)],
            "super" => return Vec::from_iter(module.parent.map(Target::Module)),
            GLOB => return vec![Target::ItemOf(id)],
            _ => {}
        }
        let is_child =
            |&child: &usize| modules[child].parent == Some(id) && modules[child].name == name;
        let mut found = Vec::from_iter((0..modules.len()).filter(is_child).map(Target::Module));
        if module.contents.defined.iter().any(|it| it == name) {
            found.push(Target::ItemOf(id));
        }
        found.extend(self.follow_imports(id, name, |this, path| this.resolve(id, path)));
        if !found.is_empty() {
            return found;
        }
        self.follow_imports(id, GLOB, |this, path| {
            let sources = this.resolve(id, &path[..path.len() - 1]);
            let look_inside = |source| match source {
                Target::Module(source) => this.look_up(source, name),
                _ => Vec::new(),
            };
            sources.into_iter().flat_map(look_inside).collect()
        })
    }

    /// Calls `follow` with the path of each import of the module that binds `name`.
    fn follow_imports(
        &mut self,
        id: ModuleId,
        name: &str,
        follow: impl Fn(&mut Self, &[String]) -> Vec<Target>,
    ) -> Vec<Target> {
        let mut found = Vec::new();
        let imports = &self.krate.modules[id].contents.imported;
        for (index, (bound, path)) in imports.iter().enumerate() {
            if bound == name && !self.in_progress.contains(&(id, index)) {
                self.in_progress.push((id, index));
                found.extend(follow(self, path));
                self.in_progress.pop();
            }
        }
        found
    }
}
