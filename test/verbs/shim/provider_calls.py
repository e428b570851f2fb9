# SPDX-License-Identifier: BSD-3-Clause
"""Passes uroce's objects to each call of the providers' libraries that takes a verbs object.

Usage: provider_calls.py INCLUDE_DIRECTORY LIBRARY_DIRECTORY. Each call runs in a child process, and
its name and outcome are printed.
"""

import ctypes
import os
import re
import sys
from ctypes import c_void_p
from pathlib import Path

HEADERS = {"mlx5": "mlx5dv.h", "mlx4": "mlx4dv.h", "efa": "efadv.h", "hns": "hnsdv.h",
           "mana": "manadv.h", "ionic": "ionic_dv.h"}
DECLARATION = re.compile(r"^(?!static|typedef)([a-z][\w \t*]*?[ *\n])(\w+)\(([^()]*)\);", re.M)
OBJECT = re.compile(r"struct ibv_(device|context|pd|cq|qp|mr) *\*")
QPT_RC = 2


class QpInitAttr(ctypes.Structure):
    _fields_ = [("context", c_void_p), ("send_cq", c_void_p), ("recv_cq", c_void_p),
                ("srq", c_void_p), ("cap", ctypes.c_uint32 * 5), ("type", ctypes.c_int),
                ("signals_all", ctypes.c_int)]


def call(library: ctypes.CDLL, name: str, *arguments: object) -> c_void_p:
    function = library[name]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def create_objects() -> dict[str, c_void_p]:
    verbs = ctypes.CDLL("libibverbs.so.1")
    device = c_void_p.from_address(call(verbs, "ibv_get_device_list", None).value or 0)
    context = call(verbs, "ibv_open_device", device)
    pd = call(verbs, "ibv_alloc_pd", context)
    cq = call(verbs, "ibv_create_cq", context, 1, None, None, 0)
    qp = call(verbs, "ibv_create_qp", pd, ctypes.byref(QpInitAttr(None, cq, cq, type=QPT_RC)))
    mr = call(verbs, "ibv_reg_mr", pd, device, ctypes.c_size_t(1), 0)
    assert all([context, pd, cq, qp, mr])
    return {"device": device, "context": context, "pd": pd, "cq": cq, "qp": qp, "mr": mr}


def argument_for(parameter: str, objects: dict[str, c_void_p]) -> object:
    if found := OBJECT.search(parameter):
        return objects[found[1]]
    if "*" in parameter or "[" in parameter:
        return ctypes.create_string_buffer(4096)
    return ctypes.c_uint64(1)


def is_failure(result_type: str, result: int) -> bool:
    if "*" in result_type:
        return result == 0
    if result_type.strip() in ("bool", "uint8_t"):
        return result & 0xff == 0
    return result_type.strip() == "void" or result & 0xffffffff != 0


def outcome_of(library: ctypes.CDLL, result_type: str, name: str, arguments: list[object]) -> str:
    child = os.fork()
    if child == 0:
        os._exit(0 if is_failure(result_type, call(library, name, *arguments).value or 0) else 1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "fails", 1: "succeeds"}.get(status, f"ends-with-{status}")


def main(includes: str, libraries: str) -> None:
    objects = create_objects()
    for provider, header_name in HEADERS.items():
        header = Path(includes, "infiniband", header_name)
        if not header.exists():
            continue
        library = ctypes.CDLL(f"{libraries}/lib{provider}.so.1")
        for result_type, name, parameters in DECLARATION.findall(header.read_text()):
            if OBJECT.search(parameters) and hasattr(library, name):
                arguments = [argument_for(each, objects) for each in parameters.split(",")]
                print("call", name, outcome_of(library, result_type, name, arguments), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
