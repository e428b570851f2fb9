/* SPDX-License-Identifier: BSD-3-Clause */
/* A C++ program that includes every installed header, and calls the shared library. */
#include <cerrno>
#include <cstring>

#include "all_headers.h"

int main()
{
	uroce_device_config config{};
	uroce_device *device = nullptr;
	uroce_addr addr{};

	if (uroce_addr_parse("192.0.2.1", &addr) != 0 || !uroce_addr_is_ipv4(&addr))
		return 1;
	if (uroce_device_open(&config, &device) != -EINVAL)
		return 2;
	if (std::strcmp(uroce_paging_counter_name(0), "page_faults") != 0)
		return 3;
	return 0;
}
