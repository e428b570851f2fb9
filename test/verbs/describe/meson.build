executable('probe', 'probe.c',
    dependencies: [dependency('libibverbs'), dependency('librdmacm'), threads],
    # The loader's lazy binding would take more of the small stack than the calls do.
    link_args: '-Wl,-z,now',
)
