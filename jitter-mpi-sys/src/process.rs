//! Finds the MPI among the loaded objects. It may be loaded long after this library.

use crate::elf::{self, LoadedObject, SymbolTable};

/// The file names of an MPI and of the libraries that only carry calls to one.
const BINDING_PREFIXES: [&str; 7] =
    ["libmpi.", "libmpi_", "libmpifort", "libmpich", "libmpicxx", "libfmpi", "libpnmpi"];

/// A snapshot of the loaded objects.
pub struct Process {
    /// Their symbols, in lookup order.
    pub objects: Vec<SymbolTable>,
    /// The index of this library.
    pub own_index: usize,
    /// The index of the MPI.
    pub mpi_index: usize,
}

/// `name` behind the letter of an interface, such as `P` for profiling. The result is built at run
/// time because `pnmpi-patch` rewrites that prefix wherever it occurs in a file.
pub fn add_interface_prefix(letter: char, name: &str) -> String {
    let mut prefixed = String::from(std::hint::black_box(letter));
    prefixed.push_str(name);
    prefixed
}

/// Whether `object` is an MPI, or only carries calls from the program to one.
pub fn is_mpi_binding(object: &LoadedObject) -> bool {
    BINDING_PREFIXES.iter().any(|prefix| object.has_name_prefix(prefix))
}

impl Process {
    /// `None` until an MPI is loaded.
    pub fn scan() -> Option<Self> {
        let objects: Vec<SymbolTable> =
            elf::list_objects().iter().filter_map(LoadedObject::read_symbols).collect();
        // A tool such as Darshan defines some profiling names too, but not the group functions.
        let required =
            ["MPI_Init", "MPI_Group_range_excl"].map(|name| add_interface_prefix('P', name));
        let is_mpi =
            |symbols: &SymbolTable| required.iter().all(|name| symbols.find_symbol(name).is_some());
        let last_index = objects.iter().rposition(is_mpi)?;
        let mpi_index = (objects.iter())
            .position(|symbols| is_mpi(symbols) && symbols.object.has_name_prefix("libmpi"))
            .unwrap_or(last_index);
        static OWN_DATA: u8 = 0;
        let own_address = &raw const OWN_DATA as usize;
        let own_index = objects.iter().position(|symbols| symbols.object.contains(own_address))?;
        Some(Self { objects, own_index, mpi_index })
    }

    /// The symbols of the MPI.
    pub fn get_mpi(&self) -> &SymbolTable {
        &self.objects[self.mpi_index]
    }

    /// The first definition of `name` in an object at or after `start_index`.
    pub fn find_symbol(&self, start_index: usize, name: &str) -> Option<usize> {
        self.objects[start_index..].iter().find_map(|symbols| symbols.find_symbol(name))
    }

    /// Whether the program's calls reach this library before the MPI.
    pub fn is_preloaded(&self) -> bool {
        self.own_index < self.mpi_index
    }
}
