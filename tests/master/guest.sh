#!/bin/sh
# Runs both units under systemd on cgroup v2, in the guest of harness/guest.sh. Run it with Kuntur's commands on PATH,
# once the tests have made the account pooltest_a.
# Usage: tests/master/guest.sh [linux-image-*.deb]
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
programs=$(dirname "$(command -v condor_master)")

"$project/tests/harness/guest.sh" "$@" <<FIRST
export PATH=/usr/sbin:/usr/bin container=
for folder in /etc/systemd/system /etc/systemd/user /etc/default /var/log /home; do mount -t tmpfs tmp \$folder; done
cat > /etc/systemd/system/check.service <<UNIT
[Unit]
Wants=dbus.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
Environment=PATH=$programs:/usr/sbin:/usr/bin
ExecStart=/bin/bash $project/tests/master/under_systemd.sh
StandardOutput=tty
TTYPath=/dev/console
UNIT
exec /lib/systemd/systemd --unit=check.service
FIRST
