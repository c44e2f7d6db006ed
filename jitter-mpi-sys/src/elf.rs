//! Reads and patches the dynamic symbol tables of the loaded objects.
//!
//! `dlsym` cannot see a library that Python loaded with local scope, and `dlopen` is not safe to
//! call while another library is being initialized.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym};
use object::NativeEndian;
use object::elf::{self, Dyn64, DynamicTag, Rela64};
use rustix::mm::{MprotectFlags, mprotect};

type Relocation = Rela64<NativeEndian>;

/// A loaded program or library. It must be used only while it stays loaded.
#[derive(Clone, Copy)]
pub struct LoadedObject {
    /// The load bias.
    pub base: usize,
    /// The path, which is empty for the main program.
    pub path: &'static CStr,
    segments: &'static [Elf64_Phdr],
}

/// Every loaded object, in the order in which symbols are looked up.
pub fn list_objects() -> Vec<LoadedObject> {
    unsafe extern "C" fn push_object(
        info: *mut libc::dl_phdr_info,
        _: usize,
        objects: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the vector below.
        unsafe {
            let info = &*info;
            (*objects.cast::<Vec<LoadedObject>>()).push(LoadedObject {
                base: info.dlpi_addr as usize,
                path: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) },
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            });
        }
        0
    }
    let mut objects = Vec::<LoadedObject>::new();
    // SAFETY: the callback casts the pointer back to its type.
    unsafe { libc::dl_iterate_phdr(Some(push_object), (&raw mut objects).cast()) };
    objects
}

impl LoadedObject {
    /// The last component of the path.
    pub fn get_file_name(&self) -> &'static str {
        str::from_utf8(self.get_file_name_bytes()).unwrap_or_default()
    }

    fn get_file_name_bytes(&self) -> &'static [u8] {
        self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Whether the file name starts with `prefix`.
    pub fn has_name_prefix(&self, prefix: &str) -> bool {
        self.get_file_name_bytes().starts_with(prefix.as_bytes())
    }

    fn find_segment(&self, segment_type: u32, address: usize) -> Option<&Elf64_Phdr> {
        let offset = address.wrapping_sub(self.base) as u64;
        self.segments.iter().find(|segment| {
            segment.p_type == segment_type
                && (segment.p_vaddr..segment.p_vaddr + segment.p_memsz).contains(&offset)
        })
    }

    /// Whether `address` is in one of its loaded segments.
    pub fn contains(&self, address: usize) -> bool {
        self.find_segment(libc::PT_LOAD, address).is_some()
    }

    /// The addresses of its readable segments.
    pub fn list_segment_ranges(self) -> impl Iterator<Item = Range<usize>> {
        (self.segments.iter())
            .filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_R != 0)
            .map(move |segment| {
                let start = self.base + segment.p_vaddr as usize;
                start..start + segment.p_memsz as usize
            })
    }

    /// The dynamic symbols, if it has any.
    pub fn read_symbols(&self) -> Option<SymbolTable> {
        let dynamic = self.segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?;
        let start = (self.base + dynamic.p_vaddr as usize) as *const Dyn64<NativeEndian>;
        let length = dynamic.p_memsz as usize / size_of::<Dyn64<NativeEndian>>();
        // SAFETY: the segment is a mapped array of entries.
        let entries = unsafe { slice::from_raw_parts(start, length) };
        let get_value = |tag: DynamicTag| {
            (entries.iter())
                .take_while(|entry| entry.d_tag.get(NativeEndian) != elf::DT_NULL)
                .find(|entry| entry.d_tag.get(NativeEndian) == tag)
                .map_or(0, |entry| entry.d_val.get(NativeEndian) as usize)
        };
        // The loader relocates these in place, except in a read-only segment such as the vDSO's.
        let get_address = |tag| match get_value(tag) {
            offset if offset != 0 && offset < self.base => offset + self.base,
            address => address,
        };
        let get_relocations = |address_tag, size_tag| match get_value(size_tag) {
            0 => &[][..],
            // SAFETY: the dynamic section describes a mapped array.
            size => unsafe {
                let start = get_address(address_tag) as *const Relocation;
                slice::from_raw_parts(start, size / size_of::<Relocation>())
            },
        };
        // Relative relocations come first, and name no symbol.
        let data_relocations = get_relocations(elf::DT_RELA, elf::DT_RELASZ);
        Some(SymbolTable {
            object: *self,
            symbols: get_address(elf::DT_SYMTAB) as *mut Elf64_Sym,
            strings: get_address(elf::DT_STRTAB) as *const c_char,
            gnu_hash: get_address(elf::DT_GNU_HASH) as *const u32,
            sysv_hash: get_address(elf::DT_HASH) as *const u32,
            relocations: [
                data_relocations.get(get_value(elf::DT_RELACOUNT)..).unwrap_or_default(),
                get_relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ),
            ],
        })
    }

    /// Applies `patches` to this object, even where the loader has made it read-only.
    ///
    /// # Safety
    /// The process must work with each new value.
    unsafe fn apply_patches(&self, mut patches: Vec<Patch>) {
        let page_size = rustix::param::page_size();
        patches.sort_unstable_by_key(|patch| patch.address);
        for patches in patches.chunk_by(|a, b| a.address / page_size == b.address / page_size) {
            // SAFETY: the caller guarantees the values.
            unsafe { self.patch_page(patches, page_size) };
        }
    }

    unsafe fn patch_page(&self, patches: &[Patch], page_size: usize) {
        let Some(segment) = self.find_segment(libc::PT_LOAD, patches[0].address) else { return };
        let page = patches[0].address & !(page_size - 1);
        // The loader protects only whole pages of the RELRO segment.
        let is_relro = self.find_segment(libc::PT_GNU_RELRO, page + page_size - 1).is_some();
        let mut protection = MprotectFlags::READ;
        protection.set(MprotectFlags::EXEC, segment.p_flags & libc::PF_X != 0);
        protection.set(MprotectFlags::WRITE, segment.p_flags & libc::PF_W != 0 && !is_relro);
        // SAFETY: the page is this object's, and its protection is restored.
        unsafe {
            if mprotect(page as *mut c_void, page_size, protection | MprotectFlags::WRITE).is_ok() {
                for patch in patches {
                    (patch.address as *mut usize).write_volatile(patch.value);
                }
                _ = mprotect(page as *mut c_void, page_size, protection);
            }
        }
    }
}

/// A new value for one word.
struct Patch {
    address: usize,
    value: usize,
}

/// An undefined symbol of an object.
pub struct Import {
    /// The symbol's name.
    pub name: &'static str,
    /// The address of the word that the loader sets to its definition.
    slot_address: usize,
}

/// An object's dynamic symbol table.
pub struct SymbolTable {
    /// The object.
    pub object: LoadedObject,
    symbols: *mut Elf64_Sym,
    strings: *const c_char,
    gnu_hash: *const u32,
    sysv_hash: *const u32,
    /// The relocations that name a symbol.
    relocations: [&'static [Relocation]; 2],
}

impl SymbolTable {
    fn read_symbol(&self, index: usize) -> (Elf64_Sym, &'static [u8]) {
        // SAFETY: every index comes from this object's own hash or relocation tables.
        unsafe {
            let symbol = *self.symbols.add(index);
            (symbol, CStr::from_ptr(self.strings.add(symbol.st_name as usize)).to_bytes())
        }
    }

    fn find_index(&self, name: &str) -> Option<usize> {
        let is_definition = |&index: &usize| {
            let (symbol, symbol_name) = self.read_symbol(index);
            symbol.st_shndx != 0 && symbol.st_value != 0 && symbol_name == name.as_bytes()
        };
        // SAFETY: both tables are laid out as the ELF and GNU specifications say.
        unsafe {
            if self.gnu_hash.is_null() {
                let count = if self.sysv_hash.is_null() { 0 } else { *self.sysv_hash.add(1) };
                return (0..count as usize).find(is_definition);
            }
            let read_word = |index: usize| *self.gnu_hash.add(index) as usize;
            let (bucket_count, first_hashed) = (read_word(0), read_word(1));
            let buckets_start = 4 + 2 * read_word(2);
            let hash = elf::gnu_hash(name.as_bytes()) as usize;
            let mut index = read_word(buckets_start + hash.checked_rem(bucket_count)?);
            while index >= first_hashed.max(1) {
                let chain_word = read_word(buckets_start + bucket_count + index - first_hashed);
                if chain_word | 1 == hash | 1 && is_definition(&index) {
                    return Some(index);
                }
                index = if chain_word & 1 == 1 { 0 } else { index + 1 };
            }
            None
        }
    }

    /// The address of `name`, if this object defines it.
    pub fn find_symbol(&self, name: &str) -> Option<usize> {
        Some(self.object.base + self.read_symbol(self.find_index(name)?).0.st_value as usize)
    }

    /// Stops later lookups from finding `names` here: the loader skips a symbol with no value.
    pub fn hide_symbols<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let indices = names.filter_map(|name| self.find_index(name));
        // SAFETY: each word is a symbol's value, which only lookups read.
        unsafe {
            let to_patch = |index| Patch {
                address: (&raw mut (*self.symbols.add(index)).st_value) as usize,
                value: 0,
            };
            self.object.apply_patches(indices.map(to_patch).collect());
        }
    }

    /// The imports whose names start with one of `initials`. That filter comes first because a
    /// large library has tens of thousands of imports, and every rank waits for this.
    pub fn list_imports(&self, initials: &[u8]) -> impl Iterator<Item = Import> {
        self.relocations.into_iter().flatten().filter_map(move |relocation| {
            let index = relocation.r_sym(NativeEndian, false) as usize;
            // SAFETY: as in `read_symbol`.
            let is_candidate = unsafe {
                let symbol = &*self.symbols.add(index);
                let read_initial = || *self.strings.add(symbol.st_name as usize) as u8;
                index != 0 && symbol.st_shndx == 0 && initials.contains(&read_initial())
            };
            if !is_candidate {
                return None;
            }
            let name = str::from_utf8(self.read_symbol(index).1).ok()?;
            let slot_address = self.object.base + relocation.r_offset.get(NativeEndian) as usize;
            Some(Import { name, slot_address })
        })
    }

    /// Binds each of those imports to what `get_target` returns for its name and current address.
    ///
    /// # Safety
    /// Each new target must have the signature of the import that it replaces.
    pub unsafe fn rebind_imports(
        &self,
        initials: &[u8],
        get_target: impl Fn(&str, usize) -> Option<usize>,
    ) {
        let patches = self.list_imports(initials).filter_map(|import| {
            // SAFETY: a relocation names a mapped word.
            let current = unsafe { (import.slot_address as *const usize).read_unaligned() };
            Some(Patch { address: import.slot_address, value: get_target(import.name, current)? })
        });
        // SAFETY: the caller guarantees the new values.
        unsafe { self.object.apply_patches(patches.collect()) };
    }
}
