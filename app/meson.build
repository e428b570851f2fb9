subdir('uroce')
subdir('uroce-stat')
subdir('uroce-run')
