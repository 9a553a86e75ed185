# For berth.service, as /etc/berth/berth.yaml. docs/configuration.md lists the keys.
run_as: berth
listen: 127.0.0.1:7411
require_limits: true
providers:
  native:
    cgroup: /system.slice/berth-sandboxes.service
