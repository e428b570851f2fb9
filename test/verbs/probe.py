# SPDX-License-Identifier: BSD-3-Clause
"""Drives a verbs program one command at a time. describe/probe.c has the commands."""

from harness import BUILD, LocalDevice, Namespace, eventually

PROBE = BUILD / "test" / "verbs" / "describe" / "probe"


class Probe:
    """The program runs on `device`, in `network` if that is given. `options` are uroce-run's."""

    def __init__(self, device: LocalDevice, *options: str, name: str = "probe",
                 network: Namespace | None = None, opens: bool = True) -> None:
        usual = device.enter
        device.enter = network.enter if network else usual
        self.program = device.start(*options, PROBE, name)
        device.enter = usual
        self._answers = 0
        if opens:
            assert self.ask("open") == "open"

    def tell(self, command: str) -> None:
        assert self.program.process.stdin
        self.program.process.stdin.write(f"{command}\n".encode())
        self.program.process.stdin.flush()

    def answer(self) -> str:
        def has_answered() -> bool:
            assert self.program.process.poll() is None, self.program.output
            return self.program.output.count("\n") > self._answers

        eventually(has_answered, "the probe's answer")
        self._answers += 1
        return self.program.output.splitlines()[self._answers - 1]

    def ask(self, command: str) -> str:
        self.tell(command)
        return self.answer()

    def gids(self) -> dict[int, tuple[str, int]]:
        """Each GID's address, without the ::ffff: of IPv4, and its interface's index."""
        entries = (entry.split(",") for entry in self.ask("gids").split())
        return {int(index): (gid.removeprefix("::ffff:"), int(ifindex))
                for index, gid, ifindex in entries}

    def kill(self) -> None:
        self.program.process.kill()
        self.program.process.wait()
