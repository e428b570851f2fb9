/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes directories look like JSON: an object is a directory, and a string a file of one line.
 * A reader sees each file, and each new `name`, whole or not at all, since they are made in
 * `workshop` and then moved. A file that is kept open gets its new line too. No symbolic link is
 * followed. Each returns 0 or a negative errno.
 */
#pragma once

#include <jansson.h>

/* The descriptor of that directory in `parent`, which is made if it is missing. */
int tree_enter(int parent, const char *name);
/* The names in a directory, as the keys of an object. */
json_t *tree_list(int directory);
/* Makes `name` in `parent` be `content`. Keys that can't be a file's name are left out. */
int tree_put(int workshop, int parent, const char *name, json_t *content);
int tree_remove(int workshop, int parent, const char *name);
