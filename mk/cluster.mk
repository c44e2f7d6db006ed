# Jobs across nodes; docs/clusters.md explains them.
.PHONY: cluster-corpus scale

TEST_PACKAGES += iproute2 munge slurmctld slurmd slurm-client

# The whole corpus on three hosts, which are namespaces, and the slow Slurm test. It needs root.
cluster-corpus: tools
	$(E2E) --ignored --test-threads 1 --skip cluster::scale:: cluster::

# The figures in docs/clusters.md.
scale: tools
	$(E2E) --ignored --test-threads 1 cluster::scale::
