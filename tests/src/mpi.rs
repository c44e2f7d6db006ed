//! The MPI installations that the tests run on.

use std::path::{Path, PathBuf};

use crate::paths::{path_to_string, source_path, target_directory, workspace_root};

const MPI_NAMES: [&str; 6] = ["openmpi4", "mpich4", "openmpi5", "mpich5", "abi5", "intel"];

/// A language that has an MPI compiler wrapper.
#[derive(Clone, Copy)]
pub enum Language {
    /// `mpicc`.
    C,
    /// `mpicxx`.
    Cxx,
    /// `mpif90`.
    Fortran,
}

/// An MPI installation.
#[derive(Clone)]
pub struct Mpi {
    /// `openmpi4`, `mpich4`, `openmpi5`, `mpich5`, `abi5` or `intel`.
    pub name: &'static str,
    /// The launcher.
    pub mpirun: String,
    /// The environment variables that its compilers and jobs need.
    pub environment: Vec<(String, String)>,
    /// Its shared library.
    pub library: PathBuf,
}

/// The MPIs that `JITTER_MPIS` lists, or every one for `all`. The default is Debian's two.
pub fn list_selected_mpis() -> Vec<Mpi> {
    match std::env::var("JITTER_MPIS").as_deref().unwrap_or("openmpi4,mpich4") {
        "all" => MPI_NAMES.map(Mpi::named).into(),
        names => names.split(',').map(Mpi::named).collect(),
    }
}

impl Mpi {
    /// The installation called `name`, which need not exist on this machine.
    pub fn named(name: &str) -> Self {
        let name = MPI_NAMES
            .into_iter()
            .find(|&known_name| known_name == name)
            .unwrap_or_else(|| panic!("the MPI name {name:?} is not one of {MPI_NAMES:?}"));
        let system_directory =
            PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let library = match name {
            "openmpi4" => system_directory.join("libmpi.so.40"),
            "mpich4" => system_directory.join("libmpich.so.12"),
            "openmpi5" => get_prefix(name).join("lib/libmpi.so.40"),
            "abi5" => get_prefix(name).join("lib/libmpi_abi.so"),
            _ => get_prefix(name).join("lib/libmpi.so.12"),
        };
        Self {
            name,
            mpirun: get_tool(name, "mpirun"),
            environment: build_environment(name),
            library,
        }
    }

    /// Whether its library exists on this machine.
    pub fn is_installed(&self) -> bool {
        self.library.exists()
    }

    /// Whether it is a version of Open MPI.
    pub fn is_open_mpi(&self) -> bool {
        self.name.starts_with("openmpi")
    }

    /// The compiler wrapper for `language`. Panics for Fortran on `abi5`, which has none.
    pub fn get_compiler(&self, language: Language) -> String {
        let wrapper = match (language, self.name) {
            (Language::C, "abi5") => "mpicc_abi",
            (Language::Cxx, "abi5") => "mpicxx_abi",
            (Language::Fortran, "abi5") => panic!("the standard ABI has no Fortran compiler"),
            (Language::C, _) => "mpicc",
            (Language::Cxx, _) => "mpicxx",
            (Language::Fortran, _) => "mpif90",
        };
        get_tool(self.name, wrapper)
    }

    pub(crate) fn library_directory(&self) -> &Path {
        self.library.parent().expect("the library's path is absolute")
    }

    /// Creates and returns the directory for programs that are built with this MPI.
    pub fn create_build_directory(&self) -> PathBuf {
        let directory = target_directory().join("programs").join(self.name);
        std::fs::create_dir_all(&directory).expect("the target directory is writable");
        directory
    }

    /// The `env` command under which the dynamic loader finds this MPI by its upstream soname.
    pub fn build_loader_command(&self) -> Vec<String> {
        let link_directory = self.create_build_directory();
        // The mpi4py wheel needs MPICH's upstream soname, which Debian's package lacks.
        if self.name == "mpich4"
            && let Err(error) =
                std::os::unix::fs::symlink(&self.library, link_directory.join("libmpi.so.12"))
        {
            assert_eq!(error.kind(), std::io::ErrorKind::AlreadyExists, "{error}");
        }
        let search_path =
            format!("{}:{}", link_directory.display(), self.library_directory().display());
        vec!["env".into(), format!("LD_LIBRARY_PATH={search_path}")]
    }

    /// The command that starts Python with an mpi4py that loads this MPI.
    pub fn build_python_command(&self) -> Vec<String> {
        let mut command = self.build_loader_command();
        command.push(format!("MPI4PY_LIBMPI={}", self.library.display()));
        command.push(source_path("target/venv/bin/python"));
        command
    }
}

/// The directory in which `scripts/more-mpis.sh` installs the MPIs that Debian lacks.
fn get_install_directory() -> PathBuf {
    std::env::var_os("JITTER_MPI_DIR").map_or(workspace_root().join("target/mpis"), PathBuf::from)
}

fn get_prefix(mpi_name: &str) -> PathBuf {
    get_install_directory().join(if mpi_name == "abi5" { "mpich5" } else { mpi_name })
}

fn get_tool(mpi_name: &str, tool: &str) -> String {
    match mpi_name {
        "openmpi4" => format!("{tool}.openmpi"),
        "mpich4" => format!("{tool}.mpich"),
        _ => path_to_string(get_prefix(mpi_name).join("bin").join(tool)),
    }
}

fn build_environment(mpi_name: &str) -> Vec<(String, String)> {
    let mut environment = vec![
        ("OMPI_ALLOW_RUN_AS_ROOT", "1".to_string()),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1".into()),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1".into()),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe".into()),
        // Open MPI's probe for a fabric takes longer than most tests.
        ("OMPI_MCA_pml", "ob1".into()),
        ("OMPI_MCA_odls_base_sigkill_timeout", "0".into()),
    ];
    // The conda-forge wrappers default to compilers from other packages, and their Fortran modules
    // need a newer compiler than Debian's.
    let fortran_compiler = if mpi_name.ends_with('5') {
        path_to_string(get_install_directory().join("gfortran/bin/gfortran"))
    } else {
        "gfortran".into()
    };
    for (variables, compiler) in [
        (["OMPI_CC", "MPICH_CC"], "gcc"),
        (["OMPI_CXX", "MPICH_CXX"], "g++"),
        (["OMPI_FC", "MPICH_FC"], &fortran_compiler),
    ] {
        environment.extend(variables.map(|variable| (variable, compiler.to_string())));
    }
    if mpi_name == "intel" {
        let prefix = path_to_string(get_prefix(mpi_name));
        let inherited_path = std::env::var("PATH").unwrap_or_default();
        environment.extend([
            ("I_MPI_FABRICS", "shm".into()),
            ("LD_LIBRARY_PATH", format!("{prefix}/lib")),
            ("PATH", format!("{prefix}/bin:{inherited_path}")),
            ("I_MPI_ROOT", prefix),
        ]);
    }
    environment.into_iter().map(|(name, value)| (name.into(), value)).collect()
}
