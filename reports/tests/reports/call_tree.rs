//! The call tree against a list of its paths.

use heapsift_reports::CallTree;
use proptest::prelude::*;

type Paths = Vec<(Vec<&'static str>, u64)>;

fn assert_holds(tree: &CallTree, paths: &Paths) {
    let weight = |matches: &dyn Fn(&[&str]) -> bool| -> u64 {
        paths
            .iter()
            .filter(|(path, _)| matches(path))
            .map(|(_, weight)| weight)
            .sum()
    };
    assert_eq!(tree.total(), weight(&|_| true));
    assert!(
        paths
            .iter()
            .all(|(path, _)| tree.find(path).is_some() != path.is_empty())
    );
    let mut here = Vec::new();
    for (depth, node) in tree.walk() {
        here.truncate(depth);
        assert_eq!(
            node.parent().map(|parent| parent.name()),
            here.last().copied()
        );
        here.push(node.name());
        assert_eq!(
            node.inclusive_weight(),
            weight(&|path| path.starts_with(&here))
        );
        assert_eq!(node.self_weight(), weight(&|path| path == here));
        assert!(
            node.children()
                .is_sorted_by_key(|child| u64::MAX - child.inclusive_weight())
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn both_directions_match_the_paths(
        mut paths in prop::collection::vec((prop::collection::vec(prop::sample::select(vec!["a", "b", "c"]), 0..6), 1..1000_u64), 0..30),
    ) {
        let mut tree = CallTree::new();
        tree.add(["stale"], 1);
        tree.reset();
        paths.iter().for_each(|(path, weight)| tree.add(path, *weight));
        assert_holds(&tree, &paths);
        paths.iter_mut().for_each(|(path, _)| path.reverse());
        assert_holds(&tree.inverted(), &paths);
    }
}

#[test]
fn it_prints_heaviest_first() {
    let mut tree = CallTree::new();
    tree.add(["main", "light\n"], 25);
    tree.add(["main", "heavy"], 75);
    assert_eq!(
        tree.to_string(),
        "100 100.0%   0  main\n 75  75.0%  75    heavy\n 25  25.0%  25    light\\n\n"
    );
}
