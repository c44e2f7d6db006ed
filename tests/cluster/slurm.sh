#!/usr/bin/env bash
# Starts Slurm on the hosts of hosts.sh, with its files in their private /run.
set -euo pipefail

mkdir -p /run/munge /run/slurm/state
mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
TmpFS=/run/slurm/%n
SlurmctldPidFile=/run/slurm/control.pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldLogFile=/run/slurm/control.log
SlurmdLogFile=/run/slurm/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=5
NodeName=node[1-3] CPUs=4
PartitionName=normal Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END
slurmctld
for n in 1 2 3; do /run/ssh node$n "SLURM_CONF=$SLURM_CONF slurmd"; done
until [ "$(sinfo -h -p normal -t idle -o %D)" = 3 ]; do sleep 0.1; done
