# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Functions for the scripts that test an instrumented build in a directory below the main build.

# Usage: side_build SOURCE DIRECTORY TARGET... -- MESON_OPTION...
# Configures DIRECTORY on first use, and builds the targets. Only a failure prints the log.
# It waits for any other build there, such as the one that quickstart starts ahead of a step.
side_build() (
	local source=$1 directory=$2 targets=()

	shift 2
	while [[ $1 != -- ]]; do
		targets+=("$1")
		shift
	done
	shift
	mkdir -p "$directory"
	exec 9>"$directory/lock"
	flock 9
	if [[ ! -e $directory/build.ninja ]]; then
		meson setup "$directory" "$source" -Db_lto=false -Ddebug=false "$@" >/dev/null
	fi
	# The tests look for the packages that quickstart unpacks in tools/ of their own build.
	ln -sfn ../tools "$directory/tools"
	if ! ninja -C "$directory" "${targets[@]}" >"$directory/build.log"; then
		cat "$directory/build.log"
		return 1
	fi
)

# Runs a command without address randomisation, unless that is forbidden, as it is in Docker.
# ThreadSanitizer and clang 14's AddressSanitizer can't start under 32 bits of randomisation.
without_aslr() {
	if setarch -R true 2>/dev/null; then
		setarch -R "$@"
	else
		"$@"
	fi
}
