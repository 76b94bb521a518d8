# What guest.sh runs in its guest: under each unit, a job outlives a crashed master.
set -eu
[ "$(findmnt --noheadings --output FSTYPE /)" = 9p ] || { echo "This installs units. Run guest.sh instead." && exit 1; }
units=$(dirname "$0")/../../packaging/systemd
uid=$(id -u pooltest_a)
trap '[ $? = 0 ] || journalctl --no-pager --lines 40' EXIT

as_user() { setpriv --reuid "$uid" --regid "$(id -g pooltest_a)" --clear-groups env XDG_RUNTIME_DIR="/run/user/$uid" "$@"; }

eventually() {
    for _ in $(seq 150); do
        "$@" >/dev/null 2>&1 && return
        sleep 2
    done
    echo "Never true: $*" && return 1
}

make_pool() {
    install -d -o pooltest_a "/var/tmp/$1" && cd "/var/tmp/$1"
    export CONDOR_CONFIG=$PWD/config
    printf '%s\n' "LOCAL_DIR = $PWD/local" "CONDOR_HOST = 127.0.0.1" "NETWORK_INTERFACE = 127.0.0.1" >config
    printf '%s\n' '#!/bin/sh' 'cat /proc/self/cgroup >>starts' 'until [ -e gate ]; do sleep 1; done' >job
    printf '%s\n' "executable = job" "should_transfer_files = NO" "request_disk = 1M" "log = log" "queue" >job.sub
    chmod +x job
}

check_unit() {
    local unit=$1 master
    shift
    "$@" start "$unit"
    eventually as_user condor_q
    as_user condor_submit job.sub
    eventually test -s starts
    grep "$unit.service/" starts
    master=$(pgrep --exact condor_master)
    kill -9 "$master"
    eventually awk '/the master starts/ { starts++ } END { exit starts < 2 }' local/log/MasterLog
    eventually as_user condor_q
    "$@" reload "$unit"
    touch gate
    eventually grep "Normal termination (return value 0)" log
    [ "$(wc -l <starts)" = 1 ]
    "$@" restart "$unit"
    eventually as_user condor_q
    "$@" stop "$unit"
    [ "$("$@" show --value --property Result "$unit")" = success ]
    [ -z "$(pgrep --full 'kuntur[.]')" ]
}

echo "== The system's unit"
make_pool shared
printf '%s\n' "PATH=$PATH" "CONDOR_CONFIG=$CONDOR_CONFIG" >/etc/default/kuntur
cp "$units/kuntur.service" /etc/systemd/system
systemctl daemon-reload
check_unit kuntur systemctl

echo "== A user's unit"
make_pool personal
cp "$units/kuntur-personal.service" /etc/systemd/user
mkdir /etc/systemd/user/kuntur-personal.service.d
printf '%s\n' "[Service]" "Environment=PATH=$PATH CONDOR_CONFIG=$CONDOR_CONFIG" \
    >/etc/systemd/user/kuntur-personal.service.d/paths.conf
systemctl start "user@$uid"
check_unit kuntur-personal as_user systemctl --user
echo "== All passed"
