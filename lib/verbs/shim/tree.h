/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Real files in the runtime directory, laid out as the kernel would show the device. So a
 * descriptor of one needs no help from us. Functions return a negative errno on failure.
 */
#pragma once

#include <stdbool.h>

#include "../site.h"

#define NODES "/dev/infiniband"
#define DEVICES "/sys/class/infiniband"
#define VERBS_DEVICES DEVICES "_verbs"
#define DEVICE DEVICES "/" DEVICE_NAME
#define PORT DEVICE "/ports/1"

enum purpose {
	TO_LOOK,
	TO_READ,
	TO_WRITE
};

enum entry_kind {
	ENTRY_FILE,
	ENTRY_LINK,
	ENTRY_DIRECTORY
};

struct visitor {
	/* `text` is a file's line, or a link's target. */
	void (*visit)(struct visitor *visitor, enum entry_kind kind, const char *path,
		      const char *text);
};

/* layout.c: all that is known without starting the device. */
void layout_visit(const struct site *site, struct visitor *visitor);

/* tree.c: a descriptor of the tree for this process's site, which is made if need be. */
int tree_open(void);
/* Replaces a file in one step. */
int tree_write(int tree, const char *path, const char *line);

/* counters.c: if the path is a counter or a directory of them to read, renews the values. */
int counters_refresh(int tree, const char *path, enum purpose purpose);
