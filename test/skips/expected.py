# SPDX-License-Identifier: BSD-3-Clause
"""Every skip that the tests may make, under the condition that makes it expected.

A condition asks the machine, and never uroce, so that a fault in uroce can't excuse a skip. Nothing
that `./quickstart test` installs may be missing. rdma-core's own tests skip what uroce does not
have: test/verbs/test_rdma_core.py holds those to the exact counts in doc/rdma-core-tests.md.
"""

import ctypes
import fcntl
import os
import re
import resource
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, sanitizers
from harness.release import IS_ARM64, IS_DEBIAN_12, ISAL_CHANGES_ITS_CODE, PAGE

CAP_SYS_CHROOT, CAP_SYS_ADMIN = 18, 21
PTRACE_TRACEME = 0
SYS_USERFAULTFD = 282 if IS_ARM64 else 323
UFFD_USER_MODE_ONLY = 1
UFFD_API, UFFDIO_API = 0xaa, 0xc018aa3f
UFFD_FEATURE_PAGEFAULT_FLAG_WP = 1


class Condition(NamedTuple):
    text: str  # follows "because"
    holds: Callable[[], bool]


def field(file: str, name: str) -> str:
    """The value on the first `name:` line of a file in /proc."""
    return str(re.findall(rf"(?m)^{name}\s*:\s*(.*)", Path(file).read_text())[0])


def kernel_is_before(*version: int) -> bool:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < version


def cpu_lacks(flag: str) -> bool:
    return IS_ARM64 or flag not in field("/proc/cpuinfo", "flags").split()


def lacks_capability(number: int) -> bool:
    return not int(field("/proc/self/status", "CapEff"), 16) & (1 << number)


@cache
def ptrace_is_forbidden() -> bool:
    probe = f"import ctypes, os; os._exit(ctypes.CDLL(None).ptrace({PTRACE_TRACEME}, 0, 0, 0))"
    return subprocess.call([sys.executable, "-c", probe]) != 0


@cache
def namespaces_are_forbidden() -> bool:
    as_user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    return subprocess.call(["unshare", "--net", *as_user, "true"], stderr=subprocess.DEVNULL) != 0


@cache
def kernel_lacks_paging() -> bool:
    """On-demand paging needs MADV_POPULATE_WRITE, and userfaultfd's write-protect mode."""
    if kernel_is_before(5, 14):
        return True
    descriptor = ctypes.CDLL(None).syscall(SYS_USERFAULTFD, UFFD_USER_MODE_ONLY)
    if descriptor < 0:
        return True
    reply = fcntl.ioctl(descriptor, UFFDIO_API, struct.pack("QQQ", UFFD_API, 0, 0))
    os.close(descriptor)
    return not struct.unpack("QQQ", reply)[1] & UFFD_FEATURE_PAGEFAULT_FLAG_WP


def file_system_of(path: str) -> str:
    return subprocess.check_output(["stat", "-f", "-c", "%T", path], text=True).strip()


def address_space_is_limited() -> bool:
    never_overcommits = Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "2"
    has_limit = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    return never_overcommits or has_limit or sanitizers.is_sanitized()


@cache
def apt_lacks_security_updates() -> bool:
    return "l=Debian-Security" not in subprocess.check_output(["apt-cache", "policy"], text=True)


def newest_rdma_core_is_old() -> bool:
    records = (BUILD / "tools" / "rdma-core" / "conda-meta").glob("rdma-core-*.json")
    return any(int(re.findall(r"\d+", record.name)[0]) < 65 for record in records)


def always() -> bool:
    return True


# Each condition, with regular expressions for the reasons of the skips that it allows.
EXPECTED = {
    # The user
    Condition("the user is not root", lambda: os.geteuid() != 0): [
        "^only root can ", "guest needs root"],
    Condition("the user lacks CAP_SYS_CHROOT", lambda: lacks_capability(CAP_SYS_CHROOT)): [
        "may not change its root"],
    Condition("the user lacks CAP_SYS_ADMIN", lambda: lacks_capability(CAP_SYS_ADMIN)): [
        "^this process may not make a network namespace"],
    Condition("the user may not call ptrace", ptrace_is_forbidden): ["^ptrace is not allowed"],
    Condition("the user may not make a network namespace", namespaces_are_forbidden): [
        "can't make a network namespace"],
    Condition("ulimit -Hn is below 10,000",
              lambda: resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 10_000): [
        "^this process may not have .*descriptors"],

    # The machine
    Condition("there is one CPU", lambda: len(os.sched_getaffinity(0)) == 1): ["has one core"],
    Condition("the CPU is an arm64", lambda: IS_ARM64): ["guest needs an x86-64 host"],
    Condition("pages of 16 KiB give 47 bits of address", lambda: PAGE == 16384): [
        "^ThreadSanitizer can't start"],
    Condition("pages are larger than 4 KiB", lambda: PAGE > 4096): ["^a large page has room"],
    Condition("the CPU has no AVX", lambda: cpu_lacks("avx")): ["has no AVX$"],
    Condition("the CPU has no AVX-512BW", lambda: cpu_lacks("avx512bw")): [
        "has no AVX-512", "has no loads of 64 bytes"],
    Condition("the kernel does not allow on-demand paging", kernel_lacks_paging): [
        "userfaultfd", "MADV_POPULATE_WRITE", "no on-demand paging"],
    Condition("Linux is older than 6.7", lambda: kernel_is_before(6, 7)): ["this kind of mapping"],
    Condition("/var/tmp is in a tmpfs", lambda: file_system_of("/var/tmp") == "tmpfs"): [
        "/var/tmp has no disk"],
    Condition("the address space is limited", address_space_is_limited): ["can't be reserved"],

    # Software that quickstart can't get, or must not install
    Condition("micromamba is not on the PATH", lambda: not shutil.which("micromamba")): [
        "gets it with micromamba"],
    Condition("conda-forge offers no rdma-core 65", newest_rdma_core_is_old): [
        "has an rdma-core before 65"],
    Condition("apt has no source of security updates", apt_lacks_security_updates): [
        "^apt has no linux-image-6.12-"],
    Condition("the host has no systemd", lambda: not Path("/lib/systemd/systemd").exists()): [
        "^systemd-analyze is missing"],
    Condition("this ISA-L has text relocations", lambda: ISAL_CHANGES_ITS_CODE): [
        "^ISA-L can't be loaded"],
    Condition("Debian 12's rxe has no atomic write or flush", lambda: IS_DEBIAN_12): [
        "^linux6.1 can't run (atomic-write|flush)"],

    # The build
    Condition("the build has AddressSanitizer", lambda: sanitizers.built_with("address")): [
        "^under AddressSanitizer, "],
    Condition("a sanitizer has replaced malloc", sanitizers.is_sanitized): [
        "^the sanitizer has replaced malloc"],
    Condition("the build has Debian 13's AddressSanitizer",
              lambda: sanitizers.built_with("address") and not IS_DEBIAN_12): [
        "crashes with gcc 14's ASan"],

    # Examples in the manual, by the second word of their fence
    Condition("the example installs software, so test/clean-root runs it", always): [
        "^the example is marked in-a-clean-root$"],
    Condition("the example needs a NIC, Docker or the host's services", always): [
        "^the example is marked needs-(hardware|docker|systemd)$"],
    Condition("the example needs a PCI NIC, so test_nics.py runs it", always): [
        "^the example is marked (in-the-nic-guest|beside-the-nic)$"],
    Condition("the example needs a guest with rxe, so test_iser.py runs it", always): [
        "^the example is marked (in|beside)-the-rxe-guest$"],
    Condition("the example runs tests", always): ["^the example is marked for-developers$"],
}
