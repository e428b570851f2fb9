# SPDX-License-Identifier: BSD-3-Clause
"""uroce-sweep: runs flows over sizes and QPs, and writes CSV files and a plot."""


class Failure(Exception):
    """Ends the program. The text is a whole message for the user."""
