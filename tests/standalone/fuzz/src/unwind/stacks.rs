//! A walk never panics, and one that uses its cache equals one that doesn't.

use libfuzzer_sys::arbitrary::{Error, Result, Unstructured};

use super::rule::{FrameLayout, Registers, Rule, Slot};
use super::trace::{MAX_FRAMES, StackTrace, TAG_SHIFT};
use super::walk::{Stack, WalkCache};
use crate::memory::{LazyArray, TryCell};

const BASE: u64 = 0x7000_0000;
/// Enough for a stack that is too deep to keep.
const WORDS: usize = MAX_FRAMES + 64;
const FIRST_FUNCTION: u64 = 4096;
const FUNCTIONS: usize = 8;

/// The words from the stack pointer up.
struct Array<'a>(&'a [u64; WORDS], u64);

impl Stack for Array<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        let index = address.checked_sub(BASE).filter(|_| address >= self.1)? / 8;
        self.0.get(index as usize).copied()
    }
}

/// Zeros give the commonest rule: a frame that has only its return address.
fn rule(input: &mut Unstructured<'_>) -> Result<Rule> {
    let [flags, end, return_slot, fp_slot] = input.arbitrary::<[i8; 4]>()?;
    let has = |bit: u8| flags >> bit & 1 == 1;
    let slot = |words: i8, is_from_base| match is_from_base {
        true => Slot::FromBase(8 * i64::from(words)),
        false => Slot::FromEnd(8 * i64::from(words) - 8),
    };
    let layout = FrameLayout {
        base_is_fp: has(0),
        end: 8 * i64::from(end) + 8,
        end_is_stored: has(1),
        return_address: slot(return_slot, has(2)),
        fp: has(3).then(|| slot(fp_slot, has(4))),
        is_signal: has(5),
    };
    match (has(6), has(7)) {
        (true, true) => Ok(Rule::UNKNOWN),
        (true, false) => Ok(Rule::OUTERMOST),
        _ => Rule::new(layout).ok_or(Error::IncorrectFormat),
    }
}

fn stack_address(input: &mut Unstructured<'_>) -> Result<u64> {
    Ok(BASE + 8 * input.choose_index(WORDS)? as u64)
}

fn word(input: &mut Unstructured<'_>) -> Result<u64> {
    match input.arbitrary::<u8>()? {
        function @ 0..128 => Ok(FIRST_FUNCTION + u64::from(function) % FUNCTIONS as u64),
        128..224 => stack_address(input),
        224..240 => Ok(0),
        240..248 => Ok(input.arbitrary::<i8>()? as u64),
        248.. => input.arbitrary(),
    }
}

/// The input is the functions' rules, and then changes to the stack between walks.
pub fn walk_stacks(input: &[u8]) -> Result<()> {
    static CACHES: LazyArray<TryCell<WalkCache>> = LazyArray::new();
    let caches = CACHES.get_or_map(2).unwrap();
    let [mut cached, mut uncached] = [0, 1].map(|index| caches[index].try_borrow().unwrap());
    cached.forget();

    let input = &mut Unstructured::new(input);
    let mut rules = [Rule::UNKNOWN; FUNCTIONS];
    for place in &mut rules {
        *place = rule(input)?;
    }
    // The last function is in a library, which may be replaced between walks.
    let mut library = 1;
    let mut stack = [FIRST_FUNCTION; WORDS];
    stack[WORDS - 1] = 0;
    while !input.is_empty() {
        match input.arbitrary::<u8>()? % 4 {
            0 | 1 => stack[input.choose_index(WORDS)?] = word(input)?,
            2 => (library, rules[FUNCTIONS - 1]) = (library + 1, rule(input)?),
            _ => {
                let start = Registers {
                    pc: FIRST_FUNCTION + input.choose_index(FUNCTIONS)? as u64,
                    sp: stack_address(input)?,
                    fp: word(input)?,
                };
                let rule_of = |pc| match pc as usize % FUNCTIONS {
                    own if own < FUNCTIONS - 1 => (pc, rules[own]),
                    last => (pc | library << TAG_SHIFT, rules[last].transient()),
                };
                uncached.forget();
                let expected = uncached.walk(&start, Array(&stack, start.sp), rule_of);
                assert_eq!(
                    cached.walk(&start, Array(&stack, start.sp), rule_of),
                    expected
                );
                if !expected.frames().is_empty() {
                    assert_eq!(
                        StackTrace::new(expected.frames(), expected.is_cut()),
                        expected
                    );
                }
            }
        }
    }
    Ok(())
}
