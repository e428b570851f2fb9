subdir('uroce')
subdir('uroce-stat')
