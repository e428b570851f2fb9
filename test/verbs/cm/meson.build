executable('cm-test',
    'addresses.c', 'connections.c', 'hosts.c', 'ids.c', 'limits.c', 'processes.c', 'services.c',
    dependencies: [test_runner, dependency('libibverbs'), dependency('librdmacm'), threads],
)
