subdir('uroce')
