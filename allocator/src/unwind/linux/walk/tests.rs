//! Random stacks and rules. The stack is an array, so a wild read would be a panic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::memory::{LazyArray, TryCell};
use crate::unwind::backend::rule::{FrameLayout, Slot};

const BASE: u64 = 0x7000_0000;
const WORDS: usize = 96;
const FUNCTIONS: u64 = 6;

struct Array<'a>(&'a [u64], u64);

impl Stack for Array<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        let index = address.checked_sub(BASE).filter(|_| address >= self.1)? / 8;
        self.0.get(usize::try_from(index).ok()?).copied()
    }
}

fn rule() -> impl Strategy<Value = Rule> {
    let slot = prop_oneof![
        9 => (-3..0i64).prop_map(|words| Slot::FromEnd(8 * words)),
        1 => (-3..3i64).prop_map(|words| Slot::FromBase(8 * words)),
    ];
    let rare = || prop::bool::weighted(0.05);
    let layout = (
        prop::bool::weighted(0.3),
        0..6i64,
        rare(),
        slot.clone(),
        prop::option::of(slot),
        rare(),
    )
        .prop_map(
            |(base_is_fp, words, end_is_stored, return_address, fp, is_signal)| FrameLayout {
                base_is_fp,
                end: 8 * words,
                end_is_stored,
                return_address,
                fp,
                is_signal,
            },
        );
    prop_oneof![
        20 => layout.prop_map(|layout| Rule::new(layout).unwrap()),
        1 => Just(Rule::OUTERMOST),
        1 => Just(Rule::UNKNOWN),
        1 => any::<u64>().prop_map(Rule::from_bits),
    ]
}

fn stack_address() -> impl Strategy<Value = u64> {
    (0..WORDS as u64).prop_map(|word| BASE + 8 * word)
}

fn word() -> impl Strategy<Value = u64> {
    prop_oneof![20 => 4096..4096 + FUNCTIONS, 10 => stack_address(), 1 => Just(0), 1 => any::<u64>()]
}

fn new_cache() -> impl std::ops::DerefMut<Target = WalkCache> {
    let array = Box::leak(Box::new(LazyArray::<TryCell<WalkCache>>::new()));
    array.get_or_map(1).unwrap()[0].try_borrow().unwrap()
}

fn walk(
    cache: &mut WalkCache,
    at: Registers,
    stack: &[u64],
    rules: &[Rule],
) -> (Vec<u64>, u64, bool) {
    let trace = cache.walk(&at, Array(stack, at.sp), |pc| {
        (pc, rules[(pc % FUNCTIONS) as usize])
    });
    (trace.frames().to_vec(), trace.hash(), trace.is_cut())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cache_with_memory_agrees_with_one_without(
        rules in prop::collection::vec(rule(), FUNCTIONS as usize),
        mut stack in prop::collection::vec(word(), WORDS),
        changes in prop::collection::vec((0..WORDS, word(), 0..3u64, 0..FUNCTIONS, stack_address()), 100),
    ) {
        let (mut remembering, mut forgetting) = (new_cache(), new_cache());
        for (slot, value, depth, function, fp) in changes {
            stack[slot] = value;
            let at = Registers { pc: 4096 + function, sp: BASE + 8 * depth, fp };
            forgetting.forget();
            let expected = walk(&mut forgetting, at, &stack, &rules);
            prop_assert_eq!(walk(&mut remembering, at, &stack, &rules), expected);
        }
    }
}

#[test]
fn a_slot_below_the_stack_pointer_does_not_end_the_walk() {
    let rule = Rule::new(FrameLayout {
        base_is_fp: false,
        end: 8,
        end_is_stored: false,
        return_address: Slot::FromEnd(-8),
        fp: Some(Slot::FromEnd(-16)),
        is_signal: false,
    });
    let at = Registers {
        pc: 4096,
        sp: BASE,
        fp: 0,
    };
    let rules = [rule.unwrap(); FUNCTIONS as usize];
    let (frames, _, is_cut) = walk(&mut new_cache(), at, &[5000, 0], &rules);
    assert_eq!((frames, is_cut), (vec![5000], false));
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames_and_is_marked() {
    let plain = Rule::new(FrameLayout {
        base_is_fp: false,
        end: 8,
        end_is_stored: false,
        return_address: Slot::FromEnd(-8),
        fp: None,
        is_signal: false,
    });
    let rules = [plain.unwrap(); FUNCTIONS as usize];
    let stack: Vec<u64> = (5000..5400).chain([0]).collect();
    let mut cache = new_cache();
    for skipped in [200, 81, 80, 0, 81] {
        let at = Registers {
            pc: 4999 + skipped,
            sp: BASE + 8 * skipped,
            fp: 0,
        };
        let (frames, _, is_cut) = walk(&mut cache, at, &stack, &rules);
        let kept = (5000 + skipped..5400).take(MAX_FRAMES - 1);
        assert!(frames.into_iter().rev().eq(kept));
        assert_eq!(is_cut, skipped < 81);
    }
}
