# SPDX-License-Identifier: BSD-3-Clause
"""Several users on one host, with no runtime directories of their own, as under su and cron."""

import json
import os
import subprocess
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path

import pytest

from harness import BUILD, PROGRAM, UROCE_RUN, UROCE_STAT, Program, eal_options, eventually

from .monitors import debian_program

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be several users")

ROOT, ALICE, BOB, CAROL = 0, 2001, 2002, 2003
TEAM = 3000  # the group of Alice and Bob
# The build is mounted here, since it may lie under /tmp or be closed to other users.
MOUNTED_BUILD = Path("/mnt")
SETUP = f"""
mount --bind "$0" {MOUNTED_BUILD} && mount --bind "$1" /srv || exit
for directory in /tmp /run /dev/shm; do mount -t tmpfs tmpfs $directory || exit; done
chmod 755 /run && echo made && exec cat
"""


def mounted(path):
    """Where a file of the build is seen in a Host."""
    path = Path(path)
    if path.is_relative_to(BUILD / "tools"):
        return "/srv" / path.relative_to(BUILD / "tools")
    return MOUNTED_BUILD / path.relative_to(BUILD) if path.is_relative_to(BUILD) else path


class Host:
    """A mount namespace with empty /tmp, /run and /dev/shm."""

    def __init__(self, stack, namespace):
        self._stack = stack
        tools = BUILD / "tools" if (BUILD / "tools").exists() else "/srv"
        anchor = subprocess.Popen([*namespace.enter, "unshare", "--mount", "sh", "-c", SETUP, BUILD,
                                   tools], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.callback(anchor.communicate)
        assert anchor.stdout.readline()
        self._enter = ["nsenter", f"--target={anchor.pid}", "--net", "--mount"]
        self.tmp = Path(f"/proc/{anchor.pid}/root/tmp")

    def start(self, user, program, *words, **variables):
        started = Program(
            [*self._enter, "setpriv", f"--reuid={user}", f"--regid={user}",
             f"--groups={TEAM}" if user in (ALICE, BOB) else "--clear-groups",
             str(mounted(program)), *map(str, words)],
            {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(MOUNTED_BUILD),
             "LSAN_OPTIONS": "detect_leaks=0", **variables}, "/")
        self._stack.callback(started.close)
        return started

    def uroce(self, user, *eal, **variables):
        """Starts `uroce --pair` as `user`. The devices' names contain the uid."""
        started = self.start(user, PROGRAM, *(eal or eal_options("rte")), "--", "--pair", "--name",
                             f"of{user}_", **variables)
        started.await_output("ready")
        return started

    def server(self, user):
        port = 10000 + user
        started = self.start(user, UROCE_RUN, "rping", "-s", "-p", port)
        eventually(lambda: self.has_link(user), "rping's link")
        return started

    def has_link(self, user):
        return any(link.lstat().st_uid == user for link in self.tmp.rglob("dpdk_telemetry.*"))

    def devices(self, user, **variables):
        return self.start(user, UROCE_STAT, "-j", "cmd", "/rdma/list", **variables).wait()

    def ask_dpdk_script(self, user, *options, **variables):
        script = self.start(user, "/usr/bin/python3", mounted(debian_program("dpdk-telemetry.py")),
                            *options, **variables)
        script.process.stdin.write(b"/rdma/list\n")
        return script.wait()


@pytest.fixture
def host(namespace):
    with ExitStack() as stack:
        yield Host(stack, namespace)


def stop(uroce):
    uroce.process.terminate()
    return uroce.wait()


def fallback_of(user):
    return f"/tmp/uroce-{user}"


def test_users_in_turn_each_get_the_directory_that_dpdk_expects(host):
    for user in ALICE, BOB, ROOT, ALICE:
        uroce = host.uroce(user)
        assert f"of{user}_0" in host.devices(user)
        assert f"of{user}_0" in host.ask_dpdk_script(user)
        assert "RUNTIME_DIRECTORY" not in stop(uroce)
        assert list(host.tmp.iterdir()) == []


@pytest.mark.parametrize("users", permutations([ALICE, BOB, ROOT]), ids=str)
def test_users_at_once_each_find_only_their_own_uroce(host, users):
    running = {user: host.uroce(user) for user in users}
    second = [user for user in users if user != ROOT][1]
    for user, uroce in running.items():
        variables = {"RUNTIME_DIRECTORY": fallback_of(user)} if user == second else {}
        assert (f"set RUNTIME_DIRECTORY={fallback_of(user)}\n" in uroce.output) == (user == second)
        for found in host.devices(user), host.ask_dpdk_script(user, **variables):
            assert [other for other in users if f"of{other}_0" in found] == [user]
    assert {path.stat().st_mode & 0o77 for path in host.tmp.rglob("*")} == {0}
    for uroce in running.values():
        stop(uroce)


def test_a_users_processes_stay_together_when_the_first_user_leaves(host):
    alices, bobs = host.uroce(ALICE), host.uroce(BOB)
    stop(alices)
    assert fallback_of(BOB) in stop(host.uroce(BOB))
    assert f"of{BOB}_0" in host.devices(BOB)
    stop(bobs)
    assert "RUNTIME_DIRECTORY" not in stop(host.uroce(BOB))


def test_the_directory_of_a_killed_uroce_stops_no_other_user(host):
    host.uroce(ALICE).close()
    with_files = [word for word in eal_options("rte") if word != "--no-shconf"]
    bobs = host.uroce(BOB, *with_files)
    assert f"of{BOB}_0" in host.devices(BOB)
    stop(bobs)
    host.start(BOB, UROCE_RUN, "--eal", " ".join([*with_files, "--vdev=net_ring0"]), "--addr",
               "192.0.2.1/24", "ibv_devinfo").wait()


def test_another_users_xdg_directory_is_passed_over(host):
    """su keeps XDG_RUNTIME_DIR."""
    (host.tmp / "alice").mkdir(0o700)
    os.chown(host.tmp / "alice", ALICE, ALICE)
    bobs = host.uroce(BOB, XDG_RUNTIME_DIR="/tmp/alice")
    assert f"of{BOB}_0" in host.devices(BOB, XDG_RUNTIME_DIR="/tmp/alice")
    stop(bobs)
    assert list((host.tmp / "alice").iterdir()) == []


def test_a_fallback_that_is_another_users_is_not_used(host):
    for name in "dpdk", f"uroce-{BOB}":
        (host.tmp / name).mkdir()
        (host.tmp / name).chmod(0o777)
        os.chown(host.tmp / name, ALICE, ALICE)
    assert "no telemetry: " in stop(host.uroce(BOB))
    assert [path for path in host.tmp.rglob("*") if path.is_socket()] == []


@pytest.mark.parametrize("user", [BOB, ROOT])
def test_uroce_stat_does_not_look_in_a_fallback_that_is_another_users(host, user):
    (host.tmp / f"uroce-{user}").mkdir(0o755)
    os.chown(host.tmp / f"uroce-{user}", ALICE, ALICE)
    alices = host.uroce(ALICE, RUNTIME_DIRECTORY=fallback_of(user))
    for path in host.tmp.rglob("*"):
        path.chmod(0o777)
    assert "no uroce is running" in host.start(user, UROCE_STAT, "show").wait(status=1)
    stop(alices)


def test_verbs_programs_of_two_users_have_telemetry_links(host):
    host.server(ALICE)
    host.server(BOB)
    assert "uroce0" in host.ask_dpdk_script(ALICE, "-f", "local")
    assert "uroce0" in host.ask_dpdk_script(BOB, "-f", "local", RUNTIME_DIRECTORY=fallback_of(BOB))


def test_eal_starts_beside_a_verbs_program_with_its_prefix(host):
    """EAL locks the prefix's directory."""
    host.server(ALICE)
    stop(host.uroce(ALICE, *(word for word in eal_options("local") if word != "--no-shconf")))
    assert host.has_link(ALICE)


def test_the_last_verbs_program_leaves_the_directory_to_the_next_user(host):
    server = host.server(ALICE)
    host.start(ALICE, UROCE_RUN, "ibv_devinfo").wait()
    assert host.has_link(ALICE) and (host.tmp / "dpdk/local/uroce.lock").exists()
    host.start(ALICE, UROCE_RUN, "rping", "-c", "-C", 1, "-p", 10000 + ALICE, "-a", "127.0.0.1"
               ).wait()
    server.wait()
    host.start(ALICE, UROCE_RUN, "ibv_devinfo").wait()
    assert list(host.tmp.iterdir()) == []


@pytest.fixture
def team(host):
    """The variables of a runtime directory that is shared with TEAM."""
    directory = host.tmp / "team"
    directory.mkdir()
    os.chown(directory, ROOT, TEAM)
    directory.chmod(0o2770)
    return {"UROCE_RUNTIME_DIR": "/tmp/team"}


def ping_between_users(host, team):
    server = host.start(ALICE, UROCE_RUN, "rping", "-s", "-V", "-C", 10, **team)
    host.start(BOB, UROCE_RUN, "rping", "-c", "-V", "-C", 10, "-a", "127.0.0.1", **team).wait()
    server.wait()


def test_a_group_shares_the_device_of_its_directory(host, team):
    ping_between_users(host, team)
    for user in ALICE, BOB:
        counters = {}
        for group in "hw_counters", "poll":
            counters |= json.loads(host.start(user, UROCE_STAT, "-j", "cmd",
                                              f"/rdma/stats,uroce0,group={group}", **team).wait())
        assert (counters["rx_read_requests"], counters["direct_pkts"]) == (10, 0)


def test_a_member_can_not_open_what_describes_anothers_memory(host, team):
    server = host.start(ALICE, UROCE_RUN, "ibv_rc_pingpong", "-g", 0, **team)
    eventually(lambda: list(host.tmp.glob("team/uroce0/shm-*")), "the server's file")
    assert {path.stat().st_mode & 0o77 for path in host.tmp.glob("team/uroce0/shm-*")} == {0}
    assert {path.stat().st_mode & 0o7 for path in host.tmp.rglob("team/**/*")
            if not path.is_symlink()} == {0}
    server.close()


def test_a_user_outside_the_group_is_refused(host, team):
    ping_between_users(host, team)
    outsider = host.start(CAROL, UROCE_RUN, "ibv_rc_pingpong", "-g", 0, **team)
    assert outsider.finish() != 0
    assert "/tmp/team" in outsider.output and "Permission denied" in outsider.output
