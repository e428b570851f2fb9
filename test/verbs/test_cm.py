# SPDX-License-Identifier: BSD-3-Clause
"""librdmacm's calls, by the tests in cm/."""

import pytest

from harness import BUILD

CM_TEST = BUILD / "test" / "verbs" / "cm" / "cm-test"


@pytest.mark.parametrize("topic", ["addresses", "connections", "services"])
def test_calls(device, topic):
    device.run(CM_TEST, topic)


def test_processes_come_and_go(device, full):
    counts = {"KILLS": "1000", "CYCLES": "100000"} if full else {}
    print(device.start(CM_TEST, "processes", **counts).wait(timeout=600 if full else 60))
    # A seat's files serve its next tenant, so they do not add up with the processes.
    assert len(list((device.directory / "uroce0").rglob("*"))) < 20
