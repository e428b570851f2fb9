subdir('ethdev')
subdir('impair')
