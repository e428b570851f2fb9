/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/strict/call_site.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unwind.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "link/splitmix.h"

#define BUCKETS 1024
/* A longer list would slow each call, so further sites with one return address count as one. */
#define MAX_SITES_PER_CALL 256
/* A frame that lies further up the stack does not tell sites apart. */
#define MAX_SLOT 255

/* The linker's names for the two ends of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static struct call_site *_Atomic buckets[BUCKETS];

struct walk {
	struct call_site *site;
	const uintptr_t *frame;
	const uintptr_t *callee_record; /* on arm64, the frame pointer of the frame before */
};

#ifdef __x86_64__
/* The call has pushed its return address just below the caller's stack pointer. */
static const uintptr_t *return_slot(struct walk *walk, struct _Unwind_Context *context)
{
	return (const uintptr_t *)_Unwind_GetCFA(context) - 1;
}

#define ADDRESS_MASK UINTPTR_MAX
#else
#define FRAME_POINTER 29

/* The callee has saved its return address in the second word of its frame record. */
static const uintptr_t *return_slot(struct walk *walk, struct _Unwind_Context *context)
{
	const uintptr_t *record = walk->callee_record;

	walk->callee_record = (const uintptr_t *)_Unwind_GetGR(context, FRAME_POINTER);
	return record != NULL ? record + 1 : NULL;
}

/* Pointer authentication signs a saved address in its top bits, which may begin at bit 39. */
#define ADDRESS_MASK ((UINT64_C(1) << 39) - 1)
#endif

static bool is_same_address(uintptr_t saved, uintptr_t address)
{
	return ((saved ^ address) & ADDRESS_MASK) == 0;
}

UNSANITIZED static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	struct call_site *site = walk->site;
	uintptr_t address = _Unwind_GetIP(context);
	const uintptr_t *slot = return_slot(walk, context);

	if (address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext)
		return _URC_NO_REASON;
	if (address == 0)
		return _URC_END_OF_STACK;
	if (walk->frame != NULL && slot > walk->frame && slot - walk->frame <= MAX_SLOT &&
	    is_same_address(*slot, address))
		site->slots[site->depth] = slot - walk->frame;
	site->frames[site->depth++] = address;
	return site->depth < CALL_SITE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A frame that matches shows that its caller's frame is there too, so each read is of the stack. */
UNSANITIZED static bool is_on_stack(const struct call_site *site, const uintptr_t *frame)
{
	for (unsigned int i = 0; i < site->depth && site->slots[i] != 0; i++)
		if (!is_same_address(frame[site->slots[i]], site->frames[i]))
			return false;
	return true;
}

static struct call_site *_Atomic *bucket_of(uintptr_t key)
{
	return &buckets[splitmix_hash(key) % BUCKETS];
}

static struct call_site *add_site(const struct call_site *found)
{
	static struct call_site unknown;
	struct call_site *_Atomic *bucket = bucket_of(found->key);
	struct call_site *site = malloc(sizeof(*site));

	if (site == NULL)
		return &unknown;
	*site = *found;
	site->next = *bucket;
	while (!atomic_compare_exchange_weak(bucket, &site->next, site))
		continue;
	return site;
}

struct call_site *call_site_here(void)
{
	struct call_site here = {0};

	_Unwind_Backtrace(add_frame, &(struct walk){.site = &here});
	for (unsigned int i = 0; i < here.depth; i++)
		here.key = splitmix_hash(here.key ^ here.frames[i]);
	for (struct call_site *site = *bucket_of(here.key); site != NULL; site = site->next)
		if (site->key == here.key)
			return site;
	return add_site(&here);
}

static __rte_noinline struct call_site *add_caller(uintptr_t key, const uintptr_t *frame,
						   bool matches_any)
{
	struct call_site caller = {.key = key};

	_Unwind_Backtrace(add_frame, &(struct walk){.site = &caller, .frame = frame});
	if (matches_any)
		caller.slots[0] = 0;
	return add_site(&caller);
}

struct call_site *call_site_find(const void *return_address, const uintptr_t *frame)
{
	uintptr_t key = (uintptr_t)return_address;
	struct call_site *any = NULL;
	unsigned int others = 0;

	for (struct call_site *site = *bucket_of(key); site != NULL; site = site->next) {
		if (site->key != key)
			continue;
		if (site->slots[0] == 0)
			any = site;
		else if (is_on_stack(site, frame))
			return site;
		else
			others++;
	}
	return any ?: add_caller(key, frame, others >= MAX_SITES_PER_CALL);
}
