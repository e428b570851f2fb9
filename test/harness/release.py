# SPDX-License-Identifier: BSD-3-Clause
"""Which Debian this is. Tests take every other system for Debian 13."""

import platform

IS_DEBIAN_12 = platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm"
# Debian 13's is built with MPI, and takes itself for a rank unless it has a terminal.
UCX_PERFTEST = ["ucx_perftest", *([] if IS_DEBIAN_12 else ["-P", "0"])]
