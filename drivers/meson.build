subdir('ethdev')
subdir('impair')
subdir('capture')
