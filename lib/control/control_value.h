/* SPDX-License-Identifier: BSD-3-Clause */
/* Typed parameters, parsed and checked in one way for telemetry, the console and options. */
#pragma once

#include "base/host.h"

/* Telemetry carries strings of 127 bytes. */
#define CONTROL_STRING_LENGTH 128

/* Room for any 64-bit number as text. */
#define CONTROL_NUMBER_LENGTH 24

#define CONTROL_MAX_SECONDS (UINT64_C(1000000000) * NS_PER_SECOND)
#define CONTROL_ONE_PERCENT UINT64_C(1000000000)
#define CONTROL_ALL 0
#define CONTROL_MAX_LIST 24

enum control_type {
	CONTROL_NUMBER,	 /* decimal or hexadecimal, perhaps with K, M or G */
	CONTROL_NUMBERS, /* also a list "64,4K" or a range "1-4K"; the value is the largest */
	CONTROL_SECONDS, /* perhaps with a fraction; the value and its range are in nanoseconds */
	CONTROL_FLAG,	 /* 0 or 1, also as off or on, no or yes, false or true */
	CONTROL_SWITCH,	 /* a flag that is 1 by its key alone */
	CONTROL_PERCENT, /* perhaps with a fraction; the value is in CONTROL_ONE_PERCENT */
	CONTROL_CHOICE,	 /* the value is an index into `choices` */
	CONTROL_ID,	 /* a number from 1 on, or "all" for CONTROL_ALL */
	CONTROL_ADDR,	 /* a unicast IP address */
	CONTROL_ADDR_OR_ALL, /* any IP address, or "all" for one of all zeros */
	CONTROL_TEXT,
	CONTROL_PATH,
	CONTROL_DEVICE,	  /* text that names a device */
	CONTROL_GROUP,	  /* text that names a group of counters */
	CONTROL_COUNTER,  /* text that names a counter of any group */
	CONTROL_COUNTERS, /* names of optional counters; in telemetry, the rest of the request */
};

struct control_param {
	const char *key;
	enum control_type type;
	bool required;
	uint64_t min;
	uint64_t max;
	uint64_t default_number;
	const char *const *choices; /* ends with NULL */
	const char *help;
};

struct control_value {
	const char *text; /* as given, or NULL if the parameter was left out */
	uint64_t number;
	struct uroce_addr addr;
};

/* The parts of a CONTROL_NUMBERS. A range has two, the smaller first. */
struct control_numbers {
	unsigned int count;
	bool is_range;
	uint64_t numbers[CONTROL_MAX_LIST];
};

/* Parses `text`, which `value` borrows. On failure, `error` names the parameter and the cause. */
int control_parse_value(const struct control_param *param, const char *text,
			struct control_value *value, char error[CONTROL_STRING_LENGTH]);
/* Splits a value that control_parse_value has accepted as a CONTROL_NUMBERS. */
void control_split_numbers(const char *text, struct control_numbers *list);
/* Says what the parameter takes: "0 to 7", "send, write or read". */
const char *control_describe(const struct control_param *param, char text[CONTROL_STRING_LENGTH]);

/* Fills `error`, and returns -EINVAL. */
int control_error(char error[CONTROL_STRING_LENGTH], const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Writes what is not printable ASCII as \xNN. Text that does not fit ends in "...". */
const char *control_escape(const char *text, char *escaped, size_t size);
/* Escapes a user's text for a message, and cuts it to leave room for the cause. */
#define CONTROL_QUOTE(text) control_escape(text, (char[36]){0}, 36)

/* Appends to the string in `text`, as far as there is room. */
void control_append(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Drops the white space at both ends, in place. */
char *control_trim(char *text);
/* Writes 65536 as 64K, and 1000 as 1000. */
const char *control_format_size(uint64_t size, char text[CONTROL_NUMBER_LENGTH]);
