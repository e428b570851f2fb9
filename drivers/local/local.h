/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One process's state of the local link, and what the driver's files call in each other.
 *
 * Two processes that talk have a channel, which is a stream of frames in each direction. Opening
 * a channel needs no descriptor, memory or path, and so can't fail.
 */
#pragma once

#include "stream.h"
#include "uroce_limits.h"

_Static_assert(QPN_INDEX_BITS == UROCE_PROC_SLOT_SHIFT, "a QPN's top bits are its process slot");

/* Multicast frames that wait to be copied to their members. */
#define MAX_STAGED_FRAMES 32
/* Frames for stuck peers between two flushes. */
#define MAX_DISCARDED_FRAMES 32
/* The exit of this many peers wakes the process at once. `status` finds the exit of the others. */
#define MAX_WATCHED_PEERS 8

/* Peers' event FIFOs that are kept open, since opening one costs more than writing to it. */
#define MAX_CACHED_FIFOS 64

/* How long unreliable frames have waited for a peer to read. See channel_is_stuck. */
struct stall {
	uint64_t since;	     /* the peer's last sign of life, or 0 before the first wait */
	uint64_t checked_at; /* when /proc was last read */
	uint64_t tail;	     /* the stream's tail and the peer's heartbeat at `since` */
	uint32_t heartbeat;
	bool timed_out;
};

struct channel {
	struct stream_reader reader;
	struct stream_writer writer;
	struct proc_slot *peer;
	uint64_t next_read_ns; /* while the peer is in a run of flushes, or else 0 */
	uint32_t run_receives; /* our `receives` when our own run began */
	uint32_t run_length;
	bool follows_run; /* the run before it was long, so this one will probably be too */
	bool is_open;
	bool dirty;	  /* `writer` has frames that the next flush will publish */
	bool peer_exited; /* the channel will close once all its frames are read */
	bool hides_shm;	  /* the peer is another user */
	bool over_quota;  /* a multicast frame was written although the stream was full */
	unsigned int slot;
	uint32_t generation;
	int watch_fd; /* the peer's FIFO, which hangs up when the peer exits; or -1 */
	struct stall stall;
	uint32_t seen_receives;	   /* the peer's count, at the last `is_stalled` */
	uint32_t woken_receives;   /* the same at the last `wake` that rang */
	uint64_t fruitless_recall; /* the head after a recall that withdrew nothing, or 0 */
};

struct cached_fifo {
	unsigned int slot; /* 0: the entry is empty */
	uint32_t id;
	int descriptor;
	bool was_used; /* since the last event_fifos_age */
};

/*
 * A multicast frame. Its members are known only once it is complete, so it is copied at the flush.
 */
struct staged_frame {
	uint32_t length;
	uint8_t bytes[MAX_FRAME_LENGTH];
};

/* How far the oldest staged frame has been delivered. */
struct delivery {
	bool has_begun;
	bool is_counted;		 /* a member has the one copy that is counted */
	bool was_missed;		 /* by a member that is stuck */
	uint64_t slots[PROC_SLOT_WORDS]; /* the members that still need a copy */
};

/* Values of `latest_size` that no record has. */
#define LATEST_IS_STAGED 0
#define LATEST_IS_DISCARDED 1

/* The link to other hosts. */
struct uplink {
	struct uroce_link *link; /* NULL if there is none */
	struct uroce_link_queue *queue;
	unsigned int index; /* of that queue. The link with the first owns the uplink. */
	bool goes_first;    /* in the next `receive` */
	bool has_latest;    /* reservation */
	bool is_watched;    /* `descriptor` is in the link's `epoll` */
	bool is_delaying;   /* frames, so it needs a further flush */
	int descriptor;	    /* negative if it has none */
	uint32_t unsent;    /* frames that were reserved, and have not left */
	struct uroce_link_losses counted;
	unsigned int lent_count;
	struct uroce_frame lent[UROCE_MAX_BURST];
};

/* The frames of other processes that wait for room in the port. They stay lent meanwhile. */
struct forwarder {
	unsigned int next;
	unsigned int count;
	struct uroce_frame frames[UROCE_MAX_BURST];
};

/* The forwarder that this process sends through. */
struct via {
	unsigned int slot;
	uint32_t generation; /* 0: there is none */
};

enum port_role {
	PORT_NONE, /* the device has no shared port */
	PORT_FORWARDER,
	PORT_USER,
};

struct local {
	/* What each step of the engine uses. */
	struct uroce_link_queue queue;
	struct proc_slot *own_entry; /* this process's entry in the table */
	_Atomic uint32_t *own_receives;
	uint32_t receives;     /* the value of `*own_receives` */
	uint32_t connect_seq;  /* own_entry->connect_seq, as last seen */
	bool has_exited_peer;  /* an open channel has `peer_exited` */
	bool has_over_quota;   /* a channel may have `over_quota` */
	bool has_old_frames;   /* the slot's previous process left frames that are unread */
	bool reads_in_batches; /* the engine is stepped without a pause */
	bool must_ring_common; /* a peer's own doorbell could not be rung */
	unsigned int open_count;
	unsigned int next_open; /* the index in `open` at which the next `receive` begins */
	unsigned int lent_count;
	unsigned int dirty_count;
	unsigned int staged_count;
	unsigned int discarded_count;
	unsigned int watch_count;
	uint32_t refused; /* multicast frames that no member got, since the last flush */
	/* For `cancel`: the latest reservation's channel, and its size or a LATEST_IS_* value. */
	struct channel *latest;
	uint32_t latest_size;

	uint64_t written_slots[PROC_SLOT_WORDS]; /* those that may have unread frames of ours */
	uint64_t used_slots[PROC_SLOT_WORDS];	 /* those whose channel was ever open */

	/* By slot; NULL until this process sends there. Entry 0 is the channel to ourselves. */
	struct channel *tx_channels[PROC_SLOTS];
	struct channel *open[PROC_SLOTS];
	struct channel *dirty[PROC_SLOTS];
	struct channel *lent[UROCE_MAX_BURST]; /* channels whose frames the device has */
	struct channel channels[PROC_SLOTS];   /* by slot */

	/* What the device sees. */
	struct uroce_link link;
	struct uroce_link_queue *queues[1];
	struct uroce_link_procs procs;
	struct uroce_link_listeners listeners;
	struct uroce_link_multicast multicast;
	struct uroce_link_audit audit;
	struct uroce_link_lossless lossless;
	struct uroce_link_shm shm;
	struct uroce_link_wakeups wakeups;
	struct uroce_link_xrc xrc;

	/* The slot and the bindings. */
	struct uroce_local_rundir *rundir;
	struct uroce_local_host host;
	int locks;	 /* the open file that holds this process's locks */
	int name_socket; /* its abstract name keeps the namespace's other devices off the slot */
	uint32_t seen_scans;
	void (*on_absent_peer)(uint32_t qpn);

	/* doorbell.c */
	int doorbell;
	int common_doorbell;
	int epoll; /* of both doorbells, each channel's `watch_fd`, and the uplink */

	struct uplink uplink;
	enum port_role port_role;
	struct forwarder forwarder;
	struct via via;
	struct uroce_link_queue_ops via_ops;

	/* event_fifo.c */
	uint32_t last_event_id;
	unsigned int next_evicted; /* in `cached_fifos` */
	struct cached_fifo cached_fifos[MAX_CACHED_FIFOS];

	/* multicast.c */
	uint32_t members[GROUP_BUCKETS]; /* this process's, in each bucket of groups */
	struct delivery delivery;
	unsigned int first_staged;
	struct staged_frame staged[MAX_STAGED_FRAMES]; /* a ring */

	uint8_t discarded[MAX_DISCARDED_FRAMES][MAX_RECORD_LENGTH];
	struct pool pool;
};

static inline struct local *local_of(struct uroce_link *link)
{
	return container_of(link, struct local, link);
}

static inline struct local *local_of_queue(struct uroce_link_queue *queue)
{
	return container_of(queue, struct local, queue);
}

static inline unsigned int own_slot(const struct local *local)
{
	return local->procs.proc_slot;
}

/* Whether the slot's channel was ever open. Unlike the channels, these bits share one line. */
static inline bool slot_was_used(const struct local *local, unsigned int slot)
{
	return local->used_slots[slot_word(slot)] & slot_bit(slot);
}

/* Whether the peer has yet to take a frame that was flushed. Withdrawn frames don't count. */
static inline bool channel_has_unread(const struct channel *channel)
{
	return position_frames(tail_position(channel->writer.tail)) !=
	       position_frames(channel->writer.published);
}

/* proc_slot.c */
/* Locks a free slot, and makes it ready for frames. Returns -EUSERS if none is free. */
int proc_slot_acquire(struct local *local);
/* Rewrites this process's entry in the table, in case a stray write has hidden the process. */
void proc_slot_repair(struct local *local);
/* Frees what this process has in the pool and the table, except frames that are still unread. */
void proc_slot_leave(struct local *local);
/* Frees what a dead process has left in `slot`. Returns false if a process has the slot's lock. */
bool proc_slot_clean_up(struct local *local, unsigned int slot);
/* Cleans up the next few slots. All processes share one cursor, so they share this work. */
void proc_slots_scan(struct local *local);
/*
 * Ends a stream to which nothing more will be written. The caller holds the lock of slot `from`.
 * If the reader is dead, its frames are discarded. Returns false if frames remain to be read.
 */
bool proc_slot_finish_stream(struct local *local, unsigned int from, unsigned int to);

/* channel.c */
/* The open channel to a slot, or NULL if no process runs there. `slot` may be any number. */
struct channel *channel_find(struct local *local, unsigned int slot);
void channels_init(struct local *local);
/* Opens the channel for sending. Returns NULL if no process runs in the slot. */
struct channel *channel_connect(struct local *local, unsigned int slot);
/* Opens the channels from new senders. */
void channels_accept(struct local *local);
void channel_mark_exited(struct local *local, struct channel *channel);
/* Marks the peers that have exited, frees what was sent to them, and repairs stray writes. */
void channels_check(struct local *local);
/* Closes each channel whose peer has exited and whose frames are all read. No frame may be lent. */
void channels_close_exited(struct local *local);
/* Frees every segment that its reader has finished with. */
void channels_reclaim(struct local *local);
/* Whether the peer has read nothing for so long that unreliable frames no longer wait for it. */
bool channel_is_stuck(struct channel *channel);
/* Whether any peer that has unread segments is not stuck. */
bool channels_will_free_room(struct local *local);
void channel_report_peer_exit(struct local *local, unsigned int slot, uint32_t generation);

/* doorbell.c */
int doorbell_open(struct local *local);
/* Removes the slot's FIFO. The caller holds the slot's lock. */
void doorbell_remove(struct local *local, unsigned int slot);
void doorbell_close(struct local *local);
/* Sets `must_ring_common` if the FIFO can't be opened. The caller must act on that. */
void doorbell_ring(struct local *local, unsigned int slot);
void doorbell_ring_common(struct local *local);
/* Makes the peer's exit wake this process, if a descriptor can be spared. */
void doorbell_watch(struct local *local, struct channel *channel);
void doorbell_unwatch(struct local *local, struct channel *channel);
/* Empties `epoll`, and marks the peers whose `watch_fd` has hung up as exited. */
void doorbell_poll_events(struct local *local);
/* A writer opens with O_RDWR, since a FIFO that has a reader raises no SIGPIPE. */
int open_fifo(const struct local *local, const char *name, int access);
/* A full FIFO counts as success, since its reader has been woken already. */
bool write_fifo(int fifo);
/* The upper half of RLIMIT_NOFILE is left to the program. */
bool can_spare_descriptor(int descriptor);

/* event_fifo.c */
/* Writes a token to a peer's event FIFO. Returns false if it can't. */
bool event_fifo_write(struct local *local, unsigned int slot, uint32_t id);
/* Removes the slot's event FIFOs. The caller holds the slot's lock. */
void event_fifos_remove(struct local *local, unsigned int slot);
/* These close cached descriptors: those of one slot; those that were not used lately; all. */
void event_fifos_forget(struct local *local, unsigned int slot);
void event_fifos_age(struct local *local);
void event_fifos_close(struct local *local);

/* wakeup.c */
void wakeups_init(struct local *local);
/* Wakes what the frames from position `first_new` on need, after peer_sleeps was true. */
void wake_for_frames(struct local *local, struct channel *channel, uint64_t first_new);
/* Wakes the engine of a peer that has unread frames, whatever they are. */
void wake_for_unread(struct local *local, struct channel *channel);

/* The same for frames from another host, which must be taken even if the program stops polling. */
void wake_for_forwarded(struct local *local, struct channel *channel);

/* steer.c */

/*
 * Takes a frame from the uplink, and copies it to the processes that it is for. Returns whether
 * this process must receive it, as it must a frame that no other can take.
 */
bool steer_frame(struct local *local, struct uroce_frame *frame);

/* Copies a multicast frame to the other processes that have members. Returns false if none has. */
bool steer_to_members(struct local *local, const struct uroce_frame *frame);

/* forwarder.c */

/* After frames from or for `channel`: finds out whether its process needs the forwarder's CPU. */
void forwarder_note_peer(struct local *local, struct channel *channel);

/* The local half of a forwarder's `receive`. It keeps the frames that are for the port. */
unsigned int forwarder_receive(struct local *local, struct uroce_frame *frames, unsigned int max);

/* Tells the other processes what this forwarder could not send. */
void forwarder_publish_faults(struct local *local);

/* Tells the other processes of the port's state. */
void forwarder_publish(struct local *local, struct uroce_link_status status);

/* via.c */

/* The port's state, as its first forwarder has published it. */
struct uroce_link_status shared_port_status(const struct local *local);
struct uroce_link_losses shared_port_losses(const struct local *local);

/* Looks for a forwarder, and returns the status of the whole link. */
struct uroce_link_status via_status(struct local *local);

/* uplink.c */

/* Whether a frame with those QPNs is for the uplink. ARP and ICMP have none. */
static inline bool uplink_takes(struct uroce_qpn_pair qpns)
{
	return qpns.is_remote || (qpns.dest_qpn == 0 && qpns.source_qpn == 0);
}

/* Makes the link look like `uplink` from outside. */
void uplink_describe(struct local *local, const struct uroce_link *uplink);

int uplink_attach(struct local *local, struct uroce_link *uplink, unsigned int index);

uint8_t *uplink_reserve_remote(struct uplink *uplink, struct uroce_qpn_pair qpns, uint32_t length);
/* Passes on the frames that have come for other processes, and stops receiving. */
void uplink_leave(struct local *local);
/* Does the uplink's periodic work, and returns the status of the whole link. */
struct uroce_link_status uplink_status(struct local *local);
/* Sets whether frames from any uplink make `epoll` readable. Returns whether it holds some now. */
bool uplink_watch(struct local *local, bool is_watched);

/* lossless.c */
void lossless_init(struct local *local);

/* shm.c */
void shm_init(struct local *local);
/* Removes the slot's file. The caller holds the slot's lock. */
void shm_remove(struct local *local, unsigned int slot);

/* Maps a sparse file that must have `size` bytes, and closes it. NULL on failure. */
void *shm_map_file(int file, size_t size);

/* xrc.c */
void local_xrc_init(struct local *local);

/* queue.c */
/* Whether `receive` has anything to do. */
bool queue_has_work(struct local *local);
extern const struct uroce_link_queue_ops local_queue_ops;
/* Room for a frame, even beyond the stream's quota. Returns NULL if the pool has none. */
uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
			  record_tag flags);
/*
 * The operation `reserve`, on a given channel. Without a channel, or if the frame `may_be_lost` and
 * the peer is stuck, the frame will be refused.
 */
uint8_t *queue_reserve_for(struct local *local, struct channel *channel, uint32_t length,
			   record_tag flags, bool may_be_lost);

/* Copies a frame from the uplink to a peer. Returns false if the stream is full. */
bool queue_forward(struct local *local, struct channel *channel, const struct uroce_frame *frame,
		   record_tag flags);

/* Publishes those frames. No frame of the device's own may be reserved. */
void queue_publish_forwarded(struct local *local);

/* multicast.c */
void mcast_count_member(struct uroce_link_multicast *multicast, const uint8_t mac[6], int change);
/* The slots that have a member of the group with `mac`, as a bitmap. */
const _Atomic uint64_t *mcast_members(const struct local *local, const uint8_t mac[6]);

/* Whether no lower slot has a member of the group with `mac`. */
bool mcast_is_first_member(const struct local *local, const uint8_t mac[6]);
/* Takes the slot out of every group. */
void mcast_remove_slot(struct proc_table *table, unsigned int slot);
/* Whether a further multicast frame must wait for a member that is behind. */
bool mcast_must_wait(struct local *local);
/* Copies the staged frames to their members, in order, as far as the pool has room. */
void mcast_deliver(struct local *local);

/* bindings.c */
unsigned int bindings_find_listener(struct uroce_link_listeners *listeners, uint64_t service,
				    const struct uroce_addr *addr);
