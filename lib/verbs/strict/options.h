/* SPDX-License-Identifier: BSD-3-Clause */
/* What `uroce-run --strict` asks for. */
#pragma once

#include "control_value.h"

/* doc/strict.md explains each. */
enum strict_word {
	STRICT_BUFFER_CHANGED,
	STRICT_LATE_RECEIVE,
	STRICT_LATE_LISTENER,
	STRICT_STALE_REGION,
	STRICT_QUEUE_STUCK,
	STRICT_UNACKED_EVENTS,
	STRICT_LEAK,
	STRICT_EXTRA_EVENT,
	STRICT_WORDS,
};

extern const char *const strict_word_names[STRICT_WORDS];

struct strict_options {
	bool is_on;
	unsigned int words; /* a bit for each that is in force */
	bool has_seed;
	uint64_t seed;
};

/* Parses a list of -WORD and seed=N, which may be empty. */
int strict_options_parse(const char *text, struct strict_options *options,
			 char error[CONTROL_STRING_LENGTH]);
