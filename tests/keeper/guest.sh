#!/bin/sh
# Runs the keeper's tests on cgroup v2, in the guest of harness/guest.sh. Run it with the project's pytest on PATH.
# Usage: tests/keeper/guest.sh [linux-image-*.deb]
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
pytest=$(command -v pytest)

"$project/tests/harness/guest.sh" "$@" <<CHECKS
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TEST_CGROUP_VERSION=2 ACCEPTANCE_PATIENCE=180 PYTHONDONTWRITEBYTECODE=1
export TMPDIR=/var/tmp
cd $project
top=/sys/fs/cgroup
tests="$pytest -q --tb=short --color=no -p no:cacheprovider --disable-plugin-autoload tests/keeper"
few="named_after or hard_limit"
enter() { mkdir -p \$top/\$1 && echo \$\$ > \$top/\$1/cgroup.procs; }
set -e

echo "== A service with no delegation: no controller is enabled for it"
enter system.slice/kuntur.service
\$tests -k "not tracking"

echo "== BASE_CGROUP names the service's own cgroup"
enter system.slice/condor.service
TEST_BASE_CGROUP=/system.slice/condor.service \$tests -k "\$few"

echo "== A cgroup that is delegated to an ordinary user"
enter system.slice/delegated.scope
chown -R nobody \$top/system.slice/delegated.scope
setpriv --reuid nobody --regid nogroup --clear-groups \$tests -k "\$few"
echo "== All passed"
CHECKS
