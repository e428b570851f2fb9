/* SPDX-License-Identifier: BSD-3-Clause */
/* Something for bystander.c to load. */
const int plugin_version = 1;
