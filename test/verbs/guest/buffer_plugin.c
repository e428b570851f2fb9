/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that goes with dlclose. */
char plugin_buffer[3 << 16]; /* three pages of the largest size */
