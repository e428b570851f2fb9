/* SPDX-License-Identifier: BSD-3-Clause */
#include "greeting.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "uroce_sharing.h"

struct envelope {
	struct iovec data;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *wrap(struct envelope *envelope, struct greeting *greeting)
{
	*envelope = (struct envelope){
		.data = {greeting, sizeof(*greeting)},
		.message = {.msg_iov = &envelope->data,
			    .msg_iovlen = 1,
			    .msg_control = envelope->control,
			    .msg_controllen = sizeof(envelope->control)},
	};
	return &envelope->message;
}

int greeting_make_rings(void)
{
	int rings = memfd_create("uroce-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (rings < 0)
		return -1;
	errno = -mapping_check_file_size(RINGS_SIZE);
	if (errno == 0 && ftruncate(rings, RINGS_SIZE) == 0 &&
	    fcntl(rings, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		return rings;
	close(rings);
	return -1;
}

bool greeting_send(int socket, struct greeting greeting, int rings)
{
	struct envelope envelope;
	struct cmsghdr *rights = CMSG_FIRSTHDR(wrap(&envelope, &greeting));

	*rights = (struct cmsghdr){CMSG_LEN(sizeof(rings)), SOL_SOCKET, SCM_RIGHTS};
	memcpy(CMSG_DATA(rights), &rings, sizeof(rings));
	return sendmsg(socket, &envelope.message, MSG_NOSIGNAL) > 0;
}

/* Only a sealed file can't shrink under our feet. */
static bool holds_rings(int memory)
{
	int seals = fcntl(memory, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(memory, &status) == 0 &&
	       status.st_size == RINGS_SIZE;
}

int greeting_peek(int socket, struct greeting *greeting)
{
	struct envelope envelope;
	struct msghdr *message = wrap(&envelope, greeting);
	ssize_t length = recvmsg(socket, message, MSG_PEEK | MSG_CMSG_CLOEXEC);
	struct cmsghdr *rights = length > 0 ? CMSG_FIRSTHDR(message) : NULL;
	int rings;

	if (length < 0 && errno == EAGAIN)
		return -EAGAIN;
	if (rights == NULL)
		return message->msg_flags & MSG_CTRUNC ? -EMFILE : -EPROTO;
	memcpy(&rings, CMSG_DATA(rights), sizeof(rings));
	if (length == sizeof(*greeting) && greeting->seat - 1 < UROCE_LAST_SEAT &&
	    holds_rings(rings))
		return rings;
	close(rings);
	return -EPROTO;
}
