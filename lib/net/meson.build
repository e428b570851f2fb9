sources += files('arp.c', 'header.c', 'icmp.c', 'neighbour.c', 'net.c')
