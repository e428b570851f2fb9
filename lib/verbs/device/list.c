/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's list of devices. */
#include <stdio.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "verbs/device/device.h"
#include "verbs/device/env.h"
#include "verbs/monitor/log_levels.h"

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct verbs_device *_Atomic devices;
static bool has_bad_config;

void device_list_lock(void)
{
	pthread_mutex_lock(&list_mutex);
}

void device_list_unlock(void)
{
	pthread_mutex_unlock(&list_mutex);
}

static void init_device(struct verbs_device *dev, unsigned int index)
{
	struct ibv_device *ibv = &dev->ibv;
	char error[CONTROL_STRING_LENGTH];

	ibv->node_type = IBV_NODE_CA;
	ibv->transport_type = IBV_TRANSPORT_IB;
	snprintf(ibv->name, sizeof(ibv->name), "%s", dev->config.name);
	snprintf(ibv->dev_name, sizeof(ibv->dev_name), "uverbs%u", index);
	snprintf(ibv->dev_path, sizeof(ibv->dev_path), "/sys/class/infiniband_verbs/uverbs%u",
		 index);
	snprintf(ibv->ibdev_path, sizeof(ibv->ibdev_path), "/sys/class/infiniband/%s",
		 dev->config.name);

	dev->index = index;
	dev->life.ref_epoch = 1;
	engine_lock_init(&dev->lock, dev->config.driver->needs_eal);
	dev->clock.lock = &dev->lock;
	sentinels_init(&dev->sentinels);
	/* uroce-run has checked the text. */
	device_caps_parse(getenv(ENV_CAP) ?: "", dev->caps, error);
	strict_load(dev);
}

static int make_list(void)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	unsigned int count = dev_config_count();
	struct verbs_device *list;

	if (has_bad_config)
		return -ENODEV;
	list = calloc(count, sizeof(*list));
	if (list == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < count; i++) {
		if (dev_config_read(&list[i].config, i, error) < 0) {
			control_say(list[i].config.name, "%s", error);
			has_bad_config = true;
			free(list);
			return -ENODEV;
		}
	}
	for (unsigned int i = 0; i < count; i++) {
		init_device(&list[i], i);
		list[i].next = i + 1 < count ? &list[i + 1] : NULL;
	}
	log_levels_load();
	devices = list;
	return 0;
}

struct verbs_device *device_list_get(void)
{
	int cancel_state;
	int error = 0;

	if (devices != NULL)
		return devices;
	cancel_state = cancel_disable();
	device_list_lock();
	if (devices == NULL)
		error = make_list();
	device_list_unlock();
	cancel_restore(&cancel_state);
	return error == 0 ? devices : fail_with_null(error);
}

UNSANITIZED struct verbs_device *device_list_peek(void)
{
	return devices;
}

unsigned int device_list_count(void)
{
	const struct verbs_device *dev;
	unsigned int count = 0;

	DEVICE_FOREACH (dev)
		count++;
	return count;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct verbs_device *dev = device_list_get();
	struct ibv_device **list = NULL;
	int count = 0;

	if (dev != NULL)
		list = calloc(MAX_VERBS_DEVICES + 1, sizeof(struct ibv_device *));
	for (; list != NULL && dev != NULL; dev = dev->next)
		list[count++] = &dev->ibv;
	if (num_devices != NULL)
		*num_devices = count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

int ibv_get_device_index(struct ibv_device *device)
{
	return (int)container_of(device, struct verbs_device, ibv)->index;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return container_of(device, struct verbs_device, ibv)->config.guid;
}
