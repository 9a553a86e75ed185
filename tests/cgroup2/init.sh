#!/bin/sh
# The VM's first process. Sets the machine up as systemd would, then serves virtual_machine.py.
set -eu
export PATH=/usr/bin

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /tmp
mount -t tmpfs -o mode=755 tmpfs /run
mount --make-rshared /
insmod /overlay.ko

# The disk's files belong to whoever ran the test.
chown -hR 0:0 /usr /etc /home /root
chmod u+s /usr/bin/newuidmap /usr/bin/newgidmap

echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
echo 'root:x:0:' >/etc/group
echo 'subids:100000:1000000' | tee /etc/subuid >/etc/subgid
echo '+cpu +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/root/session

id=1000
for user in subids plain undelegated; do
  echo "$user:x:$id:$id::/home/$user:/bin/sh" >>/etc/passwd
  echo "$user:x:$id:" >>/etc/group
  mkdir -p "/home/$user" "/sys/fs/cgroup/$user/session"
  chown "$id:$id" "/home/$user"
  if [ "$user" != undelegated ]; then
    (cd "/sys/fs/cgroup/$user" &&
      chown -R "$id:$id" session &&
      chown "$id:$id" . cgroup.procs cgroup.threads cgroup.subtree_control)
  fi
  id=$((id + 1))
done

exec /serve
