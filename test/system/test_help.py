# SPDX-License-Identifier: BSD-3-Clause
"""--version, and the lists of options and commands, which must agree with --help."""

import json
import re

import pytest

from harness import BUILD, PROGRAM, SOURCE, UROCE_RUN, UROCE_STAT

from .support import replies, run, run_command

EACH_PROGRAM = pytest.mark.parametrize("program", [PROGRAM, UROCE_RUN, UROCE_STAT],
                                       ids=lambda program: program.name)
DOC_PAGES = {PROGRAM: "application.md", UROCE_RUN: "uroce-run.md", UROCE_STAT: "uroce-stat.md"}
# An option, and whether the name of a required value follows it.
OPTION = re.compile(r"--([a-z][a-z-]*)( ['A-Z])?")


def answer(*command):
    result = run_command(*command)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def section(page, title):
    text = (SOURCE / "doc" / "man" / f"{page}.scd").read_text()
    return text.split(f"\n# {title}\n")[1].split("\n# ")[0]


def entries(page, title):
    """The lines that an indented explanation follows, without their markup."""
    return re.sub(r"[*_]", "", "\n".join(re.findall(r"(?m)^(\S.*)\n\t", section(page, title))))


def options_in(text):
    """Maps each long option to whether it needs a value."""
    return {name: bool(value) for name, value in OPTION.findall(text)}


def options_of(program):
    """The options in the first column of --help, which the program prints from its own table."""
    lines = re.findall(r"(?m)^(?:  | {6})(-\S+(?: \S+)*)", answer(program, "--help"))
    return options_in("\n".join(lines))


def first_cells(page, start):
    """The first cell of each table row in a page of doc/ whose code begins with `start`."""
    text = (SOURCE / "doc" / page).read_text()
    return re.findall(rf"(?m)^\| \[?`({start}.*?) \|(?: |$)", text)


@pytest.fixture(scope="module")
def version():
    return json.loads(answer("meson", "introspect", "--projectinfo", BUILD))["version"]


@EACH_PROGRAM
def test_a_program_tells_its_name_and_the_projects_version(program, version):
    assert answer(program, "--version").split()[:2] == [program.name, version]


def test_the_packages_have_the_projects_version(version):
    assert (SOURCE / "debian" / "changelog").read_text().startswith(f"uroce ({version}) ")


@EACH_PROGRAM
def test_the_manual_page_has_the_options_of_its_program(program):
    assert options_of(program)["help"] is False
    assert options_in(entries(f"{program.name}.1", "OPTIONS")) == options_of(program)


@EACH_PROGRAM
def test_the_table_in_the_doc_page_has_the_options_of_its_program(program):
    assert options_in("\n".join(first_cells(DOC_PAGES[program], "-"))) == options_of(program)


def test_the_manual_page_of_uroce_stat_has_each_command():
    command = r"((?:qp )?[a-z]+(?: mr)?) "
    in_help = set(re.findall(f"(?m)^  {command}", answer(UROCE_STAT, "--help")))
    assert {"show mr", "qp bind", "top"} <= in_help
    assert set(re.findall(f"(?m)^{command}", entries("uroce-stat.1", "COMMANDS"))) == in_help


def test_the_manual_page_of_uroce_stat_gives_each_command_its_options():
    def by_command(lines):
        return {line.split()[0]: options_in(line) for line in lines if "[--" in line}

    in_help = by_command(answer(UROCE_STAT, "--help").splitlines())
    assert set(in_help) == {"top", "export", "sysfs"}
    assert by_command(entries("uroce-stat.1", "COMMANDS").splitlines()) == in_help


def test_the_page_of_the_configuration_file_has_each_key():
    only_on_the_command_line = {"config", "help", "eal-help", "version"}
    keys = set(re.findall(r"\*([a-z-]+)\*", section("uroce.conf.5", "KEYS")))
    assert keys == set(options_of(PROGRAM)) - only_on_the_command_line


def test_the_example_in_the_page_of_the_configuration_file_is_read(tmp_path):
    file = tmp_path / "uroce.conf"
    file.write_text(section("uroce.conf.5", "EXAMPLE").split("```")[1])
    result = run("--config", file, "-i", "--json", vdevs=["net_ring0", "net_ring1"],
                 stdin="show device uroce0\nshow device uroce1\n")
    assert [device["mtu"] for device in replies(result)] == [4200, 1500]
