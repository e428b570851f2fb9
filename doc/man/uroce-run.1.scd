uroce-run(1)

# NAME

uroce-run - run a verbs program on a RoCEv2 device in user space

# SYNOPSIS

*uroce-run* [_options_] _PROGRAM_ [_ARG_...]

# DESCRIPTION

*uroce-run* runs an unmodified libibverbs or librdmacm program, and all its
children, on the device uroce0. The device has port 1. GID 0 is link-local, and
GID 1 is the IPv4 address.

Without *--net*, *--iface* or *--eal*, that is the _local device_. A user's processes
share it through memory, as they would share an adapter, and need no privilege.

It works by LD_PRELOAD, so static and setuid programs find no device.

# OPTIONS

*--net*[=_NAME_|_ADDR_]
	Reach other hosts over UDP port 4791, at an interface's addresses or at one
	address. That needs no privilege, and a user's processes share the device.
	An address of 127.0.0.0/8 makes a virtual host. Repeat the option for
	further devices.

*--via* _PREFIX_
	Use the ports that *uroce*(1) shares. _PREFIX_ is its EAL file prefix, by
	default rte.

*--name* _NAME_[,...]
	The devices' names, in place of uroce0, uroce1 and so on.

*--iface* _NAME_
	Run on a Linux interface, with its MAC, addresses and MTU. That needs
	CAP_NET_RAW, and serves one process at a time.

*--eal* '_OPTIONS_'
	Run on the one DPDK port that these EAL options give.

*--addr* _ADDR_/_PREFIX_[,...]
	The device's addresses. *--eal* needs them.

*--gateway* _ADDR_
	The next hop, with *--iface* or *--eal*.

*--mtu* _BYTES_
	The link's MTU, with *--net*, *--iface* or *--eal*.

*--impair* _SPEC_
	Impair the frames that each process sends, as in *loss=1,seed=7*.
	*qpn*, *to*, *op* and *nth* choose the frames, as in *loss=100,op=ack,nth=3*.

*--bottleneck* _SPEC_
	Put a switch's port in front of the device while the program uses it, as
	in *rate=1000,queue=512K*. The rate is in Mb/s.

*--strict*[=-_WORD_,...]
	Be no kinder than an adapter, and report the program's mistakes with their
	call sites, but for those named: buffer_changed, late_receive, late_listener,
	stale_region, queue_stuck, unacked_events, leak and extra_event. The list may
	also have *seed=*_N_.

*--cap* _KEY_=_N_[,...]
	Offer and enforce less: max_sge, max_inline, max_qp, max_qp_wr, max_mr,
	max_rd_atomic, atomics=0 and odp=0.

*--capture* _FILE_
	Write the frames to a pcap file. Further processes write _FILE_._PID_.

*--log-level* _LEVEL_
	Log on stderr, as *uroce*(1) does. The level warning says why each QP failed.
	_TYPE_:_LEVEL_ sets one type, such as uroce.cm:debug.

*--require-traffic*
	Fail a run that sent no packet. Many test harnesses exit with 0 when they
	find no device.

*--frames-only*
	Send all data as frames. No local process then accesses another's memory.

*-h*, *--help*
	Print these options.

*--version*
	Print the version.

# ENVIRONMENT

*UROCE_RUNTIME_DIR*
	Where the local device keeps its files. Processes with the same directory
	share the device, also across containers. A directory with the setgid bit
	and group write permission is shared with that group.

# EXIT STATUS

The status is the program's own, except for these:

*125*
	An option is wrong, or can't be met.

*126*, *127*
	The program can't be run, or was not found.

*1*
	The program exited with 0, but *--strict* found a mistake, or it had sent
	nothing despite *--require-traffic*.

# EXAMPLES

Start a server, and then its client in another terminal:

```
uroce-run rping -s -C 10
uroce-run rping -c -C 10 -v -a 127.0.0.1
```

Run a project's tests on a device of their own that loses packets:

```
export UROCE_RUNTIME_DIR=$(mktemp -d)
uroce-run --require-traffic --impair loss=1,seed=1 make check
```

# SEE ALSO

*uroce*(1), *uroce-stat*(1)

The manual is in _share/doc/uroce_ under the installation's prefix. Its pages
_uroce-run.md_, _hosts.md_ and _verbs.md_ cover each option in full, containers, other
hosts, and how the device differs from an adapter.
