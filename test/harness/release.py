# SPDX-License-Identifier: BSD-3-Clause
"""What differs between processors, and between Debian 12 and 13.

The tests take every other system for Debian 13.
"""

import os
import platform

IS_ARM64 = platform.machine() == "aarch64"
PAGE = os.sysconf("SC_PAGE_SIZE")
IS_DEBIAN_12 = platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm"
# It has text relocations.
ISAL_CHANGES_ITS_CODE = IS_ARM64 and IS_DEBIAN_12
# Debian 13's ucx_perftest is built with MPI. Without a terminal it runs as an MPI rank, and MPI's
# shared memory would stay behind in /dev/shm.
UCX_PERFTEST = (["ucx_perftest"] if IS_DEBIAN_12
                else ["env", "OMPI_MCA_btl=self", "ucx_perftest", "-P", "0"])
