//! How the program ended, for its last profile.

use heapsift_allocator::Refusal;

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Exit,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix shows an abort"))]
    Abort(Refusal),
}

impl Ending {
    pub(crate) fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Exit => None,
            Self::Abort(refusal) => Some(refusal),
        }
    }
}
