/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, binds and invalidates memory windows, and checks accesses through them. */
#include "memory/window.h"

#include <errno.h>

#include "base/host.h"
#include "memory/access.h"

int uroce_mw_create(struct uroce_pd *pd, enum uroce_mw_type type, struct uroce_mw **result)
{
	struct uroce_mw *window;
	int error;

	if (type != UROCE_MW_TYPE_1 && type != UROCE_MW_TYPE_2)
		return -EINVAL;
	window = host_alloc(pd->memory->allocator, sizeof(*window));
	if (window == NULL)
		return -ENOMEM;
	window->entry = (struct uroce_mr){.pd = pd, .is_window = true};
	window->type = type;
	error = key_table_insert(&window->entry, &window->key);
	if (error != 0) {
		host_free(pd->memory->allocator, window);
		return error;
	}
	*result = window;
	return 0;
}

/* Unbinds the window from its old region. The caller has counted the window in `region`. */
static void set_region(struct uroce_mw *window, struct uroce_mr *region)
{
	if (window->region != NULL) {
		mr_revoke_direct_access(window->region);
		atomic_fetch_sub(&window->region->windows, 1);
	}
	window->region = region;
}

void uroce_mw_destroy(struct uroce_mw *window)
{
	const struct uroce_allocator *allocator = window->entry.pd->memory->allocator;

	key_table_replace(&window->entry, uroce_mw_key(window), NULL);
	set_region(window, NULL);
	host_free(allocator, window);
}

uint32_t uroce_mw_key(struct uroce_mw *window)
{
	uint32_t key;

	rte_spinlock_lock(&window->lock);
	key = window->key;
	rte_spinlock_unlock(&window->lock);
	return key;
}

/* The address by which a peer names the window's first byte. */
static uint64_t first_remote_addr(const struct uroce_mw_binding *binding)
{
	return (binding->access & UROCE_ACCESS_ZERO_BASED) ? 0 : binding->addr;
}

uint64_t window_remote_addr(struct uroce_mr *entry)
{
	struct uroce_mw *window = container_of(entry, struct uroce_mw, entry);
	uint64_t addr;

	rte_spinlock_lock(&window->lock);
	addr = first_remote_addr(&window->binding);
	rte_spinlock_unlock(&window->lock);
	return addr;
}

const char *window_check(const struct uroce_mw *window, const struct uroce_pd *pd,
			 struct memory_request *request)
{
	const struct uroce_mw_binding *binding = &window->binding;
	uint64_t offset = request->addr - first_remote_addr(binding);

	if (window->key != request->key || window->region == NULL ||
	    request->user != MEMORY_FOR_PEER)
		return "names no region, and no window that is bound";
	if (window->entry.pd != pd)
		return "belongs to another protection domain";
	if (window->type == UROCE_MW_TYPE_2 && window->qpn != request->waiter->qpn)
		return "names a window that is bound to another QP";
	if (!(binding->access & memory_rights(request)))
		return "does not allow this access";
	if (offset > binding->length || request->resid > binding->length - offset)
		return "does not cover this range";
	request->addr = binding->addr + offset;
	return NULL;
}

struct uroce_mr *window_resolve(struct uroce_mr *entry, const struct uroce_pd *pd,
				struct memory_request *request)
{
	struct uroce_mw *window = container_of(entry, struct uroce_mw, entry);
	struct uroce_mr *region;

	rte_spinlock_lock(&window->lock);
	request->why = window_check(window, pd, request);
	region = request->why == NULL ? window->region : NULL;
	rte_spinlock_unlock(&window->lock);
	return region;
}

static struct uroce_mw *find_window(const struct uroce_pd *pd, uint32_t key)
{
	struct uroce_mr *entry = key_table_get(pd->memory, key);

	if (entry == NULL || !entry->is_window || entry->pd != pd)
		return NULL;
	return container_of(entry, struct uroce_mw, entry);
}

/* Whether an atomic that is aligned for the peer is aligned for the processor too. */
static bool keeps_alignment(const struct uroce_mr *region, const struct uroce_mw_binding *binding)
{
	uintptr_t host = (uintptr_t)mr_host_addr(region, binding->addr);

	return (host - first_remote_addr(binding)) % sizeof(uint64_t) == 0;
}

/* Returns why the window can't be bound, or NULL. */
static const char *check_binding(const struct uroce_mw *window, const struct uroce_mr *region,
				 const struct uroce_mw_binding *binding)
{
	bool is_type_2 = window->type == UROCE_MW_TYPE_2;

	if (window->key >> KEY_TAG_BITS != binding->key >> KEY_TAG_BITS)
		return "names no window of this domain";
	if (is_type_2 && (window->region != NULL || binding->length == 0))
		return "is of type 2, so it must be invalidated first, and can't be empty";
	if (!is_type_2 && (binding->access & UROCE_ACCESS_ZERO_BASED))
		return "is of type 1, which can't be zero-based";
	if (binding->length == 0)
		return NULL;
	if (region == NULL || region->key != binding->region_key || region->pd != window->entry.pd)
		return "can't be bound: its domain has no such region";
	if (!(region->access & UROCE_ACCESS_MW_BIND) ||
	    (binding->access & ~region->access & UROCE_ACCESS_FLUSH_PERSISTENT) ||
	    ((binding->access & ACCESS_REMOTE_CHANGES) &&
	     !(region->access & UROCE_ACCESS_LOCAL_WRITE)))
		return "can't be bound: the region does not allow such a window";
	if (!mr_covers(region, binding->addr, binding->length))
		return "can't be bound: the region does not cover the range";
	if ((binding->access & UROCE_ACCESS_REMOTE_ATOMIC) && !keeps_alignment(region, binding))
		return "can't be bound: atomics through it would not be aligned";
	return NULL;
}

const char *window_bind(const struct uroce_pd *pd, uint32_t qpn,
			const struct uroce_mw_binding *binding)
{
	struct uroce_mw *window = find_window(pd, binding->key);
	struct uroce_mr *region;
	const char *why;

	if (window == NULL)
		return "names no window of this domain";
	/* The lock keeps the region from being deregistered before `windows` counts this window. */
	pthread_mutex_lock(&pd->memory->lock);
	region = binding->length != 0 ? key_table_get(pd->memory, binding->region_key) : NULL;
	rte_spinlock_lock(&window->lock);
	why = check_binding(window, region, binding);
	if (why == NULL) {
		/* Pairs with fetch_window: a peer that sees a new field then sees the lock too. */
		atomic_thread_fence(memory_order_release);
		if (region != NULL)
			atomic_fetch_add(&region->windows, 1);
		set_region(window, region);
		window->key = binding->key;
		window->qpn = qpn;
		window->binding = *binding;
	}
	rte_spinlock_unlock(&window->lock);
	pthread_mutex_unlock(&pd->memory->lock);
	return why;
}

const char *window_invalidate(const struct uroce_pd *pd, uint32_t qpn, uint32_t key, bool by_peer)
{
	struct uroce_mw *window = find_window(pd, key);
	const char *why = "names no window of type 2 that this QP may invalidate";

	if (window == NULL || window->type != UROCE_MW_TYPE_2)
		return why;
	rte_spinlock_lock(&window->lock);
	/* A peer may invalidate a bound window only through the QP that the window serves. */
	if (window->key == key && (!by_peer || window->region == NULL || window->qpn == qpn)) {
		set_region(window, NULL);
		why = NULL;
	}
	rte_spinlock_unlock(&window->lock);
	return why;
}
