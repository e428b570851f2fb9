uroce-stat(1)

# NAME

uroce-stat - show and export the counters of uroce devices

# SYNOPSIS

*uroce-stat* [*-f* _PREFIX_] [*-j*] [*-p*] _COMMAND_

# DESCRIPTION

*uroce-stat* reads this user's running *uroce*(1) processes, and the local
device that programs under *uroce-run*(1) share. Its words and its output follow
*rdma-statistic*(8), and a word may be cut short.

# COMMANDS

*show* [*link* _DEV_/1] [*group* _GROUP_]
	Show a port's counters. The default group is hw_counters.

*show mr* [*link* _DEV_/1] [*mrn* _N_]
	Show each memory region, with its paging counters.

*mode* [*supported*] [*link* _DEV_/1]
	List the optional counters that are on, or all that there are.

*set link* _DEV_/1 *optional-counters* _NAME_[,...]
	Switch these on, and the others off.

*unset link* _DEV_/1 *optional-counters*
	Switch all off.

*qp show* [*link* _DEV_/1] [*cntn* _N_] [*lqpn* _N_] [*pid* _N_] [*qp-type* _T_]
	Show counter sets and their QPs. A filter takes a list, such as 1,5-7.

*qp mode* [*link* _DEV_/1]
	Show how QPs get their sets.

*qp set link* _DEV_/1 *auto* *type*|*pid*|*type,pid* *on*|*off*
	Put QPs into sets by these criteria. *auto off* ends that.

*qp bind link* _DEV_/1 *lqpn* _N_ [*cntn* _N_]
	Put a QP in a set, which is a new one unless it is named.

*qp unbind link* _DEV_/1 *cntn* _N_ [*lqpn* _N_]
	Take all QPs out of a set, or one.

*events* [*link* _DEV_/1]
	Say why QPs failed.

*cmd* _REQUEST_
	Make any telemetry request, such as /rdma/list, and print its reply.

*top* [*--once*] [*--interval* _SECONDS_] [*--qps* _N_] [*--sort* _ORDER_]
	Show live rates, and the troubled and the busy QPs.

*export* [*--listen* _ADDR_:_PORT_] [*--qps* _N_] [*--mrs* _N_] [*--flows* _N_]
	Serve Prometheus metrics, without authentication.

*sysfs* _DIR_ [*--once*] [*--interval* _SECONDS_]
	Keep _DIR_/class/infiniband current, for tools that read sysfs.

# OPTIONS

*-f*, *--file-prefix* _PREFIX_
	Ask only the uroce with that EAL file prefix. The local device has the
	prefix *local*.

*-j*, *--json*
	Print JSON.

*-p*, *--pretty*
	Print one counter a line.

*--once*
	Take one sample, and exit.

*--interval* _SECONDS_
	The time between samples.

*--sort* _ORDER_
	Which QPs come first.

*--qps* _N_, *--mrs* _N_, *--flows* _N_
	The most QPs, on-demand regions and flows to report.

*--listen* _ADDR_:_PORT_
	Where to serve the metrics.

*-h*, *--help*
	Print the commands and the options.

*-V*, *--version*
	Print the version.

# ENVIRONMENT

*UROCE_RUNTIME_DIR*
	The local device's directory, as it was given to *uroce-run*(1).

*RUNTIME_DIRECTORY*, *XDG_RUNTIME_DIR*
	DPDK's telemetry sockets are in _dpdk_ under the first. Without it, they
	are under _/var/run_ for root, and else under the second or _/tmp_.
	Without the first, it also looks under _/tmp/uroce-UID_.

# EXIT STATUS

It is 1 after a failure, which is one line on standard error, and otherwise 0.
Finding no device is a failure, but *export* and *sysfs* wait for one.

# SEE ALSO

*uroce*(1), *uroce-run*(1), *rdma-statistic*(8)

The manual is in _share/doc/uroce_ under the installation's prefix. Its pages
_uroce-stat.md_ and _counters.md_ have each option's default, and explain the
output and each counter.
