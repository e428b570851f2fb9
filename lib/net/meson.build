sources += files('arp.c', 'echo.c', 'header.c', 'neighbour.c', 'net.c')
