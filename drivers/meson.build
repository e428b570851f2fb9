subdir('ethdev')
subdir('impair')
subdir('capture')
subdir('local')
