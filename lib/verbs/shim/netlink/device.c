/* SPDX-License-Identifier: BSD-3-Clause */
/* `rdma dev` and `rdma link`. */
#include <endian.h>

#include "verbs/shim/netlink/request.h"

int show_device(struct request *request)
{
	uint64_t guid = be64toh(request->dev->config.guid);
	struct buffer *body = &request->body;

	/* For a device, this is its number of ports. */
	PUT(body, PORT_INDEX, uint32_t, PORT_NUMBER);
	PUT(body, DEV_NODE_TYPE, uint8_t, IBV_NODE_CA);
	PUT_TEXT(body, FW_VERSION, UROCE_VERSION);
	PUT(body, NODE_GUID, uint64_t, guid);
	PUT(body, SYS_IMAGE_GUID, uint64_t, guid);
	PUT_TEXT(body, DEV_PROTOCOL, "roce");
	reply_message(request);
	return 0;
}

int show_port(struct request *request)
{
	const struct dev_config *config = &request->dev->config;
	struct buffer *body = &request->body;
	struct description description;
	struct ibv_port_attr port;
	int error = device_inspect(request->dev, &description, NULL);

	if (error != 0)
		return error;
	description_port(&description, &port);
	PUT(body, PORT_INDEX, uint32_t, PORT_NUMBER);
	PUT(body, PORT_STATE, uint8_t, port.state);
	PUT(body, PORT_PHYS_STATE, uint8_t, port.phys_state);
	if (config->interface[0] != '\0') {
		PUT(body, NDEV_INDEX, uint32_t, config->ifindex);
		PUT_TEXT(body, NDEV_NAME, config->interface);
	}
	reply_message(request);
	return 0;
}
