//! A sampling heap profiler that is cheap enough to leave on.
