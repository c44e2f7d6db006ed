#!/usr/bin/env bash
# Has a release write one fixture for each kind of stored data. Needs root, for the hosts.
# Usage: write.sh DIRECTORY_OF_THE_RELEASE'S_BINARIES ARCHIVE.tar.gz
set -euo pipefail
script_directory=$(cd "$(dirname "$0")" && pwd)
cluster=$script_directory/../cluster
release=$(realpath "$1") archive=$(realpath -m "$2") output=/run/stored/archive

if [ -z "${SLURM_CONF:-}" ]; then
    coproc HOSTS { exec unshare --pid --fork --kill-child --mount-proc --net --uts --mount \
        bash "$cluster/hosts.sh"; }
    read -r _ <&"${HOSTS[0]}"
    SLURM_CONF=/run/slurm.conf timeout 900 nsenter -t "$HOSTS_PID" -m -n -u \
        "--pid=/proc/$HOSTS_PID/ns/pid_for_children" bash "$script_directory/write.sh" "$release" "$archive"
    exit
fi

# Fixtures hold absolute paths, so everything lies in a directory that the tests' hosts have too.
mkdir -p /run/stored/bin "$output"
cd /run/stored
cp "$release/jitter" "$release/libjitter.so" bin/
cp "$script_directory/app.c" "$script_directory/../../c-headers/jitter.h" .
export PATH=/run/stored/bin:$PATH UCX_TLS=sysv,self
mpicc.mpich -cc=gcc -g -O1 -I. app.c -o app
launch=(mpirun.mpich -n 3 ./app)

write_finding() {
    local scenario=$1
    shift
    jitter sweep --out "$scenario" "$@" -- "${launch[@]}" "$scenario" || [ $? = 1 ]
    cp -r "$scenario/sweep-1/finding-1" "$output/$scenario"
}
for scenario in exit abort signal deadlock buffering waitany poll send-buffer assertion; do
    write_finding $scenario
done
write_finding stall --timeout 2s --no-shrink
write_finding stdout --compare stdout
write_finding file --compare result.txt
launch=(mpirun.mpich -n 5 ./app)
write_finding reduction
mv "$output/reduction" "$output/operation"
rm -r reduction
printf 'invivo.check_ops = false\n' >reduction.toml
write_finding reduction --compare stdout --config reduction.toml

printf 'trace = "bare-preload"\nrecv.max_hold = "2s"\n' >bare.toml
JITTER_CONFIG=bare.toml JITTER_SEED=3 LD_PRELOAD=$(jitter lib) "${launch[@]}" stdout >bare-preload.txt
cp -r bare-preload bare-preload.txt "$output"

for shard in 1/2 2/2; do
    jitter sweep --out shards --runs 6 --shard $shard -- "${launch[@]}" none
    jitter sweep --out failing-shards --no-shrink --shard $shard -- mpirun.mpich -n 3 ./app exit ||
        [ $? = 1 ]
done
jitter merge --json shards >merged.json
cp -r shards failing-shards merged.json "$output"

jitter init
cp jitter.toml "$output"
rm jitter.toml

# The sweep is killed with launches judged, finished but not judged, cancelled and not yet planned.
bash "$cluster/slurm.sh"
jitter sweep --out slurm --slurm --sbatch '-n 1' --jobs 2 --runs 11 -- \
    sh -c 'echo >>starts; exec mpirun.mpich -launcher fork -hosts localhost -n 5 ./app none' &
until [ "$(cat starts 2>/dev/null | wc -l)" -ge 4 ]; do sleep 0.05; done
kill -KILL $!
scancel --state pending --user root
while [ -n "$(squeue -h)" ]; do sleep 0.1; done
cp -r slurm starts "$output"
tar -czf "$archive" --sort=name --numeric-owner -C "$output" .
