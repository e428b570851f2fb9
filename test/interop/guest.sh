# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the guests' scripts share: Debian's kernel in an emulated QEMU guest, which sees this
# machine's files and runs commands. The script that sources this sets NAME, KERNEL, CACHE, PACKAGES,
# MODULES and LATE_MODULES, and defines usage, up and guest_setup. It ends with dispatch.
# For a guest of another processor, it then sets the four variables below anew.
PATH=$PATH:/usr/sbin:/sbin
MODULES="virtio_pci virtio_console 9pnet_virtio 9p $MODULES"
APT=()  # the words before apt-get and apt-cache
USR=/usr
QEMU=(qemu-system-x86_64 -cpu max)
CONSOLE=ttyS0

die() { echo "$NAME: $*" >&2; exit 125; }

# The guest's /init.
guest_init() {
	cat <<'END'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for m in /modules/*; do insmod "$m"; done

# Only /usr is cached, so programs rebuilt elsewhere on the host are seen fresh.
p9="-t 9p -o trans=virtio,version=9p2000.L,msize=512000"
mount $p9,ro,cache=mmap root /host
mount $p9,ro,cache=loose usr /host/usr
mount $p9 jobs /jobs
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs tmp /host/tmp
mount -t tmpfs run /host/run

export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp
ulimit -l unlimited
ip link set lo up
END
	guest_setup
	cat <<'END'

# Serve "start JOB" and "stop JOB" lines from the host. JOB is a shared folder.
set +e
exec </dev/$(ls /host/sys/class/virtio-ports)
touch /jobs/ready
while read -r verb job; do
	case $verb in
	start) (
		setsid chroot /host /bin/bash -c "$(cat "/jobs/$job/cmd")" \
			</dev/null >>"/jobs/$job/out" 2>>"/jobs/$job/err" &
		echo $! >"/pids/$job"
		wait $!
		echo $? >"/jobs/$job/rc"
		rm "/pids/$job"
	) 2>/dev/null & ;;
	stop) [ -s "/pids/$job" ] && kill -9 "-$(cat "/pids/$job")" ;;
	esac
done
END
}

# Prints the files of the modules and of what they need, in the order of loading.
module_files() {
	modprobe -C /dev/null -d deb -S "$version" --show-depends -a "$@" |
		awk '$1 == "insmod" && !seen[$2]++ {print $2}'
}

# Makes $CACHE/{vmlinuz,initramfs}, unless this version of the script has made them already.
build() (
	mkdir -p "$CACHE" && cd "$CACHE" || exit
	exec 9>lock && flock 9
	stamp=$({ declare -f build; guest_init; echo "$MODULES $LATE_MODULES"; } | sha256sum)
	[[ -e stamp && $(<stamp) == "$stamp" ]] && exit
	rm -rf stamp work && mkdir -p work/root/{bin,dev,host,jobs,modules,pids} && cd work || exit

	pkg=$("${APT[@]}" apt-cache depends "$KERNEL" | awk '/^ *Depends: linux-image-/ {print $2; exit}')
	echo "$NAME: building the guest from ${pkg:=$KERNEL}" >&2
	"${APT[@]}" apt-get -qq -o APT::Sandbox::User=root download "$pkg" || die "cannot download $pkg"
	dpkg -x ./*.deb deb
	[[ -d deb/lib ]] || ln -s usr/lib deb/lib
	version=$(ls deb/lib/modules)
	depmod -b deb "$version"

	# Number the modules in dependency order, so that /init needs only insmod.
	n=100
	# shellcheck disable=SC2086
	for ko in $(module_files $MODULES); do xz -dcf "$ko" >"root/modules/$n.ko"; n=$((n + 1)); done
	# These are for modprobe, with -d /late.
	mkdir -p "root/late/lib/modules/$version"
	for module in $LATE_MODULES; do
		module_files "$module" | xargs cp -t "root/late/lib/modules/$version"
	done
	cp deb/lib/modules/"$version"/modules.{builtin*,order} "root/late/lib/modules/$version"
	depmod -b root/late "$version"
	cp "$USR/bin/busybox" root/bin/
	guest_init >root/init && chmod +x root/init
	(cd root && find . | cpio --quiet -o -H newc) >../initramfs
	cp "deb/boot/vmlinuz-$version" ../vmlinuz
	cd .. && rm -rf work && echo "$stamp" >stamp
)

# True if the recorded pid is still this guest's QEMU (pids get reused).
alive() { [[ -s $STATE/pid ]] && grep -qsF "$STATE/pid" "/proc/$(<"$STATE/pid")/cmdline"; }

tell_guest() { echo "$*" 1<>"$STATE/ctl.in"; }

# Makes the guest's files and its namespace. Until `boot` has succeeded, an exit undoes that.
prepare() {
	local package

	for package in cpio kmod xz-utils iproute2 $PACKAGES; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
			die "package $package is missing"
	done
	alive && die "a guest is already running in $NS"
	down # whatever a crashed guest left
	build
	trap down EXIT
	mkdir -p "$STATE/jobs" && chmod 700 "$STATE" && mkfifo "$STATE"/ctl.{in,out}
	[[ -e /run/netns/$NS ]] || { ip netns add "$NS"; touch "$STATE/own-netns"; }
}

# Usage: boot_on_tap TAP ADDR/PREFIX MTU QEMU_OPTION...
# The guest's setup begins with guest_setup_eth0.
boot_on_tap() {
	local tap=$1 addr=$2 mtu=$3 mac

	[[ $addr =~ ^([0-9]+)\.([0-9]+)\.([0-9]+)\.([0-9]+)/[0-9]+$ ]] || die "bad address: $addr"
	printf -v mac '02:00:%02x:%02x:%02x:%02x' "${BASH_REMATCH[@]:1}"
	prepare
	ip -n "$NS" link show dev "$tap" &>/dev/null ||
		{ ip -n "$NS" tuntap add dev "$tap" mode tap; echo "$tap" >"$STATE/own-tap"; }
	ip -n "$NS" link set dev "$tap" mtu "$mtu" up

	# vnet_hdr=off disables every offload: the tap carries finished frames only.
	boot "eth0_addr=$addr eth0_mtu=$mtu" "${@:4}" \
		-netdev "tap,id=net,ifname=$tap,script=no,downscript=no,vnet_hdr=off" \
		-device "virtio-net-pci,netdev=net,mac=$mac,rx_queue_size=1024,romfile="
	echo "$NAME: $addr ($mac) on $tap in $NS, ready in $SECONDS s" >&2
}

# The two variables come from the kernel's command line.
guest_setup_eth0() {
	cat <<'END'
ip link set eth0 mtu "$eth0_mtu" up
ip addr add "$eth0_addr" dev eth0
END
}

# Usage: boot KERNEL_ARGUMENTS QEMU_OPTION...
boot() {
	local share=security_model=none,multidevs=remap

	ip netns exec "$NS" "${QEMU[@]}" -accel tcg \
		-nodefaults -display none -no-reboot -daemonize -pidfile "$STATE/pid" \
		-kernel "$CACHE/vmlinuz" -initrd "$CACHE/initramfs" -serial "file:$STATE/console" \
		-append "console=$CONSOLE quiet panic=-1 mitigations=off $1" \
		-virtfs "local,mount_tag=root,path=/,readonly=on,$share" \
		-virtfs "local,mount_tag=usr,path=$USR,readonly=on,$share" \
		-virtfs "local,mount_tag=jobs,path=$STATE/jobs,$share" \
		-chardev "pipe,id=ctl,path=$STATE/ctl" \
		-device virtio-serial-pci -device virtserialport,chardev=ctl "${@:2}"

	SECONDS=0
	until [[ -e $STATE/jobs/ready ]]; do
		if ! alive || ((SECONDS > 180)); then
			tail -n 40 "$STATE/console" >&2
			die "the guest did not come up"
		fi
		sleep 0.2
	done
	trap - EXIT
}

run() {
	alive || die "no guest is running in $NS"
	JOB=$(mktemp -d "$STATE/jobs/XXXXXXXX")
	trap '[[ -s $JOB/rc ]] || ! alive || tell_guest stop "${JOB##*/}"; rm -rf "$JOB"' EXIT
	echo "cd ${PWD@Q} 2>/dev/null; exec ${*@Q}" >"$JOB/cmd"
	touch "$JOB"/{out,err}
	exec 3<"$JOB/out" 4<"$JOB/err"
	tell_guest start "${JOB##*/}"
	until [[ -s $JOB/rc ]]; do
		alive || die "the guest in $NS stopped"
		sleep 0.05
		cat <&3 && cat <&4 >&2 # each cat resumes where the last one ended
	done
	cat <&3 && cat <&4 >&2
	exit "$(<"$JOB/rc")"
}

down() {
	if alive; then kill -9 "$(<"$STATE/pid")"; fi # the guest has no disk to flush
	while alive; do sleep 0.1; done
	if [[ -e $STATE/own-tap ]]; then ip -n "$NS" link del dev "$(<"$STATE/own-tap")" || true; fi
	if [[ -e $STATE/own-netns ]]; then ip netns del "$NS" || true; fi
	rm -rf "$STATE"
}

# Usage: dispatch ARGUMENTS_OF_UP "$@"
dispatch() {
	case ${2:-}:$(($# - 2)) in
	-h:* | --help:* | help:*) usage ;;
	build:0) build ;;
	"up:$1" | down:1 | run:[2-9] | run:??*)
		((EUID == 0)) || die "must be run as root"
		[[ $3 =~ ^[[:alnum:]][[:alnum:]_.-]*$ ]] || die "bad namespace name: $3"
		NS=$3 STATE=/run/$NAME/$3
		"$2" "${@:4}"
		;;
	*) usage >&2; exit 2 ;;
	esac
}
