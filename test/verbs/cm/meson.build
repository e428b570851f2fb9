executable('cm-test',
    'addresses.c', 'connections.c', 'ends.c', 'hosts.c', 'limits.c', 'processes.c', 'services.c',
    dependencies: [test_runner, dependency('libibverbs'), dependency('librdmacm'), threads],
)
