#!/bin/sh
# Runs the keeper's tests on cgroup v2, in a QEMU guest with Debian's kernel. The guest has no network, and sees this
# machine's files read-only. Run it as root, with the project's pytest on PATH:
#
#     apt-get install qemu-system-x86 busybox-static cpio
#     tests/keeper/guest.sh [linux-image-*.deb]
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
pytest=$(command -v pytest)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

package=${1:+$(realpath "$1")}
cd "$work"
if [ -z "$package" ]; then
    apt-get download "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')"
    package=$(echo linux-image-*.deb)
fi
mkdir kernel initial initial/host
modules="virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p"
dpkg-deb --fsys-tarfile "$package" | tar -x -C kernel --wildcards '*/vmlinuz-*' '*/9p*.ko*' '*/virtio*.ko*' '*/*fs*.ko*'
for module in $modules; do
    find kernel -name "$module.ko*" -exec cp {} "initial/$module" \;
done
cp "$(command -v busybox)" initial/

cat > initial/checks <<CHECKS
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TEST_CGROUP_VERSION=2 ACCEPTANCE_PATIENCE=180 PYTHONDONTWRITEBYTECODE=1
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

cat > initial/init <<INIT
#!/busybox sh
for module in $modules; do [ -e /\$module ] && /busybox insmod /\$module; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
/busybox mount -t proc proc /host/proc
/busybox mount -t sysfs sysfs /host/sys
/busybox mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
/busybox mount -t devtmpfs dev /host/dev
/busybox mount -t tmpfs tmp /host/var/tmp
/busybox cp /checks /busybox /host/var/tmp/
exec /busybox switch_root /host /bin/sh -c 'TMPDIR=/var/tmp sh /var/tmp/checks; /var/tmp/busybox poweroff -f'
INIT
chmod +x initial/init
(cd initial && find . | cpio --quiet -o -H newc) > initrd

qemu-system-x86_64 -accel tcg -cpu max -m 1024 -nic none -nographic -no-reboot \
    -kernel kernel/boot/vmlinuz-* -initrd initrd -append "console=ttyS0 quiet loglevel=1 panic=-1" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap < /dev/null | tee output
grep -q "== All passed" output
