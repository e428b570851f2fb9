# SPDX-License-Identifier: BSD-3-Clause
"""No call reaches the libraries of a made-up future rdma-core, in which every call crashes."""

import re
import sys
from pathlib import Path

import pytest

from .releases import output_of

SOURCES = Path(__file__).parent / "future"
SUCCESS = "type 1, Operation not supported, teleport\n"
LINKINGS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now,-z,relro", "-fno-plt"],
    "fixed_address": ["-no-pie", "-fno-pie"],
    "profiled": ["-pg"],
}
# The start of a Python program that opens the device before it loads a plugin.
LOAD = """if True:
    import ctypes, os, _ctypes
    verbs = ctypes.CDLL(None)
    verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
    assert verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
"""


def build(directory, user_options, soname="libibverbs.so.1", library_options=()):
    library, user = directory / soname, directory / "user"
    output_of("gcc", "-shared", "-fPIC", "-o", library, SOURCES / "library.c", *library_options,
              f"-Wl,-soname,{soname},--version-script={SOURCES}/library.map")
    output_of("gcc", "-D_GNU_SOURCE", "-o", user, SOURCES / "user.c", *user_options, library,
              f"-Wl,-rpath,{directory}")
    return user


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plugin"), ["-shared", "-fPIC"])


def assert_one_line(program, symbol):
    assert re.fullmatch(f"uroce: the program called {symbol}, which uroce .* does not implement\n",
                        program.wait(status=127))


@pytest.mark.parametrize("linking", LINKINGS)
def test_a_program_runs_until_it_makes_an_unknown_call(device, tmp_path, linking):
    program = build(tmp_path, LINKINGS[linking])
    assert device.run(program, CALL="") == SUCCESS
    for call, symbol in {
        "ibv_teleport": "ibv_teleport@IBVERBS_1.99",
        "table": "ibv_teleport@IBVERBS_1.99",
        "dlvsym": "ibv_teleport@IBVERBS_1.99",
        "ibv_alloc_pd": "ibv_alloc_pd@IBVERBS_1.99",
        "ibv_query_device": "ibv_query_device@IBVERBS_1.0",
    }.items():
        assert_one_line(device.start(program, CALL=call), symbol)


@pytest.mark.parametrize("soname, options", [
    ("libibverbs-1a2b3c4d.so.1", []),
    ("libibverbs.so.1", ["-Wl,--hash-style=sysv,-z,noseparate-code"]),
])
def test_an_unknown_call_is_caught_in_other_forms_of_the_library(device, tmp_path, soname, options):
    program = build(tmp_path, [], soname, options)
    assert_one_line(device.start(program, CALL="ibv_teleport"), "ibv_teleport@IBVERBS_1.99")


def test_a_library_with_a_similar_name_is_left_alone(device, tmp_path):
    program = build(tmp_path, [], "libibverbs-tracer.so")
    device.start("prlimit", "--core=0", program, CALL="ibv_teleport").wait(status=-6)


@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL", "RTLD_DEEPBIND"])
def test_an_unknown_call_is_caught_in_a_plugin_that_is_loaded_later(device, plugin, mode):
    command = sys.executable, "-c", f"{LOAD}    ctypes.CDLL('{plugin}', os.{mode})"
    assert device.run(*command, CALL="") == SUCCESS
    assert_one_line(device.start(*command, CALL="ibv_teleport"), "ibv_teleport@IBVERBS_1.99")


def test_an_unknown_call_is_caught_in_a_plugin_that_was_loaded_many_times(device, plugin):
    program = device.start(sys.executable, "-c", f"""{LOAD}
    for _ in range(100):
        _ctypes.dlclose(ctypes.CDLL('{plugin}')._handle)
    loaded = ctypes.CDLL('{plugin}')
    assert loaded.ibv_get_device_list(None)
    loaded.ibv_teleport()""", CALL="")
    assert "called ibv_teleport@IBVERBS_1.99," in program.wait(status=127)


def test_the_library_opened_by_name_lacks_the_unknown_call(device, plugin):
    assert device.run(sys.executable, "-c", f"""{LOAD}
    print(hasattr(ctypes.CDLL('{plugin.parent}/libibverbs.so.1'), 'ibv_teleport'))""") == "False\n"
