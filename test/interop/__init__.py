# SPDX-License-Identifier: BSD-3-Clause
"""Tests of uroce against Linux's Soft-RoCE (rxe), in an emulated guest."""
