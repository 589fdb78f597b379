//! Types for which zeroed pages are a valid value.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

/// A type that may live in zeroed pages.
///
/// # Safety
/// All zeros is a valid value, and the type needs no drop.
pub(crate) unsafe trait Zeroable {}

macro_rules! primitives {
    ($($type:ty),*) => {$(
        // SAFETY: zero is a valid number, and `false`.
        unsafe impl Zeroable for $type {}
    )*};
}
primitives! { bool, u8, u16, u32, u64, usize, AtomicBool, AtomicU8, AtomicU32, AtomicU64 }

// SAFETY: an array is its items.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

/// Declares a struct that is [`Zeroable`] because all its fields are.
macro_rules! zeroable {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        #[allow(unsafe_code)]
        // SAFETY: the bounds say that every field is `Zeroable`.
        unsafe impl $crate::memory::Zeroable for $name
        where
            $($type: $crate::memory::Zeroable,)*
        {
        }
    };
}
pub(crate) use zeroable;
