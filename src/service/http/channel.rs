//! A bounded channel to one of the profiler's threads, on which a sender never blocks.

use std::process;
use std::time::Duration;

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use once_cell::sync::OnceCell;

/// The listener has half as many connections. The spare half is for those that are being closed.
pub(super) const MAX_REQUESTS: usize = 128;

/// A request whose client may leave before it is answered.
pub(super) trait Cancellable {
    fn is_wanted(&self) -> bool;
}

/// The first `send` allocates all the slots. Call it with counting off, and outside any step, since
/// no other thread could use a step's memory.
pub(super) struct Channel<T>(OnceCell<Ends<T>>);

struct Ends<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    /// The process that has the receiving thread.
    pid: u32,
}

impl<T: Cancellable> Channel<T> {
    pub(super) const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Queues a request. A full channel drops it, and so does that of a forked child's parent. Its
    /// client sees that as a refusal.
    pub(super) fn send(&self, request: T) {
        let Ends { sender, pid, .. } = self.0.get_or_init(|| {
            let ((sender, receiver), pid) = (bounded(MAX_REQUESTS), process::id());
            Ends {
                sender,
                receiver,
                pid,
            }
        });
        if *pid != process::id() {
            return;
        }
        // While the writer is busy, cancelled requests would fill the channel and keep their earlier
        // profiles in memory. So this takes every request out, and puts back those that are wanted.
        for request in self.take_wanted().into_iter().chain([request]) {
            _ = sender.try_send(request);
        }
    }

    /// Blocks until the channel has a request, or for that long.
    pub(super) fn wait(&self, time: Duration) {
        if let Some(ends) = self.0.get() {
            let mut select = Select::new();
            select.recv(&ends.receiver);
            _ = select.ready_timeout(time);
        }
    }

    /// Empties the channel, and returns the requests that are still wanted, oldest first.
    ///
    /// A forked child gets none. They are its parent's, and if the fork interrupted a send, the
    /// receiver would wait for that send for ever.
    pub(super) fn take_wanted(&self) -> Vec<T> {
        let Some(ends) = self.0.get().filter(|ends| ends.pid == process::id()) else {
            return Vec::new();
        };
        let queued = ends.receiver.try_iter().take(MAX_REQUESTS);
        queued.filter(T::is_wanted).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Weak};

    use super::*;

    impl Cancellable for Weak<usize> {
        fn is_wanted(&self) -> bool {
            self.strong_count() > 0
        }
    }

    #[test]
    fn cancelled_requests_never_crowd_out_wanted_ones() {
        let (channel, wanted) = (Channel::new(), [1, 2].map(Arc::new));
        for client in &wanted {
            for _ in 0..2 * MAX_REQUESTS {
                let leaving = Arc::new(0);
                channel.send(Arc::downgrade(&leaving));
            }
            channel.send(Arc::downgrade(client));
        }
        let taken = channel.take_wanted();
        assert_eq!(Vec::from_iter(taken.iter().flat_map(Weak::upgrade)), wanted);
    }

    #[test]
    fn another_process_leaves_the_channel_alone() {
        let (mut channel, client) = (Channel::new(), Arc::new(1));
        channel.send(Arc::downgrade(&client));
        channel.0.get_mut().unwrap().pid += 1;
        assert!(channel.take_wanted().is_empty());
    }
}
