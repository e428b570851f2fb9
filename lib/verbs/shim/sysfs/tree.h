/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Real files in the runtime directory, laid out as the kernel would show the device. A
 * descriptor of such a file needs no hook. The exception is attributes that can change: those are
 * empty files here, and attribute.h gives them their text. Functions return a negative errno on
 * failure.
 */
#pragma once

#include <stdbool.h>

#include "verbs/device/config.h"

#define NODES "/dev/infiniband"
#define DEVICES "/sys/class/infiniband"
#define VERBS_DEVICES DEVICES "_verbs"
#define INTERFACES "/sys/class/net"
/* Below an interface's directory, this lists its devices. */
#define INTERFACE_DEVICES "/device/infiniband"

#define STARTS_WITH(text, prefix) (strncmp(text, prefix, sizeof(prefix) - 1) == 0)

/* Room for the longest path in the tree, and for the longest line in a file. */
#define ENTRY_PATH_LENGTH 160
#define ENTRY_TEXT_LENGTH 64

enum entry_kind {
	ENTRY_FILE,
	ENTRY_ATTRIBUTE, /* a file whose text can change */
	ENTRY_LINK,
	ENTRY_DIRECTORY
};

struct visitor {
	/* `text` is a file's line, or a link's target. It is NULL for a value that is unknown. */
	void (*visit)(struct visitor *visitor, enum entry_kind kind, const char *path,
		      const char *text);
};

/* layout.c: visits every entry, without the values of counters. */
int layout_visit(struct visitor *visitor);
/* An attribute's line as it is now, with its newline. Returns its length. */
int layout_read(const char *path, char text[ENTRY_TEXT_LENGTH]);

/* tree.c: a descriptor of the tree for the device as it is now, which is made if need be. */
int tree_open(void);
/* The part of a real path that lies inside a tree, such as "/sys/class/...", or else NULL. */
char *tree_find_in(char *path);
