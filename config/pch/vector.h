/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Precompiled. DPDK's packet headers bring in every vector intrinsic, and parsing those takes
 * longer than compiling most of our files.
 */
#include <rte_vect.h>
