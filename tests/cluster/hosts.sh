#!/usr/bin/env bash
# The first process of three hosts, node1 to node3, which terminate when its stdin closes.
# It starts in new namespaces, which become node1. Each host has its own name, /dev/shm,
# TMPDIR and address, and there is no route to any other network.
set -euo pipefail

mount -t tmpfs run /run
printf '127.0.0.1 localhost\n10.77.0.1 node1\n10.77.0.2 node2\n10.77.0.3 node3\n' >/run/hosts
mount --bind /run/hosts /etc/hosts

# Like ssh, it gives the command to a shell and passes on none of the environment.
cat >/run/ssh <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$(cat "/run/$1.pid")
shift
exec nsenter -t "$host" -m -n -u env -i "PATH=$PATH" "HOME=$HOME" TMPDIR=/run/tmp sh -c "$*"
END
chmod +x /run/ssh

ip link add name switch up type bridge
echo $$ >/run/node1.pid
for n in 2 3; do
    unshare --net --uts --mount sh -c "echo \$\$ >/run/node$n.pid; exec sleep infinity" &
    until [ -s /run/node$n.pid ]; do sleep 0.01; done
done
mkdir /run/sys /run/tmp
for n in 1 2 3; do
    ip link add port$n master switch up type veth peer eth0 netns "$(cat /run/node$n.pid)"
    # UCX looks for interfaces in /sys, and Slurm needs the mounts that are below it.
    /run/ssh node$n "set -e; hostname node$n; mount -t tmpfs shm /dev/shm
        mount -t tmpfs tmp /run/tmp
        mount -t sysfs sys /run/sys
        for part in class/net devices/virtual/net; do mount --bind /run/sys/\$part /sys/\$part; done
        ip link set lo up; ip address add 10.77.0.$n/24 dev eth0; ip link set eth0 up"
done

echo ready
read -r _
