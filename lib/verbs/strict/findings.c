/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Findings are made under the engine lock, and printed after it: reading the program's debugging
 * information is slow, and makes calls that the program may have hooked.
 */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/message.h"
#include "transport/transport.h"
#include "verbs/device/device.h"
#include "verbs/device/env.h"
#include "verbs/process/flag_file.h"

#define TEXT_LENGTH 256
#define SITE_LENGTH 160

struct finding {
	STAILQ_ENTRY(finding) link;
	struct finding_subject subject;
	char text[TEXT_LENGTH];
	/* Once it is described. */
	char site[SITE_LENGTH];
	char origin[SITE_LENGTH];
};

static volatile uint8_t *flag;
static pthread_mutex_t print_lock = PTHREAD_MUTEX_INITIALIZER;
/* To the user, a line is one site, whoever calls it and however often it is inlined. */
static STAILQ_HEAD(, finding) printed = STAILQ_HEAD_INITIALIZER(printed);

void findings_open(void)
{
	const char *path = getenv(ENV_FINDING_FLAG);

	/* A process that outlives uroce-run, or can't see the file, still prints its findings. */
	if (flag == NULL && path != NULL)
		flag = flag_file_map(path);
}

void findings_atfork_child(void)
{
	print_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void strict_report(struct verbs_device *dev, struct finding_subject subject, const char *format,
		   ...)
{
	unsigned int bit = RTE_BIT32(subject.word);
	struct finding *finding;
	va_list arguments;

	if (!strict_checks(&dev->strict, subject.word) ||
	    (atomic_fetch_or(&subject.site->reported, bit) & bit))
		return;
	/* A program may mean to leave completions where they are, so that one is only a hint. */
	if (flag != NULL && subject.word != STRICT_EXTRA_EVENT)
		*flag = 1;
	finding = calloc(1, sizeof(*finding));
	if (finding == NULL) {
		message_print(dev->config.name, "strict: %s", strict_word_names[subject.word]);
		return;
	}
	finding->subject = subject;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	STAILQ_INSERT_TAIL(&dev->strict.findings, finding, link);
	dev->strict.unprinted++;
}

static void *describe_sites(void *argument)
{
	struct finding *finding = argument;
	char text[SITE_LENGTH];

	call_site_describe(finding->subject.site, text, sizeof(text));
	control_escape(text, finding->site, sizeof(finding->site));
	if (finding->subject.origin != NULL) {
		call_site_describe(finding->subject.origin, text, sizeof(text));
		control_escape(text, finding->origin, sizeof(finding->origin));
	}
	return NULL;
}

static bool was_printed(const struct finding *finding)
{
	const struct finding *earlier;

	STAILQ_FOREACH (earlier, &printed, link)
		if (earlier->subject.word == finding->subject.word &&
		    strcmp(earlier->site, finding->site) == 0)
			return true;
	return false;
}

static void print_finding(struct verbs_device *dev, struct finding *finding)
{
	const char *word = strict_word_names[finding->subject.word];
	char detail[UROCE_DETAIL_LENGTH];
	struct thread thread;

	/* The program's stack may be small. */
	snprintf(finding->site, sizeof(finding->site), "?");
	if (thread_start(&thread, "uroce-strict", describe_sites, finding) == 0)
		thread_join(&thread);
	if (was_printed(finding)) {
		free(finding);
		return;
	}
	STAILQ_INSERT_TAIL(&printed, finding, link);
	message_print(dev->config.name, "strict: %s at %s: %s%s%s", word, finding->site,
		      finding->text, finding->origin[0] != '\0' ? " at " : "", finding->origin);
	snprintf(detail, sizeof(detail), "at %s: %s", finding->site, finding->text);
	engine_lock(&dev->lock);
	if (dev->engine != NULL) {
		const struct transport *transport = engine_transport(dev->engine);

		event_log_write(transport->stats_store, transport->writer, finding->subject.qpn,
				word, detail);
	}
	engine_unlock(&dev->lock);
}

void findings_print(struct verbs_device *dev)
{
	UNCANCELLABLE;
	int saved_errno = errno;
	sigset_t all, original;

	/* A signal handler may make verbs calls. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &original);
	pthread_mutex_lock(&print_lock);
	while (dev->strict.unprinted != 0) {
		struct finding *finding;

		engine_lock(&dev->lock);
		finding = STAILQ_FIRST(&dev->strict.findings);
		STAILQ_REMOVE_HEAD(&dev->strict.findings, link);
		engine_unlock(&dev->lock);
		print_finding(dev, finding);
		dev->strict.unprinted--;
	}
	pthread_mutex_unlock(&print_lock);
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	errno = saved_errno;
}
