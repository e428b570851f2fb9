# SPDX-License-Identifier: BSD-3-Clause
"""Prints what libibverbs' calls that take no device return.

Usage: helpers.py LIBRARY_DIRECTORY installed|newest
"""

import ctypes
import random
import sys

verbs = ctypes.CDLL(f"{sys.argv[1]}/libibverbs.so.1")
cm = ctypes.CDLL(f"{sys.argv[1]}/librdmacm.so.1")
# Older releases have no names for the later events.
is_newest = sys.argv[2] == "newest"

for name in "node_type", "port_state", "event_type", "wc_status":
    function = verbs[f"ibv_{name}_str"]
    function.restype = ctypes.c_char_p
    print(name, [function(value) for value in range(-2, 40)
                 if is_newest or (name, value) != ("event_type", 20)])

cm.rdma_event_str.restype = ctypes.c_char_p
print([cm.rdma_event_str(event) for event in range(20 if is_newest else 16)])

for rate in range(-1, 25):
    multiple, mbps = verbs.ibv_rate_to_mult(rate), verbs.ibv_rate_to_mbps(rate)
    print(rate, multiple, mbps, verbs.mult_to_ibv_rate(multiple), verbs.mbps_to_ibv_rate(mbps))

for name in "ah_attr_from", "qp_attr_from", "path_rec_from", "path_rec_to":
    copy = ctypes.create_string_buffer(256)
    verbs[f"ibv_copy_{name}_kern"](copy, random.Random(1).randbytes(256))
    print(name, copy.raw.hex())

for size in 2, 5, 6, 100:
    text = ctypes.create_string_buffer(size + 1)
    length = verbs.ibv_read_sysfs_file(b"/proc/sys/kernel", b"ostype", text, size)
    print(size, length, text.value if length >= 0 else None)
