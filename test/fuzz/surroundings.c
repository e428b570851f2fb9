/* SPDX-License-Identifier: BSD-3-Clause */
/* The stand-ins of surroundings.h, which the linker puts in place with --wrap. */
#include "surroundings.h"

#include <ftw.h>
#include <jansson.h>
#include <limits.h>
#include <unistd.h>

#include "flow/flow.h"

#define MACHINE_PAGES 512

static char scratch[PATH_MAX];

uint64_t __wrap_host_monotonic_ns(void);
uint64_t __wrap_host_monotonic_ns(void)
{
	return sim != NULL ? sim->now : 0;
}

static uint64_t read_clock(void *context)
{
	return __wrap_host_monotonic_ns();
}

const struct uroce_clock __wrap_uroce_monotonic_clock = {.now = read_clock};

long __wrap_get_phys_pages(void);
long __wrap_get_phys_pages(void)
{
	return MACHINE_PAGES;
}

void __wrap_uroce_engine_call(struct uroce_engine *engine, void (*function)(void *),
			      void *argument);
void __wrap_uroce_engine_call(struct uroce_engine *engine, void (*function)(void *), void *argument)
{
	/* What was posted before comes first. */
	uroce_engine_step(engine);
	function(argument);
}

void run_briefly(uint64_t ns)
{
	sim->now += ns;
	for (unsigned int steps = 0; steps < 4; steps++) {
		sim_step(sim->a);
		sim_step(sim->b);
	}
}

/* Sleeps 100 ms too long, so that a wait that must time out takes few rounds. */
int __wrap_usleep(useconds_t us);
int __wrap_usleep(useconds_t us)
{
	run_briefly(us * US + 100 * MS);
	return 0;
}

void open_flows(unsigned int count)
{
	struct uroce_device *devices[] = {sim->a->device, sim->b->device};

	assert_ok(flows_init(devices + COUNT_OF(devices) - count,
			     (struct flow_listen[]){{.enabled = true}, {.enabled = true}}, count,
			     &(struct flow_limits){.qps = 16, .memory = 1 << 20}));
}

void close_flows(void)
{
	flows_shutdown();
	sim_settle(sim);
	FOR_EACH (node, sim->nodes)
		for (unsigned int i = 0; i < node->port.link.queue_count; i++)
			uroce_engine_set_hook(uroce_device_engine(node->device, i), NULL, NULL);
	flows_fini();
}

const char *scratch_create(void)
{
	snprintf(scratch, sizeof(scratch), "%s/uroce-fuzz-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	assert_non_null(mkdtemp(scratch));
	return scratch;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

void scratch_remove(void)
{
	assert_ok(nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS));
}

json_t *parse_reply(const char *text)
{
	json_error_t error;
	json_t *reply = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);

	if (reply == NULL)
		fail_msg("%s in the reply %s", error.text, text);
	return reply;
}
