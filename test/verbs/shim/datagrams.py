# SPDX-License-Identifier: BSD-3-Clause
"""`junk ADDRESS COUNT` sends random datagrams to RoCE's port. `hold ADDRESS` takes that port."""

import random
import socket
import sys

ROCE_PORT = 4791

mode, address = sys.argv[1:3]
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    if mode == "hold":
        udp.bind((address, ROCE_PORT))
        print("bound", flush=True)
        sys.stdin.read()
    else:
        dice = random.Random(1)
        for number in range(int(sys.argv[3])):
            # Some are empty, and some longer than any packet.
            length = 9000 if number % 1000 == 0 else dice.choice([0, 3, 16, 32, 280, 1040, 1400])
            udp.sendto(dice.randbytes(length), (address, ROCE_PORT))
