/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs compiled C code under Relacy, a model checker for weak memory. The code is compiled with
 * -fsanitize=thread, so it makes a call for each access, with the memory order of its source. This
 * file takes the place of the sanitizer's runtime, and passes those accesses to Relacy.
 *
 *     checker SCENARIO all PREEMPTIONS [ADDRESS]...
 *     checker SCENARIO random EXECUTIONS [ADDRESS]...
 *
 * The accesses at the ADDRESSes become relaxed. The output has either the ordered accesses that
 * were met, or the steps of a counterexample. Without arguments, it lists the scenarios.
 */
#include "checker.h"

#include <cinttypes>
#include <optional>
#include <utility>

#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>

#include <relacy/atomic.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/backoff.hpp>
#include <relacy/var.hpp>

#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>

#define CALLER ((uintptr_t)__builtin_return_address(0) - 1)

extern const scenario __start_scenarios[], __stop_scenarios[];

namespace
{

enum {
	EXIT_COUNTEREXAMPLE = 1,
	EXIT_MISUSE = 2
};

constexpr unsigned int MAX_CELLS = 1 << 14;
constexpr unsigned int MAX_ATOMICS = 256;
constexpr unsigned int MAX_STEPS = 2000;
constexpr unsigned int MAX_SITES = 256;
/* A thread that repeats one load so often, with no other atomic access, is in a busy wait. */
constexpr unsigned int SPINS = 3;

[[noreturn]] void give_up(const char *why)
{
	fprintf(stderr, "checker: %s\n", why);
	_exit(EXIT_MISUSE);
}

/* Relacy replaces `new` with an allocator that is part of the model, so this has a fixed size. */
template <typename T, unsigned int capacity> struct list {
	T items[capacity];
	unsigned int count;

	T *begin()
	{
		return items;
	}
	T *end()
	{
		return items + count;
	}
	bool has(T item)
	{
		return std::find(begin(), end(), item) != end();
	}
	void add(T item)
	{
		if (count == capacity)
			give_up("the scenario is too large");
		items[count++] = item;
	}
};

/* A byte that this execution has touched. It may be data, or the start of an atomic object. */
struct cell {
	uint8_t *byte; /* NULL: the entry is free */
	uint8_t initial;
	rl::var_data *data;
	rl::atomic<uint64_t> *atomic; /* holds the value XOR `base`, since it has to start as 0 */
	uint64_t base;
	size_t size;
	unsigned int users; /* a bit for each thread that has used `atomic` */
};

struct step {
	unsigned int thread;
	const char *what;
	uintptr_t site;
	uint64_t value;
};

struct thread_state {
	uintptr_t stack_top;
	rl::timestamp_t last_ordered_store[MAX_THREADS]; /* a vector clock: see join_total_order */
	const void *last_object;
	uintptr_t last_site;
	unsigned int repeats;
	bool follows_atomic; /* it has touched no data since its last atomic access */
};

const scenario *chosen;
list<uintptr_t, MAX_SITES> weakened, ordered_sites;
uintptr_t data_start, data_size;
unsigned int atomics_wanted = 8;

/* The state of one execution. */
bool is_checking;
cell cells[MAX_CELLS];
list<cell *, MAX_CELLS / 2> touched;
std::optional<rl::atomic<uint64_t>> atomics[MAX_ATOMICS];
unsigned int atomics_used;
rl::timestamp_t total_order[MAX_THREADS];
list<step, MAX_STEPS + 2> steps;
thread_state threads[MAX_THREADS];

void log_step(const char *what, uintptr_t site, uint64_t value)
{
	steps.add({rl::thread_index(), what, site, value});
}

[[noreturn]] void report(const char *why)
{
	for (const step &step : steps)
		printf("step %#" PRIxPTR " thread %u: %s %#" PRIx64 "\n", step.site, step.thread,
		       step.what, step.value);
	printf("counterexample: %s\n", why);
	fflush(stdout);
	_exit(EXIT_COUNTEREXAMPLE);
}

[[noreturn]] void fail_at(uintptr_t site, const char *why)
{
	if (!is_checking)
		give_up(why);
	log_step("fails", site, 0);
	report(why);
}

bool is_modelled(const void *memory)
{
	uintptr_t address = (uintptr_t)memory;

	return is_checking && (address < (uintptr_t)__builtin_frame_address(0) ||
			       address >= threads[rl::thread_index()].stack_top);
}

cell *cell_at(const void *memory, size_t offset)
{
	uint8_t *byte = (uint8_t *)memory + offset;
	unsigned int index = ((uintptr_t)byte * UINT64_C(0x9e3779b97f4a7c15) >> 32) % MAX_CELLS;

	while (cells[index].byte != byte && cells[index].byte != nullptr)
		index = (index + 1) % MAX_CELLS;
	if (cells[index].byte == nullptr) {
		cells[index] = {byte, *byte};
		touched.add(&cells[index]);
	}
	return &cells[index];
}

void restore_memory()
{
	for (cell *cell : touched) {
		/* Constants are read-only. */
		if (*cell->byte != cell->initial)
			*cell->byte = cell->initial;
		cell->byte = nullptr;
	}
	touched.count = 0;
}

uint64_t peek(const void *object, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, object, size);
	return value;
}

void access_data(const void *memory, size_t size, bool is_store, uintptr_t site)
{
	if (size == 0 || !is_modelled(memory))
		return;
	/* Otherwise a fence on all threads would always find this access done. */
	if (std::exchange(threads[rl::thread_index()].follows_atomic, false))
		rl::ctx().sched();
	for (size_t offset = 0; offset < size; offset++) {
		cell *cell = cell_at(memory, offset);
		rl::context &context = rl::ctx();

		if (cell->atomic != nullptr) {
			uint64_t latest = cell->atomic->debug_value() ^ cell->base;

			if (cell->users != 1U << rl::thread_index())
				fail_at(site, "a plain access to another thread's atomic object");
			memcpy(cell->byte, &latest, cell->size);
			cell->atomic = nullptr;
		}
		if (cell->data == nullptr)
			cell->data = context.var_ctor();
		if (!(is_store ? cell->data->store(*context.threadx_)
			       : cell->data->load(*context.threadx_)))
			fail_at(site, "data race");
	}
}

/* Returns NULL for data, whose atomic accesses must not race either. */
cell *find_atomic(void *object, size_t size)
{
	cell *cell = is_modelled(object) ? cell_at(object, 0) : nullptr;

	if (cell == nullptr || cell->data != nullptr || (uintptr_t)object - data_start < data_size)
		return nullptr;
	if (cell->atomic == nullptr) {
		if (atomics_used == atomics_wanted)
			rl::ctx().rl_until("the search must start again with more atomics",
					   RL_INFO);
		for (size_t offset = 1; offset < size; offset++)
			cell_at(object, offset);
		cell->atomic = &*atomics[atomics_used++];
		cell->base = peek(object, size);
		cell->size = size;
	}
	if (cell->size != size)
		give_up("an atomic object has two sizes");
	cell->users |= 1U << rl::thread_index();
	return cell;
}

/* Lets other threads run before an access, and returns the order that the access has. */
int begin_access(const void *object, int order, uintptr_t site)
{
	thread_state &self = threads[rl::thread_index()];

	self.repeats = object == self.last_object && site == self.last_site ? self.repeats + 1 : 0;
	self.last_object = object;
	self.last_site = site;
	if (self.repeats >= SPINS)
		rl::yield(1, RL_INFO);
	else
		rl::ctx().sched();
	self.follows_atomic = true;
	if (order != __ATOMIC_RELAXED && !ordered_sites.has(site))
		ordered_sites.add(site);
	return weakened.has(site) ? __ATOMIC_RELAXED : order;
}

rl::memory_order relacy_order(int order, bool loads, bool stores)
{
	bool acquires = loads && order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
	bool releases = stores && order >= __ATOMIC_RELEASE;

	if (acquires)
		return releases ? rl::mo_acq_rel : rl::mo_acquire;
	return releases ? rl::mo_release : rl::mo_relaxed;
}

/*
 * Relacy does not order sequentially consistent accesses against fences, so it gets only their
 * acquire and release. These two add the one further rule of arm64's STLR and LDAR: such a load
 * waits until all threads can see its thread's last such store. A weaker access may pass the store.
 */
void note_store(int order)
{
	const rl::context &context = rl::ctx();

	if (order == __ATOMIC_SEQ_CST)
		std::copy_n(context.threadx_->acq_rel_order_, context.get_thread_count(),
			    threads[rl::thread_index()].last_ordered_store);
}

void join_total_order(int order)
{
	const rl::context &context = rl::ctx();
	const rl::timestamp_t *stored = threads[rl::thread_index()].last_ordered_store;
	rl::timestamp_t *seen = context.threadx_->acq_rel_order_;

	for (int i = 0; order == __ATOMIC_SEQ_CST && i < context.get_thread_count(); i++) {
		total_order[i] = std::max(total_order[i], stored[i]);
		seen[i] = std::max(seen[i], total_order[i]);
	}
}

uint64_t load(void *object, size_t size, int order, uintptr_t site)
{
	if (is_checking)
		order = begin_access(object, order, site);
	cell *cell = find_atomic(object, size);

	if (cell == nullptr) {
		access_data(object, size, false, site);
		return peek(object, size);
	}
	rl::preemption_disabler indivisible(rl::ctx());

	join_total_order(order);
	uint64_t value = cell->atomic->load(relacy_order(order, true, false), RL_INFO);

	log_step(value == cell->atomic->debug_value() ? "loads" : "loads the stale", site,
		 value ^ cell->base);
	return value ^ cell->base;
}

void store(void *object, size_t size, uint64_t value, int order, uintptr_t site)
{
	if (is_checking)
		order = begin_access(object, order, site);
	cell *cell = find_atomic(object, size);

	if (cell == nullptr) {
		access_data(object, size, true, site);
		memcpy(object, &value, size);
		return;
	}
	rl::preemption_disabler indivisible(rl::ctx());

	cell->atomic->store(value ^ cell->base, relacy_order(order, false, true), RL_INFO);
	note_store(order);
	log_step("stores", site, value);
}

/* A read-modify-write. `change` gives the new value, or none if a comparison fails. */
template <typename T, typename F>
T modify(T *object, int order, int failure_order, uintptr_t site, F change)
{
	if (is_checking && begin_access(object, order, site) != order)
		order = failure_order = __ATOMIC_RELAXED;
	cell *cell = find_atomic(object, sizeof(T));

	if (cell == nullptr) {
		T old = *object;

		access_data(object, sizeof(T), true, site);
		*object = change(old).value_or(old);
		return old;
	}
	rl::preemption_disabler indivisible(rl::ctx());
	T old = cell->atomic->debug_value() ^ cell->base;
	std::optional<T> fresh = change(old);

	join_total_order(fresh ? order : failure_order);
	if (fresh) {
		cell->atomic->exchange(*fresh ^ cell->base, relacy_order(order, true, true),
				       RL_INFO);
		note_store(order);
	} else {
		uint64_t unequal = ~cell->atomic->debug_value();

		cell->atomic->compare_exchange_strong(
			unequal, 0, relacy_order(failure_order, true, false), RL_INFO);
	}
	log_step(fresh ? "changes it to" : "fails to change", site, fresh.value_or(old));
	return old;
}

template <typename T>
bool compare_exchange(T *object, T *expected, T fresh, int order, int failure_order, uintptr_t site)
{
	T old = modify(object, order, failure_order, site, [&](T seen) {
		return seen == *expected ? std::optional<T>(fresh) : std::nullopt;
	});

	if (old == *expected)
		return true;
	access_data(expected, sizeof(T), true, site);
	*expected = old;
	return false;
}

/* The caller loads `*object` itself next, and so gets the value that Relacy has chosen. */
void load_volatile(void *object, size_t size, uintptr_t site)
{
	uint64_t value = load(object, size, __ATOMIC_RELAXED, site);

	memcpy(object, &value, size);
}

void run_on_own_stack(void (*function)(void))
{
	threads[rl::thread_index()] = {(uintptr_t)__builtin_frame_address(0)};
	if (function != nullptr)
		function();
}

template <int count> struct execution : rl::test_suite<execution<count>, count> {
	execution()
	{
		restore_memory();
		std::fill_n(total_order, count, 0);
		/* An atomic that a thread made later would not be initialised for the others. */
		for (unsigned int i = 0; i < atomics_wanted; i++)
			new (&atomics[i]) std::optional<rl::atomic<uint64_t>>(std::in_place, 0);
		atomics_used = 0;
		steps.count = 0;
		is_checking = true;
	}

	void thread(unsigned int index)
	{
		run_on_own_stack(chosen->threads[index]);
	}

	void after()
	{
		run_on_own_stack(chosen->finish);
	}

	~execution()
	{
		is_checking = false;
		for (unsigned int i = 0; i < atomics_wanted; i++)
			atomics[i].reset();
		for (cell *cell : touched)
			if (cell->data != nullptr)
				rl::ctx().var_dtor(cell->data);
	}
};

template <int count, template <int> class scheduler> rl::test_result_e run(rl::test_params &params)
{
	rl::ostringstream unused;

	params.progress_stream = &unused;
	return rl::run_test<execution<count>, scheduler<count>>(params, unused, false);
}

rl::test_result_e search(rl::test_params &params)
{
	if (params.search_type == rl::sched_random)
		return run<MAX_THREADS, rl::random_scheduler>(params);
	/* A thread with nothing to do would multiply the executions. */
	if (chosen->threads[2] == nullptr)
		return run<2, rl::context_bound_scheduler>(params);
	return run<MAX_THREADS, rl::context_bound_scheduler>(params);
}

} // namespace

#define MODIFY(bits, name, result)                                                                 \
	uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *object,                        \
						    uint##bits##_t operand, int order)             \
	{                                                                                          \
		return modify(object, order, order, CALLER, [=](uint##bits##_t old) {              \
			return std::optional<uint##bits##_t>(result);                              \
		});                                                                                \
	}

#define COMPARE_EXCHANGE(bits, name)                                                               \
	bool __tsan_atomic##bits##_##name(uint##bits##_t *object, uint##bits##_t *expected,        \
					  uint##bits##_t fresh, int order, int failure_order)      \
	{                                                                                          \
		return compare_exchange(object, expected, fresh, order, failure_order, CALLER);    \
	}

#define DATA_HOOKS(size)                                                                           \
	void __tsan_read##size(void *memory)                                                       \
	{                                                                                          \
		access_data(memory, size, false, CALLER);                                          \
	}                                                                                          \
	void __tsan_write##size(void *memory)                                                      \
	{                                                                                          \
		access_data(memory, size, true, CALLER);                                           \
	}

#define HOOKS(bits, size)                                                                          \
	DATA_HOOKS(size)                                                                           \
	void __tsan_volatile_read##size(void *object)                                              \
	{                                                                                          \
		load_volatile(object, size, CALLER);                                               \
	}                                                                                          \
	void __tsan_volatile_write##size(void *memory)                                             \
	{                                                                                          \
		access_data(memory, size, true, CALLER);                                           \
	}                                                                                          \
	uint##bits##_t __tsan_atomic##bits##_load(void *object, int order)                         \
	{                                                                                          \
		return load(object, size, order, CALLER);                                          \
	}                                                                                          \
	void __tsan_atomic##bits##_store(void *object, uint##bits##_t value, int order)            \
	{                                                                                          \
		store(object, size, value, order, CALLER);                                         \
	}                                                                                          \
	MODIFY(bits, exchange, operand)                                                            \
	MODIFY(bits, fetch_add, old + operand)                                                     \
	MODIFY(bits, fetch_sub, old - operand)                                                     \
	MODIFY(bits, fetch_and, old &operand)                                                      \
	MODIFY(bits, fetch_or, old | operand)                                                      \
	COMPARE_EXCHANGE(bits, compare_exchange_strong)                                            \
	COMPARE_EXCHANGE(bits, compare_exchange_weak)

extern "C" {

HOOKS(8, 1)
HOOKS(16, 2)
HOOKS(32, 4)
HOOKS(64, 8)
DATA_HOOKS(16)

void __tsan_read_range(void *memory, size_t size)
{
	access_data(memory, size, false, CALLER);
}

void __tsan_write_range(void *memory, size_t size)
{
	access_data(memory, size, true, CALLER);
}

void __tsan_atomic_thread_fence(int order)
{
	if (!is_checking || (order = begin_access(nullptr, order, CALLER)) == __ATOMIC_RELAXED)
		return;
	rl::preemption_disabler indivisible(rl::ctx());

	if (order != __ATOMIC_RELEASE)
		rl::atomic_thread_fence(rl::mo_acquire, RL_INFO);
	note_store(order);
	join_total_order(order);
	if (order >= __ATOMIC_RELEASE)
		rl::atomic_thread_fence(rl::mo_release, RL_INFO);
	log_step("has a fence of order", CALLER, order);
}

void __tsan_atomic_signal_fence(int)
{
}

void __tsan_init(void)
{
}

/* The checked code calls these in place of the C library's, which would bypass the hooks. */
void *checker_memcpy(void *to, const void *from, size_t size)
{
	access_data(from, size, false, CALLER);
	access_data(to, size, true, CALLER);
	return memcpy(to, from, size);
}

void *checker_memset(void *to, int byte, size_t size)
{
	access_data(to, size, true, CALLER);
	return memset(to, byte, size);
}

void checker_fail(const char *why)
{
	fail_at(CALLER, why);
}

void checker_treat_as_data(const void *start, size_t size)
{
	data_start = (uintptr_t)start;
	data_size = size;
}

int checker_yield(void)
{
	rl::yield(1, RL_INFO);
	return 0;
}

void checker_membarrier(void)
{
	if (!is_checking || begin_access(nullptr, __ATOMIC_SEQ_CST, CALLER) == __ATOMIC_RELAXED)
		return;
	rl::systemwide_fence(RL_INFO);
	log_step("has a fence on all threads, of order", CALLER, __ATOMIC_SEQ_CST);
}
}

int main(int argc, char **argv)
{
	rl::test_params params;
	rl::test_result_e result;

	for (const scenario *scenario = __start_scenarios; scenario < __stop_scenarios; scenario++)
		if (argc == 1)
			puts(scenario->name);
		else if (strcmp(scenario->name, argv[1]) == 0)
			chosen = scenario;
	if (argc == 1)
		return 0;
	if (argc < 4 || chosen == nullptr)
		give_up("usage: checker SCENARIO all|random NUMBER [ADDRESS]...");
	params.search_type = strcmp(argv[2], "random") == 0 ? rl::sched_random : rl::sched_bound;
	params.iteration_count = params.context_bound = atoi(argv[3]);
	params.execution_depth_limit = MAX_STEPS;
	for (int i = 4; i < argc; i++)
		weakened.add(strtoull(argv[i], nullptr, 0));

	if (chosen->set_up != nullptr)
		chosen->set_up();
	while ((result = search(params)) == rl::test_result_until_condition_hit) {
		atomics_wanted *= 2;
		if (atomics_wanted > MAX_ATOMICS)
			give_up("the scenario has too many atomic objects");
	}
	if (result == rl::test_result_livelock)
		report("a thread waits for ever");
	if (result != rl::test_result_success)
		give_up(rl::test_result_str(result));
	for (uintptr_t site : ordered_sites)
		printf("ordered %#" PRIxPTR "\n", site);
	printf("executions: %" PRIu64 "\n", params.stop_iteration);
	return 0;
}
