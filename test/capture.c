/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the pcap files of test/captures. */
#include "capture.h"

#include <limits.h>
#include <string.h>

#include <pcap.h>

#include "runner.h"

unsigned int capture_read(const char *name, struct captured **result)
{
	static struct captured frames[256];
	char path[PATH_MAX], error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const uint8_t *data;
	unsigned int count = 0;
	pcap_t *file;

	snprintf(path, sizeof(path), "%s/%s.pcap", CAPTURES, name);
	file = pcap_open_offline(path, error);
	if (file == NULL)
		fail_msg("%s", error);
	for (; pcap_next_ex(file, &header, &data) == 1; count++) {
		assert_true(count < COUNT_OF(frames) && header->caplen <= sizeof(frames->data));
		frames[count].length = header->caplen;
		memcpy(frames[count].data, data, header->caplen);
	}
	pcap_close(file);
	*result = frames;
	return count;
}
