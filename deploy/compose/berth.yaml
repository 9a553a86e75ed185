# For compose.yaml. docs/configuration.md lists the keys.
sandbox_provider: docker
listen: 0.0.0.0:7411
require_limits: true

# Sandboxes have only loopback. With this they join the internal network of compose.yaml instead,
# where they reach each other and any service that you put there.
#providers: {docker: {network: berth-sandboxes}}
