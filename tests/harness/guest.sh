#!/bin/sh
# Boots a QEMU guest with Debian's kernel and cgroup v2, whose first process is the script on standard input. The guest
# has no network, and sees this machine's files read-only, but for an empty /var/tmp. The script passes if it prints
# "== All passed". Needs root, and: apt-get install qemu-system-x86 busybox-static cpio
# Usage: guest.sh [linux-image-*.deb] <SCRIPT
set -eu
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
cat > initial/checks

cat > initial/init <<INIT
#!/busybox sh
for module in $modules; do [ -e /\$module ] && /busybox insmod /\$module; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
/busybox mount -t proc proc /host/proc
/busybox mount -t sysfs sysfs /host/sys
/busybox mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
/busybox mount -t devtmpfs dev /host/dev
/busybox mount -t tmpfs tmp /host/var/tmp
/busybox cp /checks /host/var/tmp/
# The guest powers off when its first process ends.
exec /busybox switch_root /host /bin/sh /var/tmp/checks
INIT
chmod +x initial/init
(cd initial && find . | cpio --quiet -o -H newc) > initrd

qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2048 -nic none -nographic -no-reboot \
    -kernel kernel/boot/vmlinuz-* -initrd initrd -append "console=ttyS0 quiet loglevel=0 panic=-1 fstab=no" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap < /dev/null | tee output
grep -q "== All passed" output
