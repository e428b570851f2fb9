sources += files('arp.c', 'header.c', 'icmp.c', 'mac.c', 'neighbour.c', 'net.c')
