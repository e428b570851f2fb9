executable('cm-test',
    'addresses.c', 'connections.c', 'hosts.c', 'ids.c', 'limits.c', 'processes.c', 'services.c',
    dependencies: [test_runner, dependency('libibverbs'), dependency('librdmacm'), threads],
)

# A sanitizer has its own pthread_mutex_lock.
executable('cm-first-call', 'first_call.c',
    dependencies: [dependency('librdmacm'), threads],
    override_options: 'b_sanitize=none',
)
