#!/bin/bash
# Runs a study and a sweep on a real one-node Slurm, in a network namespace of its own. Needs root, and Debian's
# slurmctld, slurmd, slurm-client, munge and iproute2. Usage: slurm.sh MOONBAYES
set -euo pipefail
[ -n "${INSIDE:-}" ] || INSIDE=1 exec unshare --net "$0" "$@"
moonbayes=$(realpath "$1")
scratch=$(mktemp -d)
cd "$scratch"
chmod 755 .
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$scratch"' EXIT

ip link set lo up
# Name lookup fails unless there is an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
mkdir state spool
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MaxArraySize=2
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node Default=YES
END
head -c 128 /dev/urandom >munge.key
chmod 400 munge.key
munged --foreground --force --key-file=munge.key --socket=munge.socket --pid-file=munge.pid --seed-file=munge.seed 2>munged.log &
daemons+=($!)
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D -N node 2>slurmd.log &
daemons+=($!)

await() {
    for _ in $(seq 600); do
        eval "$1" && return
        sleep 1
    done
    tail ./*.log
    echo "gave up waiting for: $1" && false
}
drained='[ -z "$(squeue --noheader)" ]'
await '[ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]'

run="it's \"100%j\" \$(done)"
"$moonbayes" study local --config quick >/dev/null 2>&1

# With the partition down nothing starts, so the task is surely cancelled before it runs. The jobs after it each wait
# for its files before they give up, which takes minutes.
scontrol update PartitionName=all State=DOWN
"$moonbayes" study "$run" --config quick --slurm 3 --sbatch=--time=5
scancel "$(squeue --noheader --name=moonbayes-train --format=%F --sort=i | head -1)_1"
scontrol update PartitionName=all State=UP
await "$drained"
grep 'shard 1/3 is missing' "$run"/logs/compare-*.log
test ! -e "$run/summary.json"

"$moonbayes" study "$run" --slurm 3 --sbatch=--cpus-per-task=2
await "$drained"
cmp local/solutions.csv "$run/solutions.csv"
cmp local/summary.json "$run/summary.json"

grid=(--config quick --grid sgd.lr=0.01,0.02,0.03)
"$moonbayes" sweep here "${grid[@]}" >/dev/null 2>&1
# Three shards make two arrays here, and the node has room for two tasks. No task could start with the inherited count.
"$moonbayes" sweep there "${grid[@]}" --slurm 3 --sbatch=--array=%1 --print-scripts | SLURM_CPUS_PER_TASK=9999 sh
await 'squeue --noheader --states=running | wc -l >>running; '"$drained"
test "$(sort -n running | tail -1)" -le 1
cmp here/sweep.csv there/sweep.csv
echo "Slurm gave the same study and the same sweep as a local run."
