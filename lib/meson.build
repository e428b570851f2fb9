foreach name : ['base', 'stats', 'link', 'wire', 'net', 'memory', 'transport', 'cm', 'device']
    subdir(name)
endforeach
