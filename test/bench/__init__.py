# SPDX-License-Identifier: BSD-3-Clause
"""The benchmark behind `./quickstart bench`: uroce beside its baselines."""
