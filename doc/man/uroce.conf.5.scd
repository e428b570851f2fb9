uroce.conf(5)

# NAME

uroce.conf - the configuration file of uroce

# SYNOPSIS

*uroce* [_EAL options_] *-- --config* _FILE_

# DESCRIPTION

The file holds options of *uroce*(1), which reads it only when *--config* names
it. EAL's options stay on the command line.

A line is _KEY_ = _VALUE_, where a key is a long option without its dashes, in
any letter case. An option that has no argument takes *yes* or *no*. Comments
begin with # or a semicolon.

A section such as [port0], or one with a device's name, describes that port.
The command line wins over a section, and a section over the keys before all
sections.

An unknown or repeated key stops *uroce* with the file and the line. Only
*gateway* may come twice, once for each IP version.

# KEYS

These describe a port. Before the sections, they set the default for every port,
but each *addr* there is for the next port.

	*addr*, *listen*, *mtu*, *gateway*, *vlan*, *rxd*, *txd*, *burst*,
	*total-num-mbufs*, *optional-counters*, *priority*, *mac*, *pause*, *pfc*,
	*rxq*, *txq*, *mbuf-size*

These are for the whole process, and come before the sections. *net* may be
repeated.

	*pair*, *share*, *name*, *listen-qps*, *listen-memory*, *interactive*,
	*net*, *cmdline-file*, *json*, *stats-period*, *busy-poll*

# EXAMPLE

```
listen-memory = 1G
mtu = 4200              ; for every port

[port0]
addr = 192.0.2.1/24
listen = 192.0.2.0/24   ; or yes, or no

[port1]
addr = 198.51.100.1/24, 2001:db8::1/64
gateway = 198.51.100.254
mtu = 1500
```

A longer one is _share/uroce/uroce.conf_ under the installation's prefix.

# SEE ALSO

*uroce*(1)
