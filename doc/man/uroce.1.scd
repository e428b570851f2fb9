uroce(1)

# NAME

uroce - run RoCEv2 devices on DPDK ports, and traffic between them

# SYNOPSIS

*uroce* [_EAL options_] *--* [_options_]

# DESCRIPTION

*uroce* makes an RDMA device of each DPDK port that has an address. Its console
generates traffic between devices, impairs and captures it, and shows the
counters. There, *help* lists the commands.

With no arguments it runs *--pair -i*, which needs no root, hugepages or NIC.
With neither *-i* nor a command file it serves until SIGINT or SIGTERM.

# OPTIONS

## Ports

*--addr* _ADDR_/_PREFIX_[,...]
	The addresses of the next DPDK port, or *none* to skip it.

*--pair*
	Add two ring ports that are joined back to back.

*--share*
	Let verbs programs use the ports, through *uroce-run*(1).

*--net* _ADDR_
	Add a device over the host's UDP, at this address or interface. It needs no
	privilege. Repeat it for further devices.

*--name* _STEM_
	Name the devices STEM0, STEM1 and so on.

*--mtu* _BYTES_
	The link's MTU.

*--gateway* _ADDR_
	The next hop to other subnets.

*--vlan* _ID_
	The VLAN tag.

*--priority* _N_
	The priority in that tag.

*--mac* _MAC_
	The port's MAC, in place of its own.

*--pause* _ON|OFF_, *--pfc* _PRIORITY_
	Flow control for the whole link, or for one priority.

*--rxq* _N_, *--txq* _N_
	Receive and transmit queues. The default is one of each for each lcore.

*--rxd* _N_, *--txd* _N_
	Descriptors in each receive queue, and in each transmit queue.

*--burst* _N_
	The most frames in a burst.

*--total-num-mbufs* _N_
	Packet buffers for each port.

*--mbuf-size* _BYTES_
	The size of a receive buffer, with its headroom.

*--busy-poll*
	Never sleep when idle.

*--optional-counters* _NAME_[,...]
	Switch these counters on at the start.

## Peers

*--listen*[=_PREFIX_]
	Accept flows from any host, or from those in _PREFIX_. RoCE has no
	authentication, so each of them may read and write flow buffers.

*--listen-qps* _N_
	The most QPs that all peers together may ask for.

*--listen-memory* _BYTES_
	The most memory that all peers together may ask for.

## Console

*-i*, *--interactive*
	Run the console, on a terminal or a pipe.

*--cmdline-file* _FILE_
	Run the console commands in _FILE_. Without *-i*, then exit.

*--json*
	Print each reply as one line of JSON.

*--stats-period* _SECONDS_
	Print each device's rates this often. With *--json*, each period is one line,
	which has the flows too.

## General

*--config* _FILE_
	Read options from _FILE_, as *uroce.conf*(5) describes. The command line
	wins.

*-h*, *--help*, *--eal-help*
	Print these options, or EAL's.

*--version*
	Print the versions of uroce and DPDK.

# EXIT STATUS

It is 1 if *uroce* could not start. With *--cmdline-file* and without *-i*, it
is also 1 if a command or a flow failed. Otherwise it is 0.

# EXAMPLES

Write for two seconds from one device to another, and show the counters:

```
$ uroce
uroce> flow add uroce0 to 192.0.2.2 op write size 64K seconds 2
uroce> start
uroce> wait
uroce> show stats all
```

Serve flows on a NIC:

```
uroce -l 0-3 -a 0000:3b:00.0 -- --addr 192.0.2.2/24 --listen
```

# SEE ALSO

*uroce-run*(1), *uroce-stat*(1), *uroce-sweep*(1), *uroce.conf*(5)

The manual is in _share/doc/uroce_ under the installation's prefix. Its page
_application.md_ has each option's range and default, the console's commands,
and the parameters of flows.
