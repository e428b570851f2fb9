subdir('uroce')
subdir('uroce-stat')
subdir('uroce-run')
subdir('uroce-sweep')
