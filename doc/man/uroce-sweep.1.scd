uroce-sweep(1)

# NAME

uroce-sweep - run uroce's flows over sizes and QPs, and plot the results

# SYNOPSIS

*uroce-sweep* [*--from* _PLACE_[,...] *--to* _PLACE_] [_options_]

# DESCRIPTION

For each size and number of QPs, *uroce-sweep* starts a flow from every sender
at once. It reports their total rate and their fairness, as Jain's index, for
the whole run and over time.

It drives running instances of *uroce*(1) through their telemetry sockets.
Without *--from* and *--to*, it starts one of its own, whose devices are hosts
on the loopback interface. It deletes its flows and restores what it has set,
also after a failure or a signal.

# OPTIONS

*--from* _PLACE_[,...]
	The senders, each as [_DEVICE_@]_INSTANCE_. An instance is an EAL file prefix,
	which is *rte* by default, or the path of a telemetry socket. _DEVICE_ may
	be a pattern, and is the first device by default.

*--to* _PLACE_
	The receiver, in the same form or as an IP address. It must listen.

*--senders* _N_
	Start a uroce with _N_ senders and a receiver. The default is 1.

*--flows* _N_
	Flows from each sender. The default is 1.

*--op* _OP_
	The operation. The default is *write*.

*--sizes* _LIST_
	Bytes in a message, as in *64,4K,1M*. *64-1M* stands for 64, its doublings,
	and 1M. The default is 64K.

*--qps* _LIST_
	QPs in a flow, listed in the same way. The default is 1.

*--seconds* _SECONDS_
	The length of each run. The default is 2.

*--warmup* _SECONDS_
	Traffic before each run that is not counted.

*--flow* _SPEC_
	Further parameters of the flows, as in *type=ud,depth=16*.

*--bottleneck* _SPEC_
	A bottleneck in front of the receiver, as in *rate=500,queue=1M*. The rate
	is in Mb/s.

*--dcqcn* _LIST_
	Run with congestion control *on*, *off* or *on,off*.

*--interval* _SECONDS_
	The time between two samples. The default is 0.1.

*--output* _NAME_
	Write _NAME_.csv, _NAME_-time.csv and the plot. The default is *sweep*.

*--plot* _FORMAT_
	*png*, which is the default, *svg*, *pdf* or *none*. A plot needs matplotlib.

*-h*, *--help*, *--version*
	Print the options, or the version.

# EXIT STATUS

It is 1 if a flow, a request or a file failed, 2 for a wrong option, and 128
plus the signal's number after SIGINT, SIGTERM or SIGHUP.

# EXAMPLES

Sweep from a running *uroce* to another host:

```
uroce-sweep --from rte --to 192.0.2.2 --sizes 64-1M --qps 1,4
```

Plot an incast of eight, with and without DCQCN:

```
uroce-sweep --senders 8 --bottleneck rate=500,queue=512K --dcqcn on,off
```

# SEE ALSO

*uroce*(1)

The manual is in _share/doc/uroce_ under the installation's prefix. Its page
_sweep.md_ describes the files' columns, and _incast.md_ explains the example.
