# SPDX-License-Identifier: BSD-3-Clause
"""Tests of the uroce program, driven as its users drive it."""
