//! Typed indices into the tables of a program.

/// A rank of `MPI_COMM_WORLD`.
pub(crate) type Rank = usize;

/// Defines an id that indexes a `Vec<$element>`, and that prints and serializes as a bare number.
macro_rules! define_id {
    ($(#[$documentation:meta])* $name:ident => $element:ty) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $name(pub usize);

        impl From<$name> for usize {
            fn from(id: $name) -> usize {
                id.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}", self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}", self.0)
            }
        }

        $crate::id::impl_index!($name => $element);
    };
}

/// Lets `$id` index a `Vec<$element>`.
macro_rules! impl_index {
    ($id:ty => $element:ty) => {
        impl std::ops::Index<$id> for Vec<$element> {
            type Output = $element;

            fn index(&self, id: $id) -> &$element {
                &self[id.0]
            }
        }

        impl std::ops::IndexMut<$id> for Vec<$element> {
            fn index_mut(&mut self, id: $id) -> &mut $element {
                &mut self[id.0]
            }
        }
    };
}

pub(crate) use {define_id, impl_index};
