//! Detects RDMA configurations in which a fork is unsafe.

const ADAPTER_PATH_PREFIXES: [&str; 5] =
    ["/dev/infiniband/", "/dev/hfi1", "/dev/ipath", "/dev/cxi", "/dev/kgni"];
/// Each makes an RDMA library exclude registered pages from a child.
const FORK_SAFE_VARIABLES: [&str; 4] =
    ["RDMAV_FORK_SAFE", "IBV_FORK_SAFE", "FI_EFA_FORK_SAFE", "CXI_FORK_SAFE"];
/// Before this Linux version, a write after a fork could move a page that an adapter has registered.
const MIN_SAFE_KERNEL_VERSION: [Option<u32>; 2] = [Some(5), Some(12)];

struct RdmaEnvironment<'a> {
    kernel_release: &'a str,
    excludes_registered_pages: bool,
}

impl RdmaEnvironment<'_> {
    fn forbids_fork(&self, mut open_paths: impl Iterator<Item = String>) -> bool {
        let mut components =
            self.kernel_release.split(|character: char| !character.is_ascii_digit());
        let version: [Option<u32>; 2] = std::array::from_fn(|_| components.next()?.parse().ok());
        let is_adapter =
            |path: String| ADAPTER_PATH_PREFIXES.iter().any(|prefix| path.starts_with(prefix));
        (self.excludes_registered_pages || version < MIN_SAFE_KERNEL_VERSION)
            && open_paths.any(is_adapter)
    }
}

/// Whether this process has an RDMA adapter open in a mode that forbids a fork.
pub fn is_fork_unsafe_for_rdma() -> bool {
    let environment = RdmaEnvironment {
        kernel_release: &std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default(),
        excludes_registered_pages: FORK_SAFE_VARIABLES
            .iter()
            .any(|name| std::env::var_os(name).is_some()),
    };
    let descriptors = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    environment.forbids_fork(
        descriptors.filter_map(|entry| Some(entry.path().read_link().ok()?.to_str()?.to_owned())),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adapter_forbids_forks_on_old_kernels_and_in_fork_safe_mode() {
        const ADAPTER: &str = "/dev/infiniband/uverbs0";
        for (path, kernel_release, excludes_registered_pages, expected) in [
            (ADAPTER, "4.18.0-513.el8.x86_64", false, true),
            (ADAPTER, "5.4.0", false, true),
            (ADAPTER, "6.1.0", true, true),
            (ADAPTER, "", false, true),
            (ADAPTER, "5.14.21-default", false, false),
            ("/dev/null", "4.18.0", true, false),
        ] {
            let environment = RdmaEnvironment { kernel_release, excludes_registered_pages };
            let actual = environment.forbids_fork([path.to_owned()].into_iter());
            assert_eq!(actual, expected, "{path} on Linux {kernel_release}");
        }
    }
}
