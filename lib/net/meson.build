sources += files('arp.c', 'icmp.c', 'neighbour.c', 'net.c')
