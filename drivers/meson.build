subdir('ethdev')
