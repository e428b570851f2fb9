sources += files('arp.c', 'icmp.c', 'mac.c', 'neighbour.c', 'net.c')
