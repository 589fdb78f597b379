//! Decides from the counted heap when `auto` may be coarse.
//!
//! Samples of a level heap only repeat what is known, so they can be few. The run is cut into *rounds* of
//! equal work, and each has the least and the most bytes that were live in it. The heap is level while
//! neither sets a record by more than a *margin*. Nothing here reads a clock, so a seed repeats a run.
//! The choice depends only on the past, so estimates stay unbiased.

/// The interval of a level heap.
pub const COARSE: u64 = 512 << 10;
/// The work of one round, in bytes.
pub const ROUND_WORK: u64 = 32 << 20;

/// The rounds that show what is usual. So many are also fine after the start, and after the floor has risen.
const RECENT: usize = 8;
/// Up to three margins of a slow leak are sampled coarsely, so the margin is well under the least leak
/// that a report finds.
const MIN_MARGIN: u64 = 128 << 10;
/// In a heap that swings widely, the margin is this part of the swing.
const MARGINS_IN_A_SWING: u64 = 8;
/// After the floor has risen twice, the next rise is awaited for this many times the gap.
const PATIENCE: u64 = 4;

/// The least and the most bytes that were live during a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    /// The least.
    pub low: u64,
    /// The most.
    pub high: u64,
}

/// How high the live bytes may go in a coarse round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// The most that they have lately been.
    pub usual: u64,
    /// Above this, the round turns fine.
    pub ceiling: u64,
}

/// What is known of the heap's course.
#[derive(Clone, Debug)]
pub struct Steering {
    recent: [Round; RECENT],
    rounds: u64,
    /// It doesn't follow a rise of under a margin, so the slowest leak passes it in the end.
    floor: u64,
    /// The round in which the floor last rose, and how long after the time before.
    last_rise: u64,
    last_gap: u64,
    fine_until: u64,
    ceiling: u64,
}

impl Steering {
    /// At the start of a run.
    pub const NEW: Self = Self {
        recent: [Round { low: 0, high: 0 }; RECENT],
        rounds: 0,
        floor: 0,
        last_rise: 0,
        last_gap: 0,
        fine_until: 0,
        ceiling: 0,
    };

    /// Returns the next round's bounds, if it may be coarse.
    pub fn end_round(&mut self, round: Round) -> Option<Bounds> {
        self.recent[self.rounds as usize % RECENT] = round;
        self.rounds += 1;
        let (mut lowest, mut highest_low, mut highest) = (u64::MAX, 0, 0);
        for Round { low, high } in self.recent {
            lowest = lowest.min(low);
            (highest_low, highest) = (highest_low.max(low), highest.max(high));
        }
        let margin = MIN_MARGIN.max(highest.saturating_sub(lowest) / MARGINS_IN_A_SWING);
        if round.low > self.floor.saturating_add(margin) {
            self.note_rise(round.low);
        } else if highest_low.saturating_add(margin) < self.floor {
            // What rose has gone again, so no further rise is awaited.
            (self.floor, self.last_gap, self.fine_until) = (highest_low + margin, 0, 0);
        }

        // A lone burst is worth only the round after it.
        let has_burst = round.high > self.ceiling;
        self.ceiling = highest.saturating_add(margin);
        let is_level = !has_burst && self.rounds >= self.fine_until.max(RECENT as u64);
        is_level.then_some(Bounds {
            usual: highest,
            ceiling: self.ceiling,
        })
    }

    /// One step after a month is no sign of a leak, so the shorter of the last two gaps counts.
    fn note_rise(&mut self, floor: u64) {
        let gap = self.rounds - self.last_rise;
        let wait = (PATIENCE * gap.min(self.last_gap)).max(RECENT as u64);
        self.fine_until = self.fine_until.max(self.rounds + wait);
        (self.floor, self.last_rise, self.last_gap) = (floor, self.rounds, gap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Whether each round is coarse from its start to its end.
    fn coarse_rounds(count: u64, round: impl Fn(u64) -> Round) -> Vec<bool> {
        let (mut steering, mut bounds) = (Steering::NEW, None);
        let is_coarse = |round: Round| {
            let before = std::mem::replace(&mut bounds, steering.end_round(round));
            before.is_some_and(|bounds| round.high <= bounds.ceiling)
        };
        (0..count).map(round).map(is_coarse).collect()
    }

    fn at(low: u64) -> Round {
        Round {
            low,
            high: low + MIB / 2,
        }
    }

    fn fine(rounds: &[bool]) -> u64 {
        rounds.iter().filter(|&&is_coarse| !is_coarse).count() as u64
    }

    #[test]
    fn a_level_heap_is_fine_at_first_and_then_coarse() {
        let rounds = coarse_rounds(1000, |_| at(50 * MIB));
        assert_eq!((fine(&rounds[..RECENT]), fine(&rounds[10..])), (8, 0));
    }

    #[test]
    fn a_leak_of_any_pace_has_under_four_margins_sampled_coarsely() {
        for start in [0, 500] {
            for per_round in [300, 5 << 10, 100 << 10, 300 << 10, 10 * MIB] {
                let leaked = |round: u64| round.saturating_sub(start) * per_round;
                let rounds = coarse_rounds(start + 20_000, |round| Round {
                    high: 51 * MIB + leaked(round + 1),
                    ..at(50 * MIB + leaked(round))
                });
                let coarse = (20_000 - fine(&rounds[start as usize..])) * per_round;
                assert!(
                    coarse < 4 * MIN_MARGIN,
                    "{per_round} from {start}: {coarse}"
                );
            }
        }
    }

    #[test]
    fn a_leak_shows_below_an_earlier_and_higher_floor() {
        let rounds = coarse_rounds(1100, |round| match round {
            ..50 => at(900 * MIB),
            _ => at(10 * MIB + round.saturating_sub(100) * (10 << 10)),
        });
        assert!(rounds[99] && fine(&rounds[200..]) == 900);
    }

    #[test]
    fn one_step_or_one_burst_is_soon_forgotten() {
        let step = coarse_rounds(9000, |round| at((10 + round / 5000 * 20) * MIB));
        assert_eq!(fine(&step[100..]), 1 + RECENT as u64);
        let burst = coarse_rounds(9000, |round| Round {
            high: if round == 5000 { 90 * MIB } else { 11 * MIB },
            low: 10 * MIB,
        });
        assert_eq!(fine(&burst[100..]), 2);
    }

    #[test]
    fn a_floor_that_falls_again_is_no_longer_watched() {
        let rounds = coarse_rounds(1000, |round| match round {
            ..400 => at((10 + round / 100) * MIB),
            _ => at(10 * MIB),
        });
        assert_eq!((fine(&rounds[200..400]), fine(&rounds[410..])), (200, 0));
    }

    #[test]
    fn batches_that_outlast_a_round_are_level() {
        for batch in [40 * MIB, 78 * MIB, 150 * MIB] {
            let rounds = coarse_rounds(2000, |round| {
                let low = round * ROUND_WORK % batch;
                match low + ROUND_WORK {
                    high if high < batch => Round { low, high },
                    _ => Round {
                        low: 0,
                        high: batch,
                    },
                }
            });
            assert!(fine(&rounds) < 100, "{batch}: {}", fine(&rounds));
        }
    }
}
