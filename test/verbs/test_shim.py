# SPDX-License-Identifier: BSD-3-Clause
"""What the preloaded library does beside the verbs: sysfs, netlink, dlopen, signals, exports."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from harness import BUILD

from .releases import LIBRARY, exports_of

SCRIPTS = Path(__file__).parent / "shim"
PROGRAMS = BUILD / "test" / "verbs" / "shim"
DEVICE = "/sys/class/infiniband/uroce0"
PORT = f"{DEVICE}/ports/1"


def trees(device):
    return sorted((device.directory / "uroce0").glob("sysfs-*"))


def test_sysfs_has_the_kernels_formats(device):
    lines = device.run("grep", "-r", ".", DEVICE, "/sys/class/infiniband_verbs").splitlines()
    assert set(lines) >= {
        f"{DEVICE}/node_type:1: CA",
        f"{PORT}/state:4: ACTIVE",
        f"{PORT}/phys_state:5: LinkUp",
        f"{PORT}/rate:100 Gb/sec (4X EDR)",
        f"{PORT}/link_layer:Ethernet",
        f"{PORT}/pkeys/0:0xffff",
        f"{PORT}/gids/1:0000:0000:0000:0000:0000:ffff:c000:0201",
        f"{PORT}/gids/15:0000:0000:0000:0000:0000:0000:0000:0000",
        f"{PORT}/gid_attrs/types/1:RoCE v2",
        f"{PORT}/gid_attrs/ndevs/1:eth0",
        "/sys/class/infiniband_verbs/uverbs0/ibdev:uroce0",
    }


def test_sysfs_agrees_with_the_verbs(device):
    info = dict(re.findall(r"(\S+|GID\[ +0\]):\t+([^\s,]+)", device.run("ibv_devinfo", "-v")))
    files = device.run("cat", *(f"{DEVICE}/{name}" for name in (
        "node_guid", "sys_image_guid", "fw_ver", "ports/1/cap_mask"))).split()
    assert files == [info[name] for name in (
        "node_guid", "sys_image_guid", "fw_ver", "port_cap_flags")]


@pytest.mark.parametrize("command, expected", [
    ("ls /sys/class/infiniband", "uroce0"),
    (f"ls {DEVICE}/device/net/", "eth0"),
    ("ls -l /dev/infiniband | wc -l", "3"),
    ("echo /sys/class/infiniband/*/ports/*", PORT),
    ("find /sys/class/infiniband -name rate", f"{PORT}/rate"),
    (f"cd {PORT} && cat link_layer", "Ethernet"),
    (f"read -r line <{PORT}/link_layer && echo $line", "Ethernet"),
    ("realpath /sys/class/infiniband_verbs/uverbs0/device", f"{DEVICE}/device"),
    ("cd /dev/infiniband; for n in /dev/infiniband/*; do test -c $n -a -w $n && echo $n; done",
     "/dev/infiniband/rdma_cm\n/dev/infiniband/uverbs0"),
])
def test_shell_tools_find_the_device(device, command, expected):
    assert device.run("bash", "-c", command).strip() == expected


def test_iproute2_finds_the_device(device):
    guid = device.run("cat", f"{DEVICE}/node_guid").strip()
    [listed] = json.loads(device.run("rdma", "-j", "dev", "show"))
    assert (listed["ifname"], listed["node_type"], listed["node_guid"]) == ("uroce0", "ca", guid)
    for choice in [], ["uroce0/1"]:
        assert device.run("rdma", "link", "show", *choice).split() == (
            "link uroce0/1 state ACTIVE physical_state LINK_UP netdev eth0".split())


def test_iproute2_is_told_that_the_device_cannot_be_deleted(device):
    refused = device.start("sh", "-c", "! rdma link delete uroce0")
    assert "Operation not supported" in refused.wait()


def test_every_call_of_the_c_library_finds_the_device(device):
    assert device.run(sys.executable, SCRIPTS / "path_calls.py", f"{PORT}/lid", "0x0") == ""


def test_counters_are_current(device):
    assert device.run("cat", f"{PORT}/hw_counters/rdma_sends") == "0\n"
    device.pair("ibv_rc_pingpong", "-g", 1, "-n", 10, port=18515)
    assert device.run("cat", f"{PORT}/hw_counters/rdma_sends") == "20\n"
    for group in "counters", "hw_counters":
        lines = device.run("sh", "-c", f"cd {PORT}/{group} && grep . *").split()
        assert {name: int(value) for name, value in (line.split(":") for line in lines)
                } == device.stats(group)


def test_a_reader_of_counters_leaves_a_port_alone(device):
    reader = device.start("--eal", "--no-pci --no-huge --vdev net_ring0", "--addr", "192.0.2.9/24",
                          "cat", f"{PORT}/counters/port_xmit_data")
    assert "No data available" in reader.wait(status=1)


def test_each_layout_has_one_tree_until_it_is_out_of_use(device):
    def gid_with(*numbers):
        addresses = ",".join(f"192.0.2.{number}/24" for number in numbers)
        return device.run("--addr", addresses, "cat", f"{PORT}/gids/1")[-10:-1]

    racers = [device.start("cat", f"{PORT}/gids/1") for _ in range(6)]
    assert {racer.wait()[-10:-1] for racer in racers} == {"c000:0201"}
    [first] = trees(device)
    assert (gid_with(6), gid_with(7)) == ("c000:0206", "c000:0207")
    assert len(trees(device)) == 2
    os.utime(first, (0, 0))
    assert gid_with(8, 9) == "c000:0208"
    assert len(trees(device)) == 2 and not first.exists()


def test_a_directory_that_others_can_write_is_not_trusted(device):
    device.run("cat", f"{PORT}/state")
    (device.directory / "uroce0").chmod(0o777)
    assert "ACTIVE" not in device.start("cat", f"{PORT}/state").wait(status=1)


@pytest.mark.disturbs_gcov
def test_other_paths_and_libraries_are_left_alone(device):
    assert device.run(PROGRAMS / "bystander") == ""
    assert trees(device) == []


@pytest.mark.parametrize("name, symbol, version", [
    ("libibverbs.so", "ibv_reg_mr_iova2", "IBVERBS_1.8"),
    ("libibverbs.so.1", "ibv_get_device_list", "IBVERBS_1.1"),
    ("/usr/lib64/libibverbs.so.1.14.44.0", "ibv_create_comp_channel", "IBVERBS_1.0"),
])
def test_dlopen_gives_our_library(device, name, symbol, version):
    assert device.run(sys.executable, "-c", f"""if True:
        from ctypes import *
        libc, loaded = CDLL(None), CDLL("{name}")
        libc.dlvsym.restype = c_void_p
        versioned = libc.dlvsym(c_void_p(loaded._handle), b"{symbol}", b"{version}")
        print(versioned == cast(loaded.{symbol}, c_void_p).value)
        loaded.ibv_get_device_list.restype = POINTER(c_void_p)
        loaded.ibv_get_device_name.restype = c_char_p
        print(loaded.ibv_get_device_name(c_void_p(loaded.ibv_get_device_list(None)[0])))
    """) == "True\nb'uroce0'\n"


@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_DEEPBIND"])
def test_librdmacm_works_each_time_that_it_is_loaded(device, mode):
    assert device.run(sys.executable, "-c", f"""if True:
        import os, _ctypes
        from ctypes import *
        for _ in range(3):
            cm, id, count = CDLL("librdmacm.so.1", os.{mode}), c_void_p(), c_int()
            cm.rdma_get_devices.restype = c_void_p
            cm.rdma_free_devices(c_void_p(cm.rdma_get_devices(byref(count))))
            print(count.value, cm.rdma_create_id(None, byref(id), None, 0x106),
                  cm.rdma_listen(id, 1), cm.rdma_destroy_id(id))
            _ctypes.dlclose(cm._handle)
    """) == "1 0 0 0\n" * 3


@pytest.mark.parametrize("program, case", [
    *(("faults", case) for case in ("early", "late", "older_calls", "blocked", "children")),
    *(("faults-asan", case) for case in ("early", "late")),
])
def test_handlers_chain_behind_the_guard(device, program, case):
    # LeakSanitizer needs ptrace. In a sanitized build, the plain program must find no handler.
    device.run(PROGRAMS / program, case,
               ASAN_OPTIONS=f"detect_leaks=0:handle_segv={int(program != 'faults')}")


def test_a_programs_own_fault_still_kills_it(device):
    program = device.start("prlimit", "--core=0", PROGRAMS / "faults", "unhandled",
                           ASAN_OPTIONS="handle_segv=0")
    assert "the guard has caught one" in program.wait(status=-signal.SIGSEGV)


def test_asan_reports_a_programs_own_fault(device):
    output = device.start(PROGRAMS / "faults-asan", "unhandled", ASAN_OPTIONS="").wait(status=1)
    assert re.search("the guard has caught one.*AddressSanitizer: SEGV", output, re.DOTALL)


def test_all_other_exports_stand_in_for_the_c_library():
    libc = {name.split("@")[0] for name in exports_of("libc.so.6")}
    others = {name for name in exports_of(LIBRARY) if "@" not in name}
    assert "open" in others and others - libc == {"__gmon_start__"}
