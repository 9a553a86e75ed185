#!/bin/sh
# Runs as root in the VM. Adds the users of test_cgroup2.py, with cgroups as systemd would give them.
set -eu

chmod u+s /usr/bin/newuidmap /usr/bin/newgidmap
sed -i 's|:/root:|:/work/root:|' /etc/passwd

echo 'subids:100000:1000000' | tee /etc/subuid >/etc/subgid
mkdir -p /work/root /sys/fs/cgroup/root/session

id=2000
for user in subids plain undelegated; do
  echo "$user:x:$id:$id::/work/$user:/bin/sh" >>/etc/passwd
  echo "$user:x:$id:" >>/etc/group
  mkdir -p "/work/$user" "/sys/fs/cgroup/$user/session"
  chown "$id:$id" "/work/$user"
  if [ "$user" != undelegated ]; then
    (cd "/sys/fs/cgroup/$user" &&
      chown -R "$id:$id" session &&
      chown "$id:$id" . cgroup.procs cgroup.threads cgroup.subtree_control)
  fi
  id=$((id + 1))
done
