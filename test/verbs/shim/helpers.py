# SPDX-License-Identifier: BSD-3-Clause
"""Prints what libibverbs' calls that take no device return."""

import ctypes
import random

verbs = ctypes.CDLL("libibverbs.so.1")

for name in "node_type", "port_state", "event_type", "wc_status":
    function = verbs[f"ibv_{name}_str"]
    function.restype = ctypes.c_char_p
    # Later releases name event 20.
    print(name, [function(value) for value in range(-2, 40) if (name, value) != ("event_type", 20)])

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
