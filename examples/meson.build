# Linked as a user would link it, so that a name missing from the shared library shows.
executable('rdma_write', 'rdma_write.c',
    include_directories: includes,
    link_with: uroce_shared,
    dependencies: dpdk,
)
