# SPDX-License-Identifier: BSD-3-Clause
"""Tests of verbs programs under uroce-run."""
