#!/usr/bin/env bash
# Run a command beside a real one-node SLURM with four CPUs and two simulated GPUs:
#
#     tests/slurm/one_node.sh .venv/bin/python tests/slurm/check.py
#
# It needs root, and Debian's slurm-wlm, munge and iproute2. The daemons listen on every interface, so they
# live in namespaces of their own, which have only loopback and end with the command.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --mount --pid --fork --mount-proc --kill-child "$0" "$@"
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
mkdir "$folder/state" "$folder/spool"
host=$(hostname -s)

ip link set lo up
ip addr add 127.0.0.2/8 dev lo # without a second address, SLURM cannot resolve even 127.0.0.1

mknod "$folder/gpu0" c 1 3
mknod "$folder/gpu1" c 1 3
echo "Name=gpu File=$folder/gpu[0-1]" >"$folder/gres.conf"
cat >"$folder/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.sock
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=$host Default=YES State=UP
CONF
mount --bind "$folder" /etc/slurm # the job-step plugin drops SLURM_CONF

mungekey --create --keyfile "$folder/key"
munged --foreground --key-file "$folder/key" --socket "$folder/munge.sock" \
    --pid-file "$folder/munged.pid" --seed-file "$folder/seed" 2>"$folder/munged.log" &
timeout 30 sh -c 'until [ -S "$0" ]; do sleep 0.2; done' "$folder/munge.sock"
slurmctld -D -c 2>"$folder/slurmctld.log" &
slurmd -D -N "$host" 2>"$folder/slurmd.log" &
timeout 60 sh -c 'until sinfo 2>/dev/null | grep -q idle; do sleep 0.5; done' || { tail "$folder"/*.log; exit 1; }

"$@"
