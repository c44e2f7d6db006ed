//! The identity of an MPI function, and the positions of its parameters.

use crate::signatures::with_parameters;

macro_rules! define_parameter_ids {
    ($($name:ident: $type:ty,)*) => {
        /// A parameter of an intercepted function.
        #[derive(Clone, Copy, Debug)]
        #[allow(non_camel_case_types)]
        pub enum ParameterId { $($name,)* }

        const PARAMETER_COUNT: usize = [$(ParameterId::$name),*].len();
    };
}
with_parameters!(define_parameter_ids);

/// The most arguments of any MPI function.
pub(crate) const MAX_ARGUMENT_COUNT: usize = 13;
/// Stands for an absent parameter. Unlike `None`, it shares one comparison with the bounds check.
const NO_POSITION: u8 = u8::MAX;

#[derive(Clone, Copy)]
struct Signature {
    /// Indexed by [`ParameterId`].
    positions: [u8; PARAMETER_COUNT],
    argument_count: u8,
}

impl Signature {
    const OPAQUE: Self = Self {
        positions: [NO_POSITION; PARAMETER_COUNT],
        argument_count: MAX_ARGUMENT_COUNT as u8,
    };

    const fn new(parameters: &[ParameterId]) -> Self {
        let mut positions = [NO_POSITION; PARAMETER_COUNT];
        let mut position = 0;
        while position < parameters.len() {
            positions[parameters[position] as usize] = position as u8;
            position += 1;
        }
        Self { positions, argument_count: parameters.len() as u8 }
    }
}

macro_rules! create_signature {
    ((..)) => { Signature::OPAQUE };
    (($($parameter:ident),*)) => { Signature::new(&[$(ParameterId::$parameter),*]) };
}

macro_rules! define_calls {
    (
        intercepted { $($prefix:ident {
            $([$($name:ident $(/$large:ident)?)*] $parameters:tt;)*
        })* }
        internal { $($internal:ident $signature:tt;)* }
        header { $($header:ident)* }
    ) => {
        /// An MPI function, named without its prefix, or a macro of `jitter.h`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types, missing_docs)]
        pub enum Call { $($($($name, $($large,)?)*)*)* $($internal,)* $($header,)* }

        const NAMES: &[&str] = &[
            $($($(
                concat!(stringify!($prefix), stringify!($name)),
                $(concat!(stringify!($prefix), stringify!($large)),)?
            )*)*)*
            $(concat!("MPI_", stringify!($internal)),)*
            $(stringify!($header),)*
        ];

        /// Indexed by an intercepted call.
        const SIGNATURES: &[Signature] = &{
            let mut table = [Signature::OPAQUE; Call::INTERCEPTED.len()];
            $($($(
                table[Call::$name as usize] = create_signature!($parameters);
                $(table[Call::$large as usize] = table[Call::$name as usize];)?
            )*)*)*
            table
        };

        impl Call {
            /// The functions that `libjitter.so` exports, each at the index that `as usize` gives.
            pub const INTERCEPTED: &[Self] = &[$($($(Self::$name, $(Self::$large,)?)*)*)*];

            /// The large-count form of this function, or the function itself if it has no other.
            #[inline(always)]
            pub const fn to_large_form(self) -> Self {
                match self {
                    $($($($(Self::$name => Self::$large,)?)*)*)*
                    _ => self,
                }
            }

            /// The form of this function whose counts are `int`.
            #[inline(always)]
            pub const fn to_base_form(self) -> Self {
                match self {
                    $($($($(Self::$large => Self::$name,)?)*)*)*
                    _ => self,
                }
            }
        }
    };
}
crate::with_signatures!(define_calls);

impl Call {
    /// The name of every call, each at the index that `as usize` gives.
    pub const NAMES: &[&str] = NAMES;

    /// The name in C.
    #[inline(always)]
    pub const fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    /// Whether the counts of this function are `MPI_Count`.
    #[inline(always)]
    pub const fn is_large(self) -> bool {
        self.to_base_form() as usize != self as usize
    }

    /// The position of `parameter` among the arguments of this intercepted function.
    #[inline(always)]
    pub(crate) fn find_parameter(self, parameter: ParameterId) -> Option<usize> {
        let position = SIGNATURES[self as usize].positions[parameter as usize].into();
        (position < MAX_ARGUMENT_COUNT).then_some(position)
    }

    /// An upper bound on the number of arguments of this intercepted function.
    #[inline(always)]
    pub(crate) fn get_argument_count(self) -> usize {
        SIGNATURES[self as usize].argument_count.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_large_form_is_paired_with_its_base_form() {
        for &call in Call::INTERCEPTED {
            assert_eq!(call.to_base_form().name(), call.name().trim_end_matches("_c"));
            assert_eq!(call.to_large_form().to_base_form(), call.to_base_form());
        }
    }
}
