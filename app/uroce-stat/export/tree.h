/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes a JSON value as files: an object is a directory, and a string is a file of one line. A
 * reader sees each file, and each new `name`, whole or not at all, since they are made in `staging`
 * and then renamed. A file that a reader keeps open gets its new line too. No symbolic link is
 * followed. On failure a function returns a negative errno.
 */
#pragma once

#include <jansson.h>

/* Opens the directory `name` in `parent`, and creates it if it is missing. */
int tree_enter(int parent, const char *name);
/* The names in a directory, as the keys of an object. */
json_t *tree_list(int directory);
/* Makes `name` in `parent` equal to `content`. Keys that can't be a file's name are left out. */
int tree_put(int staging, int parent, const char *name, json_t *content);
int tree_remove(int staging, int parent, const char *name);
